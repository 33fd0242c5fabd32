"""Scores at fixed times: cumulative/dynamic AUC and the IPCW Brier score."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any

import attrs
import numpy as np

from heldout.plugin import Array, Auc, Ranking, Target, in_threads
from heldout_survival.censoring import UNWEIGHABLE, Censoring
from heldout_survival.draws import Batched
from heldout_survival.ties import contest
from heldout_survival.timeline import timeline

_NO_CONTROL = "no row is followed beyond the horizon"


def _cases_and_controls(target: Target, position: int) -> tuple[Array, Array]:
    """Rows with an event by a horizon, and rows followed beyond it."""
    controls = target["time"] > target["horizon_times"][position]
    return target["event"] & ~controls, controls


def _sides(target: Target, position: int) -> Array:
    cases, controls = _cases_and_controls(target, position)
    return np.asarray(2 * cases.view(np.int8) + controls - 1)


def _explain(target: Target, reasons: Iterable[str | None]) -> str | None:
    """One text for all horizons, which says where each reason holds."""
    where: dict[str, list[str]] = {}
    for label, reason in zip(target["horizons"], reasons, strict=True):
        if reason:
            where.setdefault(reason, []).append(label)
    spans = (f"{why} ({' to '.join(dict.fromkeys([at[0], at[-1]]))})" for why, at in where.items())
    return "; ".join(spans) or None


def _finite(growth: Any) -> Any:
    """Where a draw's curve is 0 there is no control, which leaves the score undefined anyway."""
    return np.where(np.isinf(growth), 0, growth)


class DynamicAuc(Ranking):
    """Per horizon, the chance that a case outranks a control. Cases weigh 1 / G at their time."""

    def __init__(self, target: Target) -> None:
        super().__init__(target)
        self._censoring, self._horizons = target.cached(Censoring), len(target["horizons"])
        made = list(in_threads(self._at, range(self._horizons), target.rows))
        self._aucs = {k: auc for k, auc in enumerate(made) if isinstance(auc, Auc)}
        self.reason = _explain(target, (why if isinstance(why, str) else None for why in made))
        self.value = np.array([auc.value if isinstance(auc, Auc) else np.nan for auc in made])

    def _at(self, position: int) -> Auc | str:
        """The AUC, or why there is none."""
        target = self.target
        cases, controls = _cases_and_controls(target, position)
        if not controls.any():
            return _NO_CONTROL
        if not cases.any():
            return "there is no event by the horizon"
        weight = np.where(cases, self._censoring.cases, 1)
        if np.isinf(weight).any():
            return f"{UNWEIGHABLE} at an event"
        score = target["risk"] if "risk" in target else -target["survival"][:, position]
        weight = weight if target.weight is None else weight * target.weight
        return Auc(attrs.evolve(target, unit=None), contest(score, cases, controls), weight)

    def under(self, counts: Array) -> Array:
        as_case = counts * _finite(self._censoring.growth(counts)[0])
        values = np.full(self._horizons, np.nan)
        for position, auc in self._aucs.items():
            later = self.target["time"] > self.target["horizon_times"][position]
            values[position] = auc.under(np.where(later, counts, as_case))
        return values

    @cached_property
    def _influence(self) -> Array:
        influence = np.full((self._horizons, self.target.rows), np.nan)

        def fill(position: int) -> None:
            direct = self._aucs[position].influence()
            cases = _cases_and_controls(self.target, position)[0]
            influence[position] = direct + self._censoring.influence(direct * cases)

        list(in_threads(fill, self._aucs, self.target.rows))
        return influence.T

    def influence(self) -> Array:
        return self._influence

    def sides(self) -> Array:
        return np.transpose([_sides(self.target, position) for position in range(self._horizons)])


