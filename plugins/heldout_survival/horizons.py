"""Scores at fixed times: cumulative/dynamic AUC and the IPCW Brier score."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np

from heldout.plugin import Array, Auc, Contest, Ranking, Target, in_threads
from heldout_survival.censoring import UNWEIGHABLE, case_weights, control_weights
from heldout_survival.timeline import timeline

_NO_CONTROL = "no row is followed beyond the horizon"


def _cases_and_controls(target: Target, position: int) -> tuple[Array, Array]:
    """Rows with an event by a horizon, and rows followed beyond it."""
    controls = target["time"] > target["horizon_times"][position]
    return target["event"] & ~controls, controls


def _explain(target: Target, reasons: Iterable[str | None]) -> str | None:
    """One text for all horizons, which says where each reason holds."""
    where: dict[str, list[str]] = {}
    for label, reason in zip(target["horizons"], reasons, strict=True):
        if reason:
            where.setdefault(reason, []).append(label)
    spans = (f"{why} ({' to '.join(dict.fromkeys([at[0], at[-1]]))})" for why, at in where.items())
    return "; ".join(spans) or None


class DynamicAuc(Ranking):
    """Per horizon, the chance that a case outranks a control. Cases weigh 1 / G at their time."""

    def __init__(self, target: Target) -> None:
        super().__init__(target)
        positions = range(len(target["horizons"]))
        target.cached(case_weights)
        made = list(in_threads(self._at, positions, target.rows))
        self._aucs = {k: auc for k, auc in enumerate(made) if isinstance(auc, Auc)}
        self.reason = _explain(target, (why if isinstance(why, str) else None for why in made))
        self.value = self._spread((), (auc.value for auc in self._aucs.values()))

    def _at(self, position: int) -> Auc | str:
        """The AUC, or why there is none."""
        target = self.target
        cases, controls = _cases_and_controls(target, position)
        if not controls.any():
            return _NO_CONTROL
        if not cases.any():
            return "there is no event by the horizon"
        weight = np.where(cases, target.cached(case_weights), 1)
        if np.isinf(weight).any():
            return f"{UNWEIGHABLE} at an event"
        score = target["risk"] if "risk" in target else -target["survival"][:, position]
        weight = weight if target.weight is None else weight * target.weight
        return Auc(target, Contest(score, cases, controls), weight)

    def _spread(self, shape: tuple[int, ...], results: Iterable[Any]) -> Array:
        """One result per defined horizon, along a last axis that has them all."""
        found = np.full((len(self.target["horizons"]), *shape), np.nan)
        for position, result in zip(self._aucs, results, strict=True):
            found[position] = result
        return found.T

    def under(self, counts: Array) -> Array:
        return self._spread((), (auc.under(counts) for auc in self._aucs.values()))

    def expect_draws(self, draws: int) -> None:
        for auc in self._aucs.values():
            auc.expect_draws(draws)

    def draws(self, counts: Array) -> Array:
        return self._spread((len(counts),), (auc.draws(counts) for auc in self._aucs.values()))

    @cached_property
    def _deviations(self) -> Array:
        each = in_threads(Auc.deviations, self._aucs.values(), self.target.rows)
        return self._spread((self.target.units,), each)

    def deviations(self) -> Array:
        return self._deviations


class Brier(Ranking):
    """Per horizon, the mean over all rows of S² / G(time) for a case, (1 − S)² / G(horizon) for a
    control, and 0 for a row censored earlier.

    This is no tally, since without training rows each slice has a censoring curve of its own.
    """

    def __init__(self, target: Target) -> None:
        super().__init__(target)
        self._losses = losses = np.empty(target["survival"].shape, order="F")
        case, control = target.cached(case_weights), target.cached(control_weights)
        reasons = []
        for position, chance in enumerate(target["survival"].T):
            cases, controls = _cases_and_controls(target, position)
            weight = np.where(controls, control[:, position], np.where(cases, case, 0))
            unweighable = UNWEIGHABLE if np.isinf(weight).any() else None
            reasons.append(unweighable if controls.any() else _NO_CONTROL)
            losses[:, position] = np.nan if reasons[-1] else weight * (controls - chance) ** 2
        self._weight = np.ones(target.rows) if target.weight is None else target.weight
        self.value, self.reason = self.under(np.ones(target.rows)), _explain(target, reasons)

    def under(self, counts: Array) -> Array:
        weight = counts * self._weight
        return np.asarray(weight @ self._losses / weight.sum(axis=-1, keepdims=True))

    def influence(self) -> Array:
        return np.asarray(
            (self._losses - self.value) * (self._weight / self._weight.sum())[:, None]
        )

    @cached_property
    def _per_unit(self) -> tuple[Array, Array]:
        return self.per_unit(self._losses * self._weight[:, None]), self.per_unit(self._weight)

    def draws(self, counts: Array) -> Array:
        losses, weight = self._per_unit
        return np.asarray(counts @ losses / (counts @ weight)[:, None])

    @cached_property
    def _deviations(self) -> Array | None:
        return super().deviations()

    def deviations(self) -> Array | None:
        return self._deviations


class OverHorizons(Ranking):
    """A mean of the values at the horizons, with fixed weights. One of no weight is not needed."""

    def __init__(self, each: Ranking, weights: Array) -> None:
        super().__init__(each.target)
        self._each, self._needed = each, weights > 0
        self._shares = weights[self._needed] / weights.sum()
        self.value = self._mean(each.value) if self._needed.any() else np.nan
        if np.isnan(self.value):
            self.reason = each.reason

    def _mean(self, values: Any) -> Array:
        return np.asarray(values[..., self._needed] @ self._shares)

    def under(self, counts: Array) -> Array:
        return self._mean(self._each.under(counts))

    def expect_draws(self, draws: int) -> None:
        self._each.expect_draws(draws)

    def draws(self, counts: Array) -> Array:
        return self._mean(self._each.draws(counts))

    def deviations(self) -> Array:
        return self._mean(self._each.deviations())


def mean_auc(target: Target) -> Ranking:
    """Each horizon weighs as the drop in the Kaplan–Meier curve since the one before."""
    survival = timeline(target).survival(np.array(target["horizon_times"]))
    return OverHorizons(target.cached(DynamicAuc), -np.diff(survival, prepend=1))


def integrated_brier(target: Target) -> Ranking:
    """The trapezoid rule from the first horizon to the last, over that length of time."""
    gaps = np.diff(target["horizon_times"])
    return OverHorizons(target.cached(Brier), np.append(gaps, 0) + np.append(0, gaps))
