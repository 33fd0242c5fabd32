"""Estimate a tally metric for every group at once."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from heldout.kernel.metric import Classical, Metric
from heldout.kernel.tally import Tally
from heldout.measure.estimates import Estimates, Plan
from heldout.measure.intervals import methods
from heldout.measure.intervals.jackknife import Jackknife
from heldout.measure.totals import UnitTotals
from heldout.support.arrays import Array


def sums_needed(metric: Metric, plan: Plan) -> Iterator[tuple[str, Tally]]:
    """All that Tallied may ask of its totals."""
    kinds = ["totals", *(["occupied", "magnitudes"] if plan.interval != "none" else [])]
    yield from ((kind, tally) for tally in metric.tallies for kind in kinds)
    if plan.interval != "none" and metric.classical == "t":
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
        missing = np.isnan(estimates.value)
        for group in dict.fromkeys(missing.nonzero()[0].tolist()):
            reason = metric.undefined
            if callable(reason):
                reason = reason(source.target, *(total[group] for total in self._totals))
            estimates.reason[group, missing[group]] = reason
        self.jackknife: Jackknife | None = None
        if plan.interval == "auto" and metric.interval:
            self._open = ~(self._add_classical() | missing.all(axis=1)) & (self.units > 1)
            if self._open.any():
                formula = metric.tallies, self._finish, estimates.value
                self.jackknife = Jackknife(source, *formula, self._open)

    def add_spread(self, squares: Array) -> None:
        """Given what `jackknife` found, summed over all cells."""
        assert self.jackknife is not None
        spread = methods.Spread("jackknife", self.jackknife.variance(squares), self._units_behind())
        methods.add_bounds(self.estimates, self._open[:, None], spread, self.plan)

    def _add_classical(self) -> Array:
        """Gives a mask of the groups that got their interval."""
        estimates, rule, grouping = self.estimates, self.metric.classical, self.source.grouping
        suited: Array = grouping.rows == grouping.units
        if rule is None or self.source.weighted or not suited.any():
            return np.zeros(len(suited), bool)
        if isinstance(rule, Classical):
            estimates.totals = [*self._totals, *map(self.source.totals, rule.tallies)]
            ends = rule.bounds(self.plan.level, *estimates.totals, **self._given)
            low, high, se, *tested = (np.reshape(x, (len(suited), -1)) for x in ends)
            suited &= ~np.isnan(low).all(axis=1)
            estimates.set_interval(suited[:, None], rule.method, low, high, se)
            for p_value in tested:
                np.copyto(estimates.p_value, p_value, where=suited[:, None])
            return suited
        total, rows = (total.reshape(len(suited), -1) for total in self._totals)
        if rule == "binomial":
            methods.add_binomial(estimates, suited[:, None], total, rows, self.plan)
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
        rarest = partial(self._units_behind, rarest=True)
        methods.settle(self.estimates, self.units, self.plan, rarest)

    def draws(self, counts: Array, shared: dict[object, Array]) -> Array:
        """Draws × groups × values. `shared` keeps this block's totals for other metrics."""
        totals = []
        for tally in self.metric.tallies:
            if (self.source, tally) not in shared:
                drawn = self.source.drawn(tally, counts)
                shared[self.source, tally] = drawn.reshape(-1, *drawn.shape[2:])
            totals.append(shared[self.source, tally])
        return self._finish(totals).reshape(len(counts), *self.estimates.value.shape)