class Brier(Batched):
    """Per horizon, the mean over all rows of S² / G(time) for a case, (1 − S)² / G(horizon) for a
    control, and 0 for a row censored earlier.

    This is no tally, since without training rows each slice has a censoring curve of its own.
    """

    def __init__(self, target: Target) -> None:
        super().__init__(target)
        self._censoring = censoring = target.cached(Censoring)
        self._share = np.ones(target.rows) if target.weight is None else target.weight
        self._share = self._share / self._share.sum()
        # Horizons × rows: what each row adds to the score as a case, and as a control.
        self._cases, self._controls = np.empty((2, len(target["horizons"]), target.rows))
        reasons = []
        for position, chance in enumerate(target["survival"].T):
            cases, controls = _cases_and_controls(target, position)
            loss = self._share * (controls - chance) ** 2
            self._cases[position] = loss * np.where(cases, censoring.cases, 0)
            self._controls[position] = loss * np.where(controls, censoring.controls[:, position], 0)
            reasons.append(None if controls.any() else _NO_CONTROL)
        total = self._cases.sum(axis=1) + self._controls.sum(axis=1)
        reasons = [
            why or (None if np.isfinite(weight) else UNWEIGHABLE)
            for why, weight in zip(reasons, total, strict=True)
        ]
        self.value = np.where([why is None for why in reasons], total, np.nan)
        self.reason = _explain(target, reasons)

    def under(self, counts: Array) -> Array:
        case_growth, control_growth = map(_finite, self._censoring.growth(counts))
        total = (counts * case_growth) @ self._cases.T + counts @ self._controls.T * control_growth
        last = (self.target["time"] * (counts > 0)).max(axis=-1, keepdims=True)
        mean = total / (counts * self._share).sum(axis=-1, keepdims=True)
        return np.where(last > self.target["horizon_times"], mean, np.nan)

    @cached_property
    def _influence(self) -> Array:
        influence = self._cases + self._controls - self.value[:, None] * self._share
        for position, by_horizon in enumerate(np.diag(self._controls.sum(axis=1))):
            influence[position] += self._censoring.influence(self._cases[position], by_horizon)
        return np.asarray(influence.T)

    def influence(self) -> Array:
        return self._influence


class IntegratedBrier(Batched):
    """The trapezoid rule from the first horizon to the last, over that length of time."""

    def __init__(self, target: Target) -> None:
        super().__init__(target)
        self._each, gaps = target.cached(Brier), np.diff(target["horizon_times"])
        self._shares = (np.append(gaps, 0) + np.append(0, gaps)) / (2 * gaps.sum())
        self.value, self.reason = self._each.value @ self._shares, self._each.reason

    def under(self, counts: Array) -> Any:
        return self._each.under(counts) @ self._shares

    def influence(self) -> Array:
        return np.asarray(self._each.influence() @ self._shares)


class MeanAuc(Ranking):
    """Each horizon weighs as the drop in the Kaplan–Meier curve since the one before.

    So a horizon before the first event, which has no AUC, is not needed.
    """

    def __init__(self, target: Target) -> None:
        super().__init__(target)
        self._each, line = target.cached(DynamicAuc), timeline(target)
        self._curve, self._steps = line.survival, line.passed(np.array(target["horizon_times"]))
        self._survival = self._curve.steps()[self._steps]
        self.value = self._mean(self._each.value, self._survival)
        self.reason = self._each.reason if np.isnan(self.value) else None

    @staticmethod
    def _mean(values: Array, survival: Array) -> Any:
        drops = -np.diff(survival, prepend=1)
        return values[..., drops > 0] @ drops[drops > 0] / drops.sum()

    def under(self, counts: Array) -> Any:
        return self._mean(self._each.under(counts), self._curve.steps(counts)[self._steps])

    def influence(self) -> Array:
        gaps = np.nan_to_num(self._each.value - self.value)
        by_horizon = self._survival * np.diff(gaps, append=0) / (1 - self._survival[-1])
        slopes = np.bincount(self._steps, by_horizon, self.target.rows + 1)
        direct = self._mean(self._each.influence(), self._survival)
        return np.asarray(direct + self._curve.influence(slopes))

    def sides(self) -> Array:
        return _sides(self.target, -1)
