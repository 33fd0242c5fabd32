"""For each position, the weight of earlier positions that have a greater key, in O(n log n).

Keys are whole numbers from 0 with no gaps. Weights may have leading axes; None counts positions.
"""

import numpy as np

from heldout.plugin import Array, in_threads, running_total

_PLACE_BITS = 16


def greater_before(key: Array, weight: Array | None) -> Array:
    """Halve the range of keys until a piece fits in the cache, then sweep its bits."""
    top = int(key.max())
    if top == 0:
        return np.zeros(key.shape if weight is None else weight.shape)
    if len(key) < 1 << _PLACE_BITS:
        return _sweep(key, weight, top.bit_length())
    middle = (top + 1) // 2
    low, high = np.flatnonzero(key < middle), np.flatnonzero(key >= middle)
    halves = [
        (key.take(at) - floor, None if weight is None else weight.take(at, axis=-1))
        for at, floor in ((low, 0), (high, middle))
    ]
    lower, upper = in_threads(lambda half: greater_before(*half), halves, len(key) // 2)
    ahead, high_weight = low - np.arange(len(low)), halves[1][1]
    lower += ahead if high_weight is None else running_total(high_weight).take(ahead, axis=-1)
    total = np.empty((*lower.shape[:-1], len(key)))
    total[..., low], total[..., high] = lower, upper
    return total


def _sweep(key: Array, weight: Array | None, bits: int) -> Array:
    """One stable partition per bit, highest first, as in a wavelet matrix.

    Keys that agree on the bits so far lie together. A key with a 0 in this bit gains the weight of
    all the 1s ahead of it, although only those in its own group count. The surplus is the same
    for a whole group, so it is tracked per group and taken off once, at the end.
    """
    places = np.arange(len(key))
    packed = key.astype(np.uint32) << _PLACE_BITS | places.astype(np.uint32)
    total = np.zeros(key.shape, np.int32) if weight is None else np.zeros_like(weight)
    surplus = np.zeros_like(total[..., :1])
    sizes = _group_sizes(key, bits)
    for bit, size in zip(reversed(range(bits)), sizes, strict=True):
        is_zero = packed & (1 << (_PLACE_BITS + bit)) == 0
        zeros = is_zero.nonzero()[0]
        order = np.concatenate([zeros, (~is_zero).nonzero()[0]])
        packed, total = packed.take(order), total.take(order, axis=-1)
        ahead, before_group = zeros - places[: len(zeros)], running_total(size[len(size) // 2 : -1])
        if weight is not None:
            weight = weight.take(order, axis=-1)
            ones = running_total(weight[..., len(zeros) :])
            ahead, before_group = ones.take(ahead, axis=-1), ones.take(before_group, axis=-1)
        total[..., : len(zeros)] += ahead
        surplus = np.concatenate([surplus + before_group, surplus], axis=-1)
    swept = np.empty(total.shape)
    swept[..., packed & ((1 << _PLACE_BITS) - 1)] = total - surplus.repeat(sizes[-1], axis=-1)
    return swept


def _group_sizes(key: Array, bits: int) -> list[Array]:
    """After each partition. Groups lie in the order of their bits read backwards."""
    sizes = [np.bincount(key, minlength=1 << bits).reshape((2,) * bits).T.ravel()]
    while (half := len(sizes[0]) // 2) > 1:
        sizes.insert(0, sizes[0][:half] + sizes[0][half:])
    return sizes


def remaining(weight: Array) -> Array:
    """Along the last axis: the sum from each position on, and then 0."""
    return running_total(weight[..., ::-1])[..., ::-1]
