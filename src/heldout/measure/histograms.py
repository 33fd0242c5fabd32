"""Bin values by their leading bits, so that a ranking needs no first look at the rows."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from heldout.kernel.target import Target
from heldout.support.arrays import Array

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


def _value_at(rising: Array) -> Array:
    bits = rising.astype(np.uint32)
    return np.where(bits & _SIGN, bits ^ _SIGN, ~bits).view(np.float32).astype(float)


def as_bins(facts: Mapping[str, Any], slots: Array, weight: Array, bits: int) -> Target:
    """The target that a Sketch ranks. The slots are in rising order."""
    slots, shift = slots.astype(np.int64), 32 - bits
    # One step wider on each side, for the rounding to 32 bits.
    low, high = _value_at((slots // 2 << shift) - 1), _value_at(slots // 2 + 1 << shift)
    low, high = np.nan_to_num(low, neginf=-_LARGEST), np.nan_to_num(high, posinf=_LARGEST)
    arrays = {"value": low / 2 + high / 2, "low": low, "high": high, "positive": slots % 2 == 1}
    return Target(arrays, facts, weight=weight)
