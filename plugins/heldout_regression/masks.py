"""Read true values under a mask. A masked cell may hold anything."""

import attrs
import numpy as np

from heldout.plugin import Array, InputError, Labels, Table
from heldout_regression.columns import Columns

_INFINITE = 1e300
"""What infinity becomes in a column that is read as ranked."""


def read_mask(table: Table, name: str, position: int | None) -> Array:
    """0 where a value is invalid, and NaN where nothing is said."""
    try:
        flags = table.matrix(name)
    except InputError:
        return table.flags(name)
    return np.asarray(flags[:, (position or 0) if flags.shape[1] > 1 else 0])


def read_masked(table: Table, name: str, flags: Array, columns: Columns) -> Array:
    try:
        values = table.matrix(name, ranked=True)[:, columns.position or 0]
    except InputError:  # as for a placeholder such as "-"
        texts = table.text(name)
        kept = Labels(np.where(flags == 0, -1, texts.codes), texts.values)
        values = attrs.evolve(table, columns={table.find(name): kept}).numbers(name, ranked=True)
    values = np.where(flags == 0, np.nan, values)
    table.refuse(
        np.abs(values) >= _INFINITE, name, "the value is infinite. Correct it, or mask it."
    )
    undecided = np.isnan(flags) & ~np.isnan(values)
    table.refuse(undecided, str(columns.mask), "the flag is missing. Write 1 if valid, or else 0.")
    return values
