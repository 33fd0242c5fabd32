"""Metrics of predicted classes."""

from collections.abc import Callable

import numpy as np

from heldout.plugin import (
    Array,
    Binned,
    Classical,
    Metric,
    Target,
    Traits,
    clipped,
    count,
    critical_value,
    listing,
)


def correct(target: Target) -> Array:
    """The tally of a `target`'s rows that are predicted rightly.

    >>> correct(Target({"truth": np.array([0, 1]), "prediction": np.array([0, 0])}))
    array([ True, False])
    """
    return np.asarray(target["truth"] == target["prediction"])


def hits(target: Target) -> Binned:
    return Binned(target["truth"], len(target["classes"]), target.cached(correct))


def support(target: Target) -> Binned:
    return Binned(target["truth"], len(target["classes"]))


def predicted(target: Target) -> Binned:
    return Binned(target["prediction"], len(target["classes"]))


def class_totals(target: Target) -> list[Array]:
    """The weight of each true class."""
    return [np.bincount(target["truth"], target.weight, len(target["classes"]))]


def _f1(hits: Array, support: Array, predicted: Array) -> Array:
    return np.asarray(2 * hits / (support + predicted))


def _iou(hits: Array, support: Array, predicted: Array) -> Array:
    return np.asarray(hits / (support + predicted - hits))


def _class_mean(values: Array, support: Array, skip_absent: bool) -> Array:
    present = support > 0
    if present.all():
        return np.asarray(values.mean(axis=-1))
    mean = np.where(present, values, 0).sum(axis=-1) / present.sum(axis=-1)
    return np.asarray(mean if skip_absent else np.where(present.all(axis=-1), mean, np.nan))


def _macro(per_class: Callable[[Array, Array, Array], Array]) -> Callable[..., Array]:
    def finish(hits: Array, support: Array, predicted: Array, skip_absent: bool) -> Array:
        return _class_mean(per_class(hits, support, predicted), support, skip_absent)

    return finish


def _mean_precision(hits: Array, support: Array, predicted: Array, skip_absent: bool) -> Array:
    chosen = predicted > 1e-12 * predicted.sum(axis=-1, keepdims=True)  # the rest may be rounding
    return _class_mean(hits / predicted, support * chosen if skip_absent else support, skip_absent)


def _mean_recall(hits: Array, support: Array, skip_absent: bool) -> Array:
    return _class_mean(hits / support, support, skip_absent)


def _mean_recall_bounds(
    level: float, hits: Array, support: Array, skip_absent: bool
) -> tuple[Array, Array, Array]:
    """Binomial variances per class, with one hit and one miss added so that none is zero."""
    share = (hits + 1) / (support + 2)
    variance = _class_mean(share * (1 - share) / support, support, skip_absent)
    se = np.sqrt(variance / (support > 0).sum(axis=-1))
    return *clipped(
        _mean_recall(hits, support, skip_absent), critical_value(level) * se, (0, 1)
    ), se


def _f1_weighted(hits: Array, support: Array, predicted: Array) -> Array:
    weighted = np.where(support > 0, support * _f1(hits, support, predicted), 0)
    return np.asarray(weighted.sum(axis=-1) / support.sum(axis=-1))


def _mcc(hits: Array, support: Array, predicted: Array) -> Array:
    rows = support.sum(axis=-1)

    def beyond_chance(agreement: Array, one: Array, other: Array) -> Array:
        return np.asarray(agreement * rows - np.einsum("...k,...k->...", one, other))

    spreads = [beyond_chance(rows, side, side) for side in (support, predicted)]
    varies = np.minimum(*spreads) > 1e-13 * rows**2
    value = beyond_chance(hits.sum(axis=-1), support, predicted) / np.sqrt(spreads[0] * spreads[1])
    return np.where(varies, np.clip(value, -1, 1), np.nan)


def absent_reason(target: Target, rows_per_class: Array) -> str:
    absent = (
        name for name, rows in zip(target["classes"], rows_per_class, strict=True) if not rows
    )
    return f"no true row has class {listing(absent)}; absent_classes=skip averages the others"


