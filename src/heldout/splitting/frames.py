"""A split as tables, for programs that train elsewhere."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from heldout.design.design import Design
from heldout.design.fits import Role
from heldout.splitting.folds import Division

_ROLE_NAMES = pa.array([role.name.lower() for role in Role])


def folds_table(divisions: Sequence[Division], design: Design, id_name: str | None) -> pa.Table:
    """For outer or for inner divisions: one line for each row of each."""
    named = {id_name: design.ids} if id_name and design.ids else {}
    named |= design.levels
    if design.units and all(design.units is not x for x in named.values()):
        named["linked_unit"] = design.units
    pieces = []
    for division in divisions:
        values, names = division.assignment.values, pa.array(division.assignment.names)
        count, partitions = values.shape[-1], division.partitions
        rows = np.tile(division.in_table(np.arange(count)), values.size // count)
        place: dict[str, Any] = {}
        if division.repeat:
            place["repeat"] = pa.repeat(division.repeat, len(rows))
        if division.outer:
            place["fold"] = pa.repeat(division.outer.name, len(rows))
        if len(names) > 1 or place:
            fold = values if partitions else np.arange(len(names)).repeat(count)
            place["inner_fold" if division.outer else "fold"] = names.take(fold)
        if not partitions:
            place["split"] = _ROLE_NAMES.take(values.ravel())
        if division.assignment.times is not None:
            place["times_drawn"] = division.assignment.times
        columns = {"row": rows + 1}
        for name, labels in named.items():
            taken = name.casefold() in (*place, "row")
            columns[f"table_{name}" if taken else name] = labels.values.take(labels.codes[rows])
        pieces.append(pa.table(columns | place))
    return pa.concat_tables(pieces)
