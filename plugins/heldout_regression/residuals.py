"""What the metrics and sheets share. Each is computed once per set of rows, by `Target.cached`."""

from collections.abc import Callable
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


def sorted_residuals(target: Target) -> Sorted:
    return Sorted(target.cached(residual), target.weight)


def sorted_z(target: Target) -> Sorted:
    return Sorted(target.cached(z_score), target.weight)


def sorted_uncertainties(target: Target) -> Sorted:
    return Sorted(target["uncertainty"], target.weight)


def shared_rows(target: Target) -> Target:
    """Rows from which to derive a constant that every part of a large table must agree on."""
    rows: Target = target.facts.get("in_parts", target)
    return rows


def centred(target: Target, values: Callable[[Target], Array]) -> Array:
    """Values less a typical one, so that a variance keeps its digits under a large offset."""
    shared = shared_rows(target).cached(values)
    few = np.sort(shared[:: len(shared) // 100 + 1])
    return np.asarray(target.cached(values) - few[len(few) // 2])
