"""Metrics of a predicted risk: how well it is calibrated, and what acting on it gains."""

import math
from functools import partial
from typing import Any

import attrs
import numpy as np
import scipy

from heldout.plugin import (
    POSITIVE_SHARE,
    Array,
    Binned,
    Metric,
    Ranking,
    Target,
    count,
    option,
)
from heldout_classification.label_metrics import actually_positive

_CUTS = np.arange(1, 100) / 100
THRESHOLDS = tuple(f"{cut:g}" for cut in _CUTS)
_CENTRES, _HALF_WINDOW = np.arange(-7, 7.1, 0.5), 0.75
"""In log odds, so that the curve is as fine at a risk of 1% as at one of 50%."""
RISKS = tuple(
    f"{risk:.3g}" if risk < 0.9 else f"{risk:.4g}" for risk in 1 / (1 + np.exp(-_CENTRES))
)
_MOST_STEPS = 50
_RISK: dict[str, Any] = {"task": "classification", "needs": ("truth", "probabilities", "positive")}
_NAMED: dict[str, Any] = {**_RISK, "default": False}


def positive_risk(target: Target) -> Array:
    return np.asarray(target["probabilities"][:, target["positive"]])


def _log_odds(target: Target) -> Array:
    if target["logits"] and "score" in target:
        odds = target["score"]
        return np.asarray(odds if odds.ndim == 1 else odds[:, target["positive"]])
    return np.asarray(scipy.special.logit(positive_risk(target).clip(1e-12, 1 - 1e-12)))


class _Recalibration(Ranking):
    """A logistic regression of the outcome on the log odds (Cox 1958).

    The intercept is that of a model whose slope is held at 1: calibration in the large.
    """

    def __init__(self, target: Target, *, slope: bool) -> None:
        super().__init__(target)
        odds, ones = target.cached(_log_odds), np.ones(target.rows)
        self._terms = np.array([ones, odds - odds.mean()] if slope else [ones])
        self._offset, self._outcome = 0 * odds if slope else odds, target.cached(actually_positive)
        self._fitted = np.zeros(len(self._terms))
        self._fitted = self._fit(target.weights)
        self.value = self._fitted[-1]
        if np.isnan(self.value):
            self.reason = (
                "there is one class, or the predictions are constant or separate the classes"
            )

    def _score(self, coefficients: Array, weight: Array) -> tuple[Array, Array]:
        """Each row's part in the gradient, and the information."""
        chance = scipy.special.expit(self._offset + coefficients @ self._terms)
        information = (self._terms * (weight * chance * (1 - chance))) @ self._terms.T
        return self._terms * (weight * (self._outcome - chance)), information

    def _fit(self, weight: Array) -> Array:
        coefficients, (yes, no) = (
            self._fitted.copy(),
            (self._terms[-1][side & (weight > 0)] for side in (self._outcome, ~self._outcome)),
        )
        overlap = (
            len(yes)
            and len(no)
            and (len(self._terms) == 1 or (yes.min() < no.max() and no.min() < yes.max()))
        )
        for _ in range(_MOST_STEPS if overlap and not np.isnan(coefficients).any() else 0):
            parts, information = self._score(coefficients, weight)
            step = np.linalg.lstsq(information, parts.sum(axis=1), rcond=1e-14)[0]
            # Far from the answer, a whole step can overshoot.
            coefficients += step / max(1, np.sqrt(np.mean((step @ self._terms) ** 2)) / 2)
            if np.abs(step).max() < 1e-10 * (1 + np.abs(coefficients).max()):
                return coefficients
        return coefficients * np.nan

    def under(self, counts: Array) -> Any:
        return self._fit(counts * self.target.weights)[-1]

    def influence(self) -> Array:
        parts, information = self._score(self._fitted, self.target.weights)
        return np.asarray(np.linalg.pinv(information)[-1] @ parts)


@attrs.frozen
class _AtThreshold:
    threshold: float = option("The risk from which one acts.", validator=POSITIVE_SHARE)


