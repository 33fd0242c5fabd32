"""The type of a NumPy array, and a fast way to order one."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]

_WORTH_PACKING = 5000


def by_rising(values: Array, rows: Array) -> Array:
    """Some `rows` in the order of their `values`, none of which is NaN.

    NumPy sorts several times faster than it finds an order. So each row's number takes the place
    of its value's last bits, and only the values that this makes alike are looked at again.
    """
    keys = values[rows]
    if len(rows) < _WORTH_PACKING or keys.dtype != float:
        return rows.take(keys.argsort())
    width = len(values).bit_length()
    bits = keys.clip(-1e308, 1e308, out=keys).view(np.int64)
    bits &= -1 << width
    bits |= rows
    keys.sort()
    order = bits & ~(-1 << width)
    bits >>= width
    alike = np.zeros(len(bits) + 1, bool)
    np.equal(bits[1:], bits[:-1], out=alike[1:-1])
    places = np.flatnonzero(alike[1:] | alike[:-1])
    own = values[again := order.take(places)]
    if (own[1:] < own[:-1]).any():
        order[places] = again.take(own.argsort())
    return order
