"""Scores at fixed times: cumulative/dynamic AUC and the IPCW Brier score."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any

import attrs
import numpy as np

from heldout.plugin import Array, Auc, Ranking, Target, in_threads
from heldout_survival.censoring import UNWEIGHABLE, Censoring
from heldout_survival.draws import Batched
from heldout_survival.incidence import Incidence
from heldout_survival.ties import contest

NO_CASE = "there is no event by the horizon"
NO_CONTROL = "no row is followed beyond the horizon"


def cases_and_later(target: Target, position: int) -> tuple[Array, Array]:
    """Rows with the event by a horizon, and rows followed beyond it."""
    later = target["time"] > target["horizon_times"][position]
    return target["event"] & ~later, later


def _controls(target: Target, later: Array) -> Array:
    """The rows that are known not to have had the event by then."""
    return later | target["competing"] if "competing" in target else later


def _sides(target: Target, position: int) -> Array:
    cases, later = cases_and_later(target, position)
    return np.asarray(2 * cases.view(np.int8) + _controls(target, later) - 1)


def explain(target: Target, reasons: Iterable[str | None]) -> str | None:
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
        self._censoring, self._horizons = target.cached(Censoring), len(target["horizons"])
        made = list(in_threads(self._at, range(self._horizons), target.rows))
        self._aucs = {k: auc for k, auc in enumerate(made) if isinstance(auc, Auc)}
        self.reason = explain(target, (why if isinstance(why, str) else None for why in made))
        self.value = np.array([auc.value if isinstance(auc, Auc) else np.nan for auc in made])

    def _at(self, position: int) -> Auc | str:
        """The AUC, or why there is none."""
        target = self.target
        cases, later = cases_and_later(target, position)
        if not later.any():
            return NO_CONTROL
        if not cases.any():
            return NO_CASE
        # Where all controls are later rows, they weigh alike and their weight cancels.
        control = self._censoring.controls[:, position] if "competing" in target else 1
        weight = np.where(later, control, np.where(self._censoring.ended, self._censoring.cases, 1))
        if np.isinf(weight).any():
            return f"{UNWEIGHABLE} at an event"
        score = target["risk"] if "risk" in target else -target["survival"][:, position]
        weight = weight if target.weight is None else weight * target.weight
        ranked = contest(score, cases, _controls(target, later))
        return Auc(attrs.evolve(target, unit=None), ranked, weight)

    def under(self, counts: Array) -> Array:
        as_ended, growth = self._censoring.recounted(counts)
        growth = np.broadcast_to(growth if "competing" in self.target else 1, self._horizons)
        values = np.full(self._horizons, np.nan)
        for position, auc in self._aucs.items():
            later = self.target["time"] > self.target["horizon_times"][position]
            if counts[later].any():
                values[position] = auc.under(np.where(later, counts * growth[position], as_ended))
        return values

    @cached_property
    def _influence(self) -> Array:
        influence = np.full((self._horizons, self.target.rows), np.nan)

        def fill(position: int) -> None:
            direct = self._aucs[position].influence()
            later = cases_and_later(self.target, position)[1]
            by_horizon = np.zeros(self._horizons)
            by_horizon[position] = direct @ later
            influence[position] = direct + self._censoring.influence(direct * ~later, by_horizon)

        list(in_threads(fill, self._aucs, self.target.rows))
        return influence.T

    def influence(self) -> Array:
        return self._influence

    def sides(self) -> Array:
        return np.transpose([_sides(self.target, position) for position in range(self._horizons)])


class Brier(Batched):
    """Per horizon, the mean over all rows of S² / G(time) for a case, (1 − S)² / G(horizon) for a
    later row, (1 − S)² / G(time) for a competing event, and 0 for a row censored earlier.

    This is no tally, since without training rows each slice has a censoring curve of its own.
    """

    def __init__(self, target: Target) -> None:
        super().__init__(target)
        self._censoring = censoring = target.cached(Censoring)
        self._share = np.ones(target.rows) if target.weight is None else target.weight
        self._share = self._share / self._share.sum()
        # Horizons × rows: what each row adds by having ended before, and by lasting beyond.
        self._cases, self._controls = np.empty((2, len(target["horizons"]), target.rows))
        reasons = []
        for position, chance in enumerate(target["survival"].T):
            cases, later = cases_and_later(target, position)
            loss = self._share * (~cases - chance) ** 2
            self._cases[position] = loss * np.where(censoring.ended & ~later, censoring.cases, 0)
            self._controls[position] = loss * np.where(later, censoring.controls[:, position], 0)
            reasons.append(None if later.any() else NO_CONTROL)
        total = self._cases.sum(axis=1) + self._controls.sum(axis=1)
        reasons = [
            why or (None if np.isfinite(weight) else UNWEIGHABLE)
            for why, weight in zip(reasons, total, strict=True)
        ]
        self.value = np.where([why is None for why in reasons], total, np.nan)
        self.reason = explain(target, reasons)

    def under(self, counts: Array) -> Array:
        as_ended, growth = self._censoring.recounted(counts)
        total = as_ended @ self._cases.T + counts @ self._controls.T * growth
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
    """Each horizon weighs as the rise in the observed incidence since the one before.

    So a horizon before the first event, which has no AUC, is not needed.
    """

    def __init__(self, target: Target) -> None:
        super().__init__(target)
        self._each, self._incidence = target.cached(DynamicAuc), target.cached(Incidence)
        self.value = self._mean(self._each.value, self._incidence.value)
        self.reason = self._each.reason if np.isnan(self.value) else None

    @staticmethod
    def _mean(values: Array, incidence: Array) -> Any:
        rises = np.diff(incidence, prepend=0)
        return values[..., rises > 0] @ rises[rises > 0] / rises.sum()

    def under(self, counts: Array) -> Any:
        return self._mean(self._each.under(counts), self._incidence.under(counts))

    def influence(self) -> Array:
        gaps, incidence = np.nan_to_num(self._each.value - self.value), self._incidence
        direct = self._mean(self._each.influence(), incidence.value)
        slopes = -np.diff(gaps, append=0) / incidence.value[-1]
        return np.asarray(direct + incidence.influence(slopes))

    def sides(self) -> Array:
        return _sides(self.target, -1)
