"""What the metrics and sheets share. Each is computed once per set of rows, by `Target.cached`."""

from collections.abc import Callable
from functools import cache
from statistics import NormalDist

import numpy as np

from heldout.plugin import Array, Sorted, Target

ROBUST_SCATTER = {0.84: 0.5, 0.16: -0.5}
NORMAL_SCATTER = NormalDist().inv_cdf(0.84)
"""The robust scatter of a standard normal distribution: 0.9945."""


def residual(target: Target) -> Array:
    return np.asarray(target["prediction"] - target["truth"])


def z_score(target: Target) -> Array:
    return np.asarray(target.cached(residual) / target["uncertainty"])


def uncertainty(target: Target) -> Array:
    return np.asarray(target["uncertainty"])


def in_order(target: Target, values: Callable[[Target], Array]) -> Sorted:
    return target.cached(_sorter(values))


@cache
def _sorter(values: Callable[[Target], Array]) -> Callable[[Target], Sorted]:
    """The same function for the same values, so that percentiles and histograms share a sort."""
    return lambda target: Sorted(target.cached(values), target.weight)


def centred(target: Target, values: Callable[[Target], Array]) -> Array:
    """Values less a typical one, so that a variance keeps its digits under a large offset."""
    shared = target.shared.cached(values)
    few = np.sort(shared[:: len(shared) // 100 + 1])
    return np.asarray(target.cached(values) - few[len(few) // 2])
