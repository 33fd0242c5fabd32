"""Whether the predicted chances of the event by each horizon are right in level and in spread."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from heldout.plugin import Array, Ranking, Target
from heldout_survival.censoring import own_censoring
from heldout_survival.horizons import NO_CASE, NO_CONTROL, cases_and_later, explain
from heldout_survival.incidence import Incidence

_MOST_STEPS = 200
_SETTLED = 1e-11
_LONGEST_STEP = 5.0


class ObservedExpected(Ranking):
    """The observed incidence over the mean predicted chance of the event."""

    def __init__(self, target: Target) -> None:
        super().__init__(target)
        self._observed, self._chances = target.cached(Incidence), 1 - target["survival"]
        self._share = target.weights / target.weights.sum()
        self._expected = self._share @ self._chances
        followed = target["time"].max() > np.array(target["horizon_times"])
        reasons = [
            NO_CONTROL if not later else None if expected else "every predicted chance is 0"
            for later, expected in zip(followed, self._expected, strict=True)
        ]
        defined = followed & (self._expected > 0)
        self.value = np.where(defined, self._observed.value / self._expected, np.nan)
        self.reason = explain(target, reasons)

    def under(self, counts: Array) -> Array:
        share = counts * self._share
        ratio = self._observed.under(counts) / (share @ self._chances / share.sum())
        last = (self.target["time"] * (counts > 0)).max()
        return np.where((last > self.target["horizon_times"]) & np.isfinite(ratio), ratio, np.nan)

    def influence(self) -> Array:
        observed = np.transpose([self._observed.influence(x) for x in np.eye(len(self.value))])
        expected = self._share[:, None] * (self._chances - self._expected)
        return np.asarray((observed - self.value * expected) / self._expected)


class _Fit(NamedTuple):
    """A logistic regression at one horizon, on the rows whose outcome is known by then."""

    rows: Array
    later: Array
    predictors: Array
    """Coefficients × rows. The last coefficient is the one that is reported."""
    coefficients: Array
    weight: Array
    residual: Array
    chance: Array


class CalibrationLine(Ranking):
    """Regresses the event by each horizon on the predicted log odds, weighted for censoring.

    The slope is fitted with an intercept. The intercept is fitted with the slope held at 1.
    """

    def __init__(self, target: Target, *, slope: bool) -> None:
        super().__init__(target)
        self._slope, self._censoring = slope, target.cached(own_censoring)
        self._fits = self._fit_each(np.ones(target.rows))
        self.value = _reported(self._fits)
        self.reason = explain(target, (x if isinstance(x, str) else None for x in self._fits))

    def under(self, counts: Array) -> Array:
        return _reported(self._fit_each(counts))

    def _fit_each(self, counts: Array) -> list[_Fit | str]:
        target, censoring = self.target, self._censoring
        as_ended, growth = censoring.recounted(counts)
        ended = np.where(censoring.ended, as_ended * censoring.cases, 0)
        fits = []
        for position, control in enumerate(censoring.controls[0] * growth):
            cases, later = cases_and_later(target, position)
            weight = target.weights * np.where(later & (counts > 0), counts * control, ended)
            fits.append(self._fit(target["survival"][:, position], cases, later, weight))
        return fits

    def _fit(self, spared: Array, cases: Array, later: Array, weight: Array) -> _Fit | str:
        """The fit, or why there is none."""
        rows = np.flatnonzero(weight > 0)
        spared, cases, later, weight = (x[rows] for x in (spared, cases, later, weight))
        if not later.any():
            return NO_CONTROL
        if not cases.any():
            return NO_CASE
        if spared.min() == 0 or spared.max() == 1:
            return "a predicted chance is 0 or 1, which has no log odds"
        odds = np.log1p(-spared) - np.log(spared)
        if not self._slope:
            predictors, offset = np.ones((1, len(rows))), odds
        elif odds.min() == odds.max():
            return "every predicted chance is the same"
        elif odds[cases].min() >= odds[~cases].max() or odds[cases].max() <= odds[~cases].min():
            return "the predictions separate cases from controls, so the slope is infinite"
        else:
            predictors, offset = np.array([np.ones(len(rows)), odds - odds.mean()]), 0 * odds
        if (coefficients := _logistic(predictors, offset, cases, weight)) is None:
            return "the regression does not converge"
        chance = _chance(coefficients @ predictors + offset)
        return _Fit(rows, later, predictors, coefficients, weight, cases - chance, chance)

    @cached_property
    def _influence(self) -> Array:
        influence = np.full((len(self._fits), self.target.rows), np.nan)
        for position, fit in enumerate(self._fits):
            if isinstance(fit, str):
                continue
            information = _information(fit.predictors, fit.weight, fit.chance)
            own = np.linalg.inv(information)[-1] @ fit.predictors * fit.weight * fit.residual
            direct, by_case = np.zeros((2, self.target.rows))
            direct[fit.rows], by_case[fit.rows] = own, own * ~fit.later
            by_horizon = np.zeros(len(self._fits))
            by_horizon[position] = own[fit.later].sum()
            influence[position] = direct + self._censoring.influence(by_case, by_horizon)
        return influence.T

    def influence(self) -> Array:
        return self._influence


def _reported(fits: list[_Fit | str]) -> Array:
    return np.array([np.nan if isinstance(x, str) else x.coefficients[-1] for x in fits])


def _chance(odds: Array) -> Array:
    return np.asarray(np.exp(-np.logaddexp(0, -odds)))


def _information(predictors: Array, weight: Array, chance: Array) -> Array:
    return np.asarray(predictors * (weight * chance * (1 - chance)) @ predictors.T)


def _logistic(predictors: Array, offset: Array, cases: Array, weight: Array) -> Array | None:
    """Newton's method, with each step halved until it does not raise the loss."""
    sign, weight = np.where(cases, -1, 1), weight / weight.sum()

    def loss(coefficients: Array) -> Any:
        return weight @ np.logaddexp(0, sign * (coefficients @ predictors + offset))

    coefficients = np.zeros(len(predictors))
    coefficients[0] = -weight @ offset
    least = loss(coefficients)
    for _ in range(_MOST_STEPS):
        chance = _chance(coefficients @ predictors + offset)
        try:
            gradient = predictors @ (weight * (cases - chance))
            step = np.linalg.solve(_information(predictors, weight, chance), gradient)
        except np.linalg.LinAlgError:
            return None
        if not np.isfinite(step).all():
            return None
        if np.abs(step).max() < _SETTLED * (1 + np.abs(coefficients).max()):
            return np.asarray(coefficients + step)
        # Where nearly every chance is 0 or 1, the loss is flat and a full step is far too long.
        step *= min(1, (_LONGEST_STEP + np.abs(coefficients).max()) / np.abs(step).mean() / 2)
        while (new := loss(coefficients + step)) > least * (1 + 1e-12):
            step /= 2
        coefficients, least = coefficients + step, new
    return None
