"""Join a reference table to the predictions."""

import numpy as np
import pyarrow.compute as pc

from heldout.support.errors import listing
from heldout.tables.labels import Labels
from heldout.tables.table import Table, take_rows


def unique_ids(table: Table, key: str) -> Labels:
    ids = table.ids(key)
    if len(ids) < table.rows:
        repeated = ids.values.filter(np.bincount(ids.codes) > 1).slice(0, 9).to_pylist()
        raise table.error(f"duplicate ids: {listing(repeated)}. Give each row its own id.", key)
    return ids


def join(table: Table, reference: Table, key: str) -> Table:
    """Add the reference's columns. Each id must be in both tables, and once in the reference."""
    theirs, ours = unique_ids(reference, key), table.ids(key)
    for ids, others, here, there in (
        (ours, theirs, table, reference),
        (theirs, ours, reference, table),
    ):
        if unmatched := ids.values.filter(pc.invert(pc.is_in(ids.values, others.values))):
            raise here.error(
                f"{len(unmatched):,} unmatched ids are not in {there.source}: "
                f"{listing(unmatched.slice(0, 9).to_pylist())}. Give both tables the same ids.",
                key,
            )
    rows = np.argsort(theirs.codes)[pc.index_in(ours.values, theirs.values).to_numpy()][ours.codes]
    added = {}
    for name, column in reference.columns.items():
        if name not in table:
            added[name] = take_rows(column, rows)
        elif name != reference.find(key):
            copy = reference.text(name).take(rows).onto(table.text(name).names)
            problem = f"{{}} disagrees with {reference.source}. Keep this column in one table only."
            table.refuse(copy.codes != table.text(name).codes, name, problem)
    joined = table.with_columns(added)
    joined.shapes = {**reference.shapes, **joined.shapes}
    joined.typed = table.typed and reference.typed
    joined.decimal = "," if "," in (table.decimal, reference.decimal) else table.decimal
    return joined