def _net_benefit(given: _AtThreshold) -> Metric:
    def treated(wanted: bool, target: Target) -> Array:
        return np.asarray(
            (positive_risk(target) >= given.threshold)
            & (target.cached(actually_positive) == wanted)
        )

    def finish(true: Array, rows: Array, false: Array) -> Array:
        return (true - false * given.threshold / (1 - given.threshold)) / rows

    return Metric.from_totals(
        "net_benefit",
        finish,
        partial(treated, True),
        count,
        partial(treated, False),
        better="higher",
        outcomes=[(1, 1, 0), (0, 1, 1), (0, 1, 0)],
        description="True positives per row, less false ones weighed by the threshold's odds.",
        **_RISK,
    )


def _by_threshold(target: Target) -> Binned:
    """The negative rows by how many thresholds they reach, and then the positive ones."""
    reached = _CUTS.searchsorted(positive_risk(target), "right")
    return Binned(reached + 100 * target.cached(actually_positive), 200)


def _decision_curve(totals: Array, *, over_all: bool) -> Array:
    """Over treating all, the gain comes from the rows that are left untreated."""
    sides = totals.reshape(*totals.shape[:-1], 2, 100)
    untreated = sides.cumsum(axis=-1)[..., :-1]
    rows = -untreated if over_all else sides.sum(axis=-1, keepdims=True) - untreated
    return np.asarray(
        (rows[..., 1, :] - rows[..., 0, :] * _CUTS / (1 - _CUTS))
        / totals.sum(axis=-1, keepdims=True)
    )


def _in_window(target: Target) -> Array:
    odds = target.cached(_log_odds).clip(_CENTRES[0], _CENTRES[-1])
    return np.asarray(np.abs(odds[:, None] - _CENTRES) <= _HALF_WINDOW)


def _events_in_window(target: Target) -> Array:
    return np.asarray(target.cached(_in_window) & target.cached(actually_positive)[:, None])


def _risk_in_window(target: Target) -> Array:
    return np.asarray(target.cached(_in_window) * positive_risk(target)[:, None])


_DECISION: dict[str, Any] = {
    **_RISK,
    "per": "thresholds",
    "when": ["decision_curve"],
    "better": "higher",
}
_WINDOW: dict[str, Any] = {
    **_RISK,
    "per": "risks",
    "when": ["calibration_curve"],
    "better": "none",
    "undefined": "no row has a risk near this",
}
RISK_METRICS = [
    Metric.from_ranking(
        "calibration_slope",
        partial(_Recalibration, slope=True),
        better="none",
        description="1 if calibrated. Under 1, the risks are too extreme.",
        **_NAMED,
    ),
    Metric.from_ranking(
        "calibration_intercept",
        partial(_Recalibration, slope=False),
        better="zero",
        description="0 if calibrated. Under 0, the risks are too high, in log odds.",
        **_NAMED,
    ),
    Metric.from_totals(
        "observed_expected",
        np.divide,
        actually_positive,
        positive_risk,
        better="none",
        range=(0, math.inf),
        description="Events over the sum of their predicted risks. 1 if calibrated.",
        **_NAMED,
    ),
    Metric.mean_of_tally(
        "risk_bias",
        lambda target: positive_risk(target) - target.cached(actually_positive),
        better="zero",
        range=(-1, 1),
        description="The mean risk less the share of positive rows: calibration in the large.",
        **_RISK,
    ),
    Metric.with_parameters(_net_benefit, _AtThreshold(0.2)),
    Metric.from_totals(
        "decision_curve",
        partial(_decision_curve, over_all=False),
        _by_threshold,
        description="The net benefit at each threshold, against treating none.",
        **_DECISION,
    ),
    Metric.from_totals(
        "decision_gain",
        partial(_decision_curve, over_all=True),
        _by_threshold,
        description="The net benefit at each threshold, against treating all.",
        **_DECISION,
    ),
    Metric.share_of(
        "calibration_curve",
        _events_in_window,
        _in_window,
        description="The share of events among the rows whose risk is near this one.",
        **_WINDOW,
    ),
    Metric.from_totals(
        "calibration_curve_risk",
        np.divide,
        _risk_in_window,
        _in_window,
        interval=False,
        description="The mean risk of those rows.",
        **_WINDOW,
    ),
]
