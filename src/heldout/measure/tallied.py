"""Estimate a tally metric for every group at once."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from heldout.kernel.metric import Classical, Metric
from heldout.kernel.tally import Tally, count
from heldout.measure.estimates import Estimates, Plan
from heldout.measure.formulas import moments_of
from heldout.measure.intervals import closed_forms, ends, student
from heldout.measure.intervals.jackknife import Jackknife
from heldout.measure.intervals.spread import Spread
from heldout.measure.intervals.unseen import with_each
from heldout.measure.totals import POWERS, UnitTotals
from heldout.support.arrays import Array

_UNSEEN = 0.5
"""Each outcome counts towards the variance as if this many rows more had it."""


def sums_needed(metric: Metric, plan: Plan) -> Iterator[tuple[str, Tally]]:
    """All that Tallied may ask of its totals."""
    kinds = ["totals", *(["occupied", "magnitudes"] if plan.interval != "none" else [])]
    yield from ((kind, tally) for tally in metric.tallies for kind in kinds)
    classical = metric.hints.get("classical")
    if plan.interval != "none" and classical == "t":
        yield from ((kind, metric.tallies[0]) for kind in POWERS)
    if plan.interval != "none" and "bias" in metric.hints:
        yield "squares", metric.tallies[0]
    if plan.interval != "none" and isinstance(classical, Classical):
        yield from (("totals", tally) for tally in classical.tallies)


def _finish(metric: Metric, given: Mapping[str, Any], size: int, totals: Sequence[Array]) -> Array:
    assert metric.finish is not None
    values = np.asarray(metric.finish(*totals, **given), float)
    if values.size != len(totals[0]) * size:
        raise ValueError("a metric must give one value, or one for each label that per names")
    values = values.reshape(len(totals[0]), size)
    return np.where(np.isfinite(values), values, np.nan)


class Tallied:
    """Values and classical intervals are found at once. The rest waits for `add_spread`."""

    threads = True

    def __init__(self, estimates: Estimates, unit_totals: UnitTotals, plan: Plan) -> None:
        self.estimates, self.unit_totals, self.plan = estimates, unit_totals, plan
        self.metric, self.units = estimates.metric, unit_totals.grouping.units
        metric = self.metric
        self._outcomes = metric.hints.get("outcomes", ())
        self.groups_to_draw = range(len(self.units) if plan.interval == "bootstrap" else 0)
        self._given = {name: unit_totals.target[name] for name in metric.given}
        self._finish = partial(_finish, metric, self._given, len(estimates.keys))
        self._totals = estimates.totals = [unit_totals.totals(tally) for tally in metric.tallies]
        estimates.value[:] = self._finish(self._totals)
        if unit_totals.weighted:
            estimates.round_to_ends()
        missing = np.isnan(estimates.value)
        for group in dict.fromkeys(missing.nonzero()[0].tolist()):
            reason = metric.undefined
            if callable(reason):
                reason = reason(unit_totals.target, *(total[group] for total in self._totals))
            estimates.reason[group, missing[group]] = reason
        self.jackknife: Jackknife | None = None
        if plan.by_formula and metric.interval:
            self._open = ~(self._add_classical() | missing.all(axis=1)) & (self.units > 1)
            if self._open.any():
                formula = metric.tallies, self._finish, estimates.value
                self.jackknife = Jackknife(unit_totals, *formula, self._open)

    def add_spread(self, moments: Array | None = None) -> None:
        """Leave each unit out. For rows that lie in parts, `moments` has the sum of doing so."""
        if self.jackknife is None:
            return
        estimates, unit_totals, where = self.estimates, self.unit_totals, self._open[:, None]
        if moments is None:
            moments = self.jackknife.moments(*unit_totals.distinct(self.metric.tallies))
        moments = self.jackknife.scaled(moments)
        if self.plan.interval == "auto" and self._outcomes:
            moments = self._with_unseen(moments)
        if self.plan.interval == "auto" and (bias := self.metric.hints.get("bias")):
            squares = unit_totals.summed("squares", self.metric.tallies[0])
            estimates.set(where, bias=bias(squares, *self._totals).reshape(len(where), -1))
        spread = Spread(self.plan.jackknife, self._units_behind(), *moments)
        student.add_interval(estimates, where, spread, unit_totals, self.plan)

    def _with_unseen(self, moments: Array) -> Array:
        value, unit_totals = self.estimates.value, self.unit_totals
        weight = (unit_totals.totals(count) / unit_totals.grouping.rows)[:, None]
        shifts = self._with_each(weight) - value
        unseen = moments_of(np.where(np.isnan(shifts), 0, shifts))
        if np.isnan(moments).any() and not unit_totals.weighted:
            # Where one row alone is given a class, leaving it out tells nothing.
            support = unit_totals.totals(self.metric.tallies[1]).reshape(len(value), -1).min(axis=1)
            lone = (
                np.isnan(moments[0])
                & ((support > 1) & (unit_totals.grouping.rows == self.units))[:, None]
            )
            moments = np.where(lone & (unseen[0] > 0), unseen, moments)
        floor, ceiling = self.metric.range
        return np.asarray(moments + _UNSEEN * unseen * ((value > floor) & (value < ceiling)))

    def _with_each(self, rows: Array) -> Array:
        size = len(self.estimates.keys)
        return with_each(self._outcomes, self._totals, self._finish, size, rows)

    def _add_classical(self) -> Array:
        """Gives a mask of the groups that got their interval."""
        estimates, unit_totals, plan = self.estimates, self.unit_totals, self.plan
        rule, grouping = self.metric.hints.get("classical"), unit_totals.grouping
        suited: Array = grouping.rows == grouping.units
        if rule is None or unit_totals.weighted or not suited.any():
            return np.zeros(len(suited), bool)
        if isinstance(rule, Classical):
            return self._add_own(rule, suited & (rule.by_default or plan.interval == "classical"))
        where, tally = suited[:, None], self.metric.tallies[0]
        total, rows = (total.reshape(len(suited), -1) for total in self._totals)
        if rule == "binomial":
            closed_forms.add_binomial(
                estimates, where, total / grouping.fold_factor, rows / grouping.fold_factor, plan
            )
        elif plan.interval == "auto":
            powers = (unit_totals.summed(kind, tally).reshape(total.shape) for kind in POWERS)
            spread = closed_forms.spread_of_mean(self.metric, rows, total, *powers)
            student.add_interval(estimates, where, spread, unit_totals, plan)
        else:
            squares = unit_totals.summed("squares", tally).reshape(total.shape)
            closed_forms.add_t(estimates, where, total, squares, rows, plan)
        return suited

    def _add_own(self, rule: Classical, suited: Array) -> Array:
        estimates = self.estimates
        estimates.totals = [*self._totals, *map(self.unit_totals.totals, rule.tallies)]
        # Rows of several folds count for fewer.
        totals = (
            (total.T / self.unit_totals.grouping.fold_factor[:, 0]).T for total in estimates.totals
        )
        given = rule.bounds(self.plan.level, *totals, **self._given)
        low, high, se, *tested = (np.reshape(x, (len(suited), -1)) for x in given)
        suited = suited & ~np.isnan(low).all(axis=1)
        where, degrees = suited[:, None], np.maximum(self.units[:, None] - 1, 1)
        estimates.set(where, method=rule.method, low=low, high=high, se=se, degrees=degrees)
        for p_value in tested:
            estimates.set(where, p_value=p_value)
            student.agree_with_test(estimates, where, self.plan)
        return np.asarray(suited)

    def _units_behind(self, *, minority_units: bool = False) -> Array:
        """How many units bear on each value: for sensitivity, only those with a positive row."""
        behind = np.zeros(self.estimates.value.shape)
        for tally, total in zip(self.metric.tallies, self._totals, strict=True):
            if total.ndim == 1 or (self.metric.per and total.shape == behind.shape):
                units = self.unit_totals.summed("occupied", tally).reshape(len(total), -1)
            elif minority_units:
                slots = self.unit_totals.summed("occupied", tally)
                units = np.where(slots > 0, slots, slots.max(axis=1)[:, None]).min(axis=1)[:, None]
            else:
                units = self.units[:, None]
            behind = np.maximum(behind, units)
        return behind

    def finalise(self) -> None:
        ends.finalise(self.estimates, self.units, self.plan, self._other_end)

    def _unseen_share(self, units: Array) -> Array:
        return np.asarray(
            ends.unseen_share(
                self.unit_totals.effective_count(units), self.unit_totals.grouping, self.plan
            )
        )

    def _other_end(self) -> Array:
        """The value if as many units differed as chance could have hidden."""
        value, share = (
            self.estimates.value,
            self._unseen_share(self._units_behind(minority_units=True)),
        )
        classes = self._totals[0][0].size
        if len(self._outcomes) and len(self._totals) == 2 and classes > value.shape[1]:
            return self._other_end_of_mean(share)
        if not (self._outcomes and classes == value.shape[1]):
            return ends.from_the_end(self.estimates, share)
        # The second tally holds the rows that the value is a share of.
        behind = np.where(self._totals[1] > 0, self._totals[1], self._totals[-1]).reshape(
            value.shape
        )
        shifts = self._with_each(behind * share / (1 - share)) - value
        return np.asarray(value + shifts.max(axis=0) + shifts.min(axis=0))

    def _other_end_of_mean(self, share: Array) -> Array:
        """Of the classes' shares. What chance hid may be spread over all classes, or lie in one."""
        value, whole = self.estimates.value, self._totals[1]
        units = self._units_behind(minority_units=True) * np.count_nonzero(whole, axis=1)[:, None]
        spread = self._unseen_share(np.minimum(units, self.units[:, None]))
        bounds = [
            ends.from_the_end(self.estimates, spread),
            *self._with_each(whole * share / (1 - share)),
        ]
        return np.asarray(np.where(value > 0, np.fmin.reduce(bounds), np.fmax.reduce(bounds)))

    def draws(self, group: int, counts: Array, shared: dict[object, Array]) -> Array:
        if "counts" not in shared:
            shared["counts"] = counts.astype(float, order="F")
        for tally in (tally for tally in self.metric.tallies if tally not in shared):
            shared[tally] = self.unit_totals.drawn(tally, group, shared["counts"])
        return self._finish([shared[tally] for tally in self.metric.tallies])
