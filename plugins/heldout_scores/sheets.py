"""The histogram of the scores."""

from typing import Any

import numpy as np

from heldout.plugin import Array, Sheet, Target

_BINS = 20


def _span(target: Target) -> tuple[float, float, int]:
    """The first and last edge, and the bins between. Each of 0 and 1 has one to itself."""
    if target["binary"]:
        return -0.5, 1.5, 2
    (floor, ceiling), values = target["range"], target.shared["score"]
    low = floor if np.isfinite(floor) else values.min()
    high = ceiling if np.isfinite(ceiling) else values.max()
    return (low, high, _BINS) if low < high else (low - 0.5, high + 0.5, 1)


def _counts(target: Target) -> list[Array]:
    """In parts, the edges come from a sample, and the end bins take what lies beyond."""
    low, high, bins = _span(target)
    place = target["score"] - low
    place *= bins / (high - low)
    place.clip(0, bins - 1, out=place)
    return [np.bincount(place.astype(np.intp), target.weight, bins)]


def _histogram(target: Target, counts: Array) -> dict[str, Any]:
    low, high, bins = _span(target)
    edges = np.linspace(low, high, bins + 1)
    return {"low": edges[:-1], "high": edges[1:], "n": counts}


HISTOGRAM = Sheet("score_histogram", _histogram, _counts)
