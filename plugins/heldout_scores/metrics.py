"""The mean and the median, in the direction and range that the scores were declared to have."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import attrs
import numpy as np

from heldout.plugin import (
    Array,
    Classical,
    Metric,
    Quantiles,
    Sorted,
    Target,
    Traits,
    clopper_pearson,
    count,
    quantile_sketch,
)


def score(target: Target) -> Array:
    return np.asarray(target["score"])


def _success(target: Target) -> Array:
    return np.asarray(target["score"] == 1)


def _median(target: Target) -> Quantiles:
    return Quantiles(target, Sorted(target["score"], target.weight), {0.5: 1})


_DECLARED: Traits = {
    "task": "scores",
    "better": "none",
    "needs": ("score",),
    "defined_by": ("better", "range"),
}
_MEAN: Traits = {**_DECLARED, "description": "The mean score; of 0/1 scores, the share of ones."}

MEAN = Metric.mean_of_tally("mean", score, **_MEAN)
MEDIAN = Metric.from_ranking(
    "median",
    _median,
    **_DECLARED
    | {
        "when": ("graded",),
        "in_parts": quantile_sketch(score, {0.5: 1}),
        "description": "The median score, unless every score is 0 or 1.",
    },
)


def _exact_where_binary(level: float, total: Array, rows: Array, binary: bool) -> tuple[Any, ...]:
    """NaN leaves a column of graded scores to the jackknife."""
    share = total / rows if binary else total * np.nan
    ends = (np.where(binary, end, np.nan) for end in clopper_pearson(total, rows, level))
    return *ends, np.sqrt(share * (1 - share) / rows)


_SHARE = Metric.share_of("mean", _success, count, **_MEAN)
_MIXED = Metric.from_totals(
    "mean",
    lambda total, rows, binary: total / rows,
    score,
    count,
    **_MEAN
    | {"given": ("binary",), "classical": Classical("clopper_pearson", _exact_where_binary)},
)


def as_declared(metric: Metric, targets: Sequence[Target]) -> Metric:
    origin = metric.origin or metric
    if origin not in (MEAN, MEDIAN):
        return metric
    form, binary = origin, [target["binary"] for target in targets]
    if origin is MEAN and any(binary):
        form = _SHARE if all(binary) else _MIXED
    bounds = form.range if form is _SHARE else targets[0]["range"]
    return _declared(form, origin, targets[0]["better"], bounds)


@cache
def _declared(form: Metric, origin: Metric, better: Any, bounds: tuple[float, float]) -> Metric:
    """One object for each, since models are compared on the metrics that they share."""
    return attrs.evolve(form, origin=origin, better=better, range=bounds)
