"""Link rows into independent units."""

from collections.abc import Sequence

import numpy as np
import pyarrow.compute as pc

from heldout.tables.labels import Labels
from heldout.tables.table import Table


def unit_level(table: Table, key: str) -> Labels:
    """One key's values, refusing those that could merge or divide units unnoticed."""
    level = table.ids(key)
    for name in [key] if key in table else key.split("+"):
        table.refuse_case_twins(name)
        if not table.typed and pc.index(table.text(name).values, "NA").as_py() >= 0:
            problem = "NA reads as a missing unit. Fill it in, or rename the unit."
            raise table.error(problem, name, table.text(name).first_row("NA"))
    return level


def link(levels: Sequence[Labels]) -> Labels:
    """Rows that share a value at any level are one unit, transitively.

    A unit is named after the first, in text order, of its values at the first level.
    """
    first = levels[0]
    if len(levels) == 1:
        return first
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    offsets = np.cumsum([len(level) for level in levels])
    others = np.concatenate(
        [level.codes + at for level, at in zip(levels[1:], offsets, strict=False)]
    )
    edges = (np.ones(len(others), bool), (np.tile(first.codes, len(levels) - 1), others))
    _, component = connected_components(coo_array(edges, (offsets[-1],) * 2), directed=False)
    order = pc.sort_indices(first.values).to_numpy()
    _, leaders, ordered = np.unique(component[order], return_index=True, return_inverse=True)
    return first.recoded(ordered[np.argsort(order)], first.values.take(order[leaders]))
