"""Estimate a tally metric for every group at once."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from heldout.kernel.metric import Classical, Metric
from heldout.kernel.tally import Tally, count
from heldout.measure.estimates import Estimates, Plan
from heldout.measure.formulas import moments_of
from heldout.measure.intervals import methods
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
    if plan.interval != "none" and metric.classical == "t":
        yield from ((kind, metric.tallies[0]) for kind in POWERS)
    if plan.interval != "none" and metric.bias:
        yield "squares", metric.tallies[0]
    if plan.interval != "none" and isinstance(metric.classical, Classical):
        yield from (("totals", tally) for tally in metric.classical.tallies)


def _finish(metric: Metric, given: Mapping[str, Any], size: int, totals: Sequence[Array]) -> Array:
    assert metric.finish is not None
    values = np.asarray(metric.finish(*totals, **given), float)
    if values.size != len(totals[0]) * size:
        raise ValueError("a metric must give one value, or one for each label that per names")
    values = values.reshape(len(totals[0]), size)
    return np.where(np.isfinite(values), values, np.nan)


class Tallied:
    """Values and classical intervals are found at once. The rest waits for `add_spread`."""

    to_draw = None

    def __init__(self, estimates: Estimates, source: UnitTotals, plan: Plan) -> None:
        self.estimates, self.source, self.plan = estimates, source, plan
        self.metric, self.units = estimates.metric, source.grouping.units
        metric = self.metric
        self._given = {name: source.target[name] for name in metric.given}
        self._finish = partial(_finish, metric, self._given, len(estimates.keys))
        self._totals = estimates.totals = [source.totals(tally) for tally in metric.tallies]
        estimates.value[:] = self._finish(self._totals)
        if source.weighted:
            estimates.round_to_ends()
        missing = np.isnan(estimates.value)
        for group in dict.fromkeys(missing.nonzero()[0].tolist()):
            reason = metric.undefined
            if callable(reason):
                reason = reason(source.target, *(total[group] for total in self._totals))
            estimates.reason[group, missing[group]] = reason
        self.jackknife: Jackknife | None = None
        if plan.by_formula and metric.interval:
            self._open = ~(self._add_classical() | missing.all(axis=1)) & (self.units > 1)
            if self._open.any():
                formula = metric.tallies, self._finish, estimates.value
                self.jackknife = Jackknife(source, *formula, self._open)

    def add_spread(self, moments: Array) -> None:
        """Given what `jackknife` found, summed over all cells."""
        assert self.jackknife is not None
        estimates, source, where = self.estimates, self.source, self._open[:, None]
        moments, adjusted = self.jackknife.scaled(moments), self.plan.interval == "auto"
        if adjusted and self.metric.outcomes:
            moments = self._with_unseen(moments)
        spread = Spread(self.plan.jackknife, self._units_behind(), *moments)
        methods.add_bounds(estimates, where, spread, self.plan, source.effective_units)
        if adjusted and self.metric.bias:
            bias = self.metric.bias(source.summed("squares", self.metric.tallies[0]), *self._totals)
            methods.allow_for_bias(estimates, where, bias.reshape(len(where), -1), self.plan)

    def _with_unseen(self, moments: Array) -> Array:
        value, source = self.estimates.value, self.source
        weight = (source.totals(count) / source.grouping.rows)[:, None]
        shifts = self._with_each(weight) - value
        unseen = moments_of(np.where(np.isnan(shifts), 0, shifts))
        if np.isnan(moments).any() and not source.weighted:
            # Where one row alone is given a class, leaving it out tells nothing.
            support = source.totals(self.metric.tallies[1]).reshape(len(value), -1).min(axis=1)
            lone = (
                np.isnan(moments[0])
                & ((support > 1) & (source.grouping.rows == self.units))[:, None]
            )
            moments = np.where(lone & (unseen[0] > 0), unseen, moments)
        floor, ceiling = self.metric.range
        return np.asarray(moments + _UNSEEN * unseen * ((value > floor) & (value < ceiling)))

    def _with_each(self, rows: Array) -> Array:
        size = len(self.estimates.keys)
        return with_each(self.metric.outcomes, self._totals, self._finish, size, rows)

    def _add_classical(self) -> Array:
        """Gives a mask of the groups that got their interval."""
        estimates, rule, grouping = self.estimates, self.metric.classical, self.source.grouping
        suited: Array = grouping.rows == grouping.units
        if rule is None or self.source.weighted or not suited.any():
            return np.zeros(len(suited), bool)
        if isinstance(rule, Classical):
            suited &= rule.by_default or self.plan.interval == "classical"
            estimates.totals = [*self._totals, *map(self.source.totals, rule.tallies)]
            worth = (total / self.plan.design_effect for total in estimates.totals)
            ends = rule.bounds(self.plan.level, *worth, **self._given)
            low, high, se, *tested = (np.reshape(x, (len(suited), -1)) for x in ends)
            suited &= ~np.isnan(low).all(axis=1)
            estimates.set_interval(suited[:, None], rule.method, low, high, se)
            for p_value in tested:
                np.copyto(estimates.p_value, p_value, where=suited[:, None])
            return suited
        total, rows = (total.reshape(len(suited), -1) for total in self._totals)
        if rule == "binomial":
            methods.add_binomial(estimates, suited[:, None], total, rows, self.plan)
        elif self.plan.interval == "auto":
            sums = (self.source.summed(x, self.metric.tallies[0]) for x in POWERS)
            powers = (x.reshape(total.shape) for x in sums)
            spread = methods.spread_of_mean(self.metric, rows, total, *powers)
            methods.add_bounds(estimates, suited[:, None], spread, self.plan, rows)
        else:
            squares = self.source.summed("squares", self.metric.tallies[0]).reshape(total.shape)
            methods.add_t(estimates, suited[:, None], total, squares, rows, self.plan)
        return suited

    def _units_behind(self, *, rarest: bool = False) -> Array:
        """How many units bear on each value: for sensitivity, only those with a positive row."""
        behind = np.zeros(self.estimates.value.shape)
        for tally, total in zip(self.metric.tallies, self._totals, strict=True):
            if total.ndim == 1 or (self.metric.per and total.shape == behind.shape):
                units = self.source.summed("occupied", tally).reshape(len(total), -1)
            elif rarest:
                slots = self.source.summed("occupied", tally)
                units = np.where(slots > 0, slots, slots.max(axis=1)[:, None]).min(axis=1)[:, None]
            else:
                units = self.units[:, None]
            behind = np.maximum(behind, units)
        return behind

    def settle(self) -> None:
        methods.settle(self.estimates, self.units, self.plan, self._at_end)

    def _at_end(self) -> Array:
        """The value if as many units differed as chance could have hidden."""
        value, share = (
            self.estimates.value,
            methods.unseen_share(self.source.worth(self._units_behind(rarest=True)), self.plan),
        )
        classes = self._totals[0][0].size
        if len(self.metric.outcomes) and len(self._totals) == 2 and classes > value.shape[1]:
            return self._at_end_of_mean(share)
        if not (self.metric.outcomes and classes == value.shape[1]):
            return methods.from_the_end(self.estimates, share)
        # The second tally holds the rows that the value is a share of.
        behind = np.where(self._totals[1] > 0, self._totals[1], self._totals[-1]).reshape(
            value.shape
        )
        shifts = self._with_each(behind * share / (1 - share)) - value
        return np.asarray(value + shifts.max(axis=0) + shifts.min(axis=0))

    def _at_end_of_mean(self, share: Array) -> Array:
        """Of the classes' shares. What chance hid may be spread over all classes, or lie in one."""
        value, whole = self.estimates.value, self._totals[1]
        units = self._units_behind(rarest=True) * np.count_nonzero(whole, axis=1)[:, None]
        units = self.source.worth(np.minimum(units, self.units[:, None]))
        spread = methods.unseen_share(units, self.plan)
        ends = [
            methods.from_the_end(self.estimates, spread),
            *self._with_each(whole * share / (1 - share)),
        ]
        return np.asarray(np.where(value > 0, np.fmin.reduce(ends), np.fmax.reduce(ends)))

    def draws(self, counts: Array, shared: dict[object, Array]) -> Array:
        """Draws × groups × values. `shared` keeps this block's totals for other metrics."""
        totals = []
        for tally in self.metric.tallies:
            if (self.source, tally) not in shared:
                drawn = self.source.drawn(tally, counts)
                shared[self.source, tally] = drawn.reshape(-1, *drawn.shape[2:])
            totals.append(shared[self.source, tally])
        return self._finish(totals).reshape(len(counts), *self.estimates.value.shape)
