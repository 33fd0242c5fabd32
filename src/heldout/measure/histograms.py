"""Bin values by their leading bits, so that a ranking needs no first look at the rows."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from heldout.kernel.target import Target
from heldout.support.arrays import Array
from heldout.tables.labels import renumber

OVERALL_BITS = 20
SLICE_BITS = 16
"""A bin is the leading bits of a 32-bit float: 20 keep about 3½ digits, and 16 about 2½. Since
bins do not depend on the data, neither does a result depend on how the table was divided."""
_SIGN = np.uint32(1 << 31)
_LARGEST = float(np.finfo(np.float32).max)


def slots_of(values: Array, positive: Array | None, bits: int) -> Array:
    """Two slots per bin, one for each side, in the order of the values."""
    raw = (np.clip(values, -_LARGEST, _LARGEST).astype(np.float32) + np.float32(0)).view(np.int32)
    rising = (raw ^ (raw >> 31)).view(np.uint32) ^ (~raw.view(np.uint32) & _SIGN)
    slots = (rising >> np.uint32(32 - bits)).astype(np.intp) * 2
    return slots if positive is None else np.asarray(slots + positive)


def as_bins(
    facts: Mapping[str, Any], slots: Array, weight: Array, least: Array, greatest: Array
) -> Target:
    """The target that a Sketch ranks. The slots are in rising order.

    A bin reaches only as far as the values in it, so one that holds a single value is exact.
    """
    position = renumber(slots // 2)[0]
    starts = np.flatnonzero(np.diff(position, prepend=-1))
    low, high = np.minimum.reduceat(least, starts), np.maximum.reduceat(greatest, starts)
    arrays = {"value": low / 2 + high / 2, "low": low, "high": high}
    arrays = {name: values[position] for name, values in arrays.items()}
    return Target(arrays | {"positive": slots % 2 == 1}, facts, weight=weight)
