"""Hold the values to what the options declare of them."""

from collections.abc import Sequence

import numpy as np

from heldout.plugin import Array, InputError, Table
from heldout_reconstruction.options import ReconstructionOptions

_SUM_TOLERANCE = 1e-4  # for single precision, and for digits that a text file lost
_ROUNDING = 1e-6


def check_abundances(
    table: Table, sides: dict[str, Array], features: Sequence[str], options: ReconstructionOptions
) -> None:
    """A row with a missing value passes here, since it is never scored."""
    sums_to_one = options.abundance_constraint == "sum_to_one"
    if not options.abundances:
        if not sums_to_one:
            raise InputError("abundance_constraint goes with abundances (--abundances). Add that.")
        return
    for side, matrix in sides.items():
        if (negative := matrix.min(axis=1) < 0).any():
            values = matrix[row := int(negative.argmax())]
            raise table.error(
                f"the {side}'s abundance of {features[values.argmin()]!r} is {values.min():.3g}, "
                "and none can be negative. Correct it, or leave abundances out.",
                row=row,
            )
        sums = matrix.sum(axis=1, dtype=float)
        if sums_to_one and (off := np.abs(sums - 1) > _SUM_TOLERANCE).any():
            raise table.error(
                f"the {side}'s abundances sum to {sums[off][0]:.6g}, not 1. Give them as shares "
                "or, if they need not sum to 1, set abundance_constraint to nonnegative.",
                row=int(off.argmax()),
            )


def check_range(table: Table, truth: Array, data_range: float) -> None:
    """Row by row, so that a table in parts gets the same answer."""
    span = truth.max(axis=1).astype(float) - truth.min(axis=1)
    if (wide := span > data_range * (1 + _ROUNDING)).any():
        raise table.error(
            f"the truth spans {span[wide][0]:.6g}, but data_range is {data_range:g}. Give the "
            "largest possible value minus the smallest, such as 255 for 8-bit images.",
            row=int(wide.argmax()),
        )