def _why_no_average(target: Target, hits: Array, support: Array, *predicted: Array) -> str:
    if not (support.all() or target["skip_absent"]):
        return absent_reason(target, support)
    unchosen = np.flatnonzero((support > 0) & (predicted[0] == 0))
    return (
        f"class {listing(target['classes'][k] for k in unchosen)} is never predicted; "
        f"absent_classes=skip averages the others"
    )


def actually_positive(target: Target) -> Array:
    return np.asarray(target["truth"] == target["positive"])


def _actually_negative(target: Target) -> Array:
    return ~target.cached(actually_positive)


def called_positive(target: Target) -> Array:
    return np.asarray(target["prediction"] == target["positive"])


def _called_negative(target: Target) -> Array:
    return ~target.cached(called_positive)


def true_positive(target: Target) -> Array:
    return np.asarray(target.cached(actually_positive) & target.cached(called_positive))


def _true_negative(target: Target) -> Array:
    return np.asarray(target.cached(_actually_negative) & target.cached(_called_negative))


_LABELS: Traits = {
    "task": "classification",
    "better": "higher",
    "range": (0, 1),
    "needs": ("truth", "prediction"),
}
_COUNTED: Traits = {**_LABELS, "outcomes": [(1, 1, 1), (0, 1, 0), (0, 0, 1)]}
"""A hit, a miss and a false alarm, in the order of _CLASS_TOTALS."""
_AVERAGE: Traits = {**_COUNTED, "given": ("skip_absent",), "undefined": _why_no_average}
_RECALLS: Traits = {
    **_AVERAGE,
    "outcomes": [(1, 1), (0, 1)],
    "classical": Classical("class_binomial", _mean_recall_bounds, by_default=False),
}
_CLASS_TOTALS = (hits, support, predicted)


def _binary(undefined: str) -> Traits:
    return {**_LABELS, "needs": ("truth", "prediction", "positive"), "undefined": undefined}


def _per_class(undefined: str) -> Traits:
    return {**_LABELS, "per": "classes", "undefined": undefined}


_MCC: Traits = {
    **_COUNTED,
    "range": (-1, 1),
    "undefined": "the truth or the prediction is constant",
}

LABEL_METRICS = [
    Metric.share_of("accuracy", correct, count, **_LABELS),
    Metric.from_totals("balanced_accuracy", _mean_recall, hits, support, **_RECALLS),
    Metric.from_totals(
        "precision_macro",
        _mean_precision,
        *_CLASS_TOTALS,
        **_AVERAGE | {"revision": lambda target: 1 + target["skip_absent"]},
    ),
    Metric.from_totals("recall_macro", _mean_recall, hits, support, **_RECALLS),
    Metric.from_totals("f1_macro", _macro(_f1), *_CLASS_TOTALS, **_AVERAGE),
    Metric.from_totals("f1_weighted", _f1_weighted, *_CLASS_TOTALS, **_LABELS),
    Metric.from_totals("mcc", _mcc, *_CLASS_TOTALS, **_MCC),
    Metric.from_totals("mean_iou", _macro(_iou), *_CLASS_TOTALS, **_AVERAGE),
    Metric.share_of(
        "sensitivity", true_positive, actually_positive, **_binary("there is no positive row")
    ),
    Metric.share_of(
        "specificity", _true_negative, _actually_negative, **_binary("there is no negative row")
    ),
    Metric.share_of(
        "ppv", true_positive, called_positive, **_binary("no row is predicted positive")
    ),
    Metric.share_of(
        "npv", _true_negative, _called_negative, **_binary("no row is predicted negative")
    ),
    Metric.from_totals(
        "f1",
        _f1,
        true_positive,
        actually_positive,
        called_positive,
        **_COUNTED | _binary("no row is positive or predicted so"),
    ),
    Metric.share_of("precision", hits, predicted, **_per_class("this class is never predicted")),
    Metric.share_of("recall", hits, support, **_per_class("no true row has this class")),
    Metric.from_totals(
        "f1",
        _f1,
        *_CLASS_TOTALS,
        **_COUNTED | _per_class("this class is neither true nor predicted"),
    ),
    Metric.from_totals(
        "iou",
        _iou,
        *_CLASS_TOTALS,
        **_COUNTED | _per_class("this class is neither true nor predicted"),
    ),
]
