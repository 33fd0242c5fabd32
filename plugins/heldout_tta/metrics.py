"""Metrics of stability across views, and of what the review flag is worth."""

import numpy as np

from heldout.plugin import Array, Classical, Metric, Target, Traits, clipped, count, critical_value
from heldout_classification import correct
from heldout_tta.aggregation import agreement


def _flagged(target: Target) -> Array:
    return np.asarray(target["flagged"])


def _unflagged(target: Target) -> Array:
    return ~_flagged(target)


def _spread(target: Target) -> Array:
    return np.asarray(target["spread"])


def _flips(target: Target) -> Array:
    labels = target["view_labels"]
    return np.asarray((labels != labels[:, :1]).any(axis=1))


def _changed(target: Target) -> Array:
    return np.asarray(target["selected"] != target["view_labels"][:, 0])


def wrong(target: Target) -> Array:
    return ~target.cached(correct)


def _wrong_flagged(target: Target) -> Array:
    return np.asarray(target.cached(wrong) & _flagged(target))


def _wrong_unflagged(target: Target) -> Array:
    return np.asarray(target.cached(wrong) & _unflagged(target))


def _gap(wrong_flagged: Array, flagged: Array, wrong_others: Array, others: Array) -> Array:
    return np.asarray(wrong_flagged / flagged - wrong_others / others)


def _agresti_caffo(
    level: float, wrong_flagged: Array, flagged: Array, wrong_others: Array, others: Array
) -> tuple[Array, Array, Array]:
    """Wald's interval with one error and one success added to each group."""
    one, other = (wrong_flagged + 1) / (flagged + 2), (wrong_others + 1) / (others + 2)
    se = np.sqrt(one * (1 - one) / (flagged + 2) + other * (1 - other) / (others + 2))
    return *clipped(one - other, critical_value(level) * se, (-1, 1)), se


def _stability(description: str) -> Traits:
    return {"task": "tta", "better": "lower", "needs": ("flagged",), "description": description}


def _worth(description: str, undefined: str) -> Traits:
    return {
        **_stability(description),
        "better": "none",
        "needs": ("flagged", "truth", "prediction"),
        "undefined": undefined,
    }


_AGREEMENT: Traits = {
    **_stability("Stability: the mean share of an item's views that give its class."),
    "better": "higher",
    "range": (0, 1),
}
_SPREAD: Traits = {**_stability("Stability: the mean of prediction_std."), "range": (0, 0.5)}
_GAP: Traits = {
    **_worth("error_flagged minus error_unflagged.", "either no item or every item is flagged"),
    "range": (-1, 1),
    "classical": Classical("agresti_caffo", _agresti_caffo),
}

METRICS = [
    Metric.share_of("flagged_share", _flagged, count, **_stability("Items flagged for review.")),
    Metric.share_of(
        "flipped_share", _flips, count, **_stability("Items whose views give more than one class.")
    ),
    Metric.share_of(
        "changed_share",
        _changed,
        count,
        **_stability("Items whose aggregated class is not that of the original view."),
    ),
    Metric.mean_of_tally("mean_agreement", agreement, **_AGREEMENT),
    Metric.mean_of_tally("mean_std", _spread, **_SPREAD),
    Metric.share_of(
        "error_flagged",
        _wrong_flagged,
        _flagged,
        **_worth("The error rate of flagged items.", "no item is flagged"),
    ),
    Metric.share_of(
        "error_unflagged",
        _wrong_unflagged,
        _unflagged,
        **_worth("The error rate of the other items.", "every item is flagged"),
    ),
    Metric.from_totals(
        "flag_error_gap", _gap, _wrong_flagged, _flagged, _wrong_unflagged, _unflagged, **_GAP
    ),
    Metric.share_of(
        "errors_caught",
        _wrong_flagged,
        wrong,
        **_worth("The share of all errors that are flagged.", "no item is wrong"),
    ),
]
