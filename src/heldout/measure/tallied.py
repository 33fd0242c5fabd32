"""Estimate a tally metric for every group at once."""

from collections.abc import Sequence

import numpy as np

from heldout.kernel.metric import Classical
from heldout.measure.cells import Ledger
from heldout.measure.estimates import Estimates, Plan
from heldout.measure.intervals import clipped, clopper_pearson, critical_value, two_sided_p
from heldout.measure.variance import standard_errors
from heldout.measure.verdicts import from_error
from heldout.support.arrays import Array


class Tallied:
    def __init__(self, found: Estimates, ledger: Ledger) -> None:
        self.found, self.ledger, self.metric = found, ledger, found.metric
        self.given = {name: ledger.target[name] for name in self.metric.given}
        self.totals = [ledger.totals(tally) for tally in self.metric.tallies]
        found.value[:] = self.finish(self.totals)
        for group in np.nonzero(np.isnan(found.value).any(axis=1))[0]:
            reason = self.metric.undefined
            if callable(reason):
                reason = reason(ledger.target, *(total[group] for total in self.totals))
            found.reason[group, np.isnan(found.value[group])] = reason

    def finish(self, totals: Sequence[Array]) -> Array:
        assert self.metric.finish is not None
        values = np.asarray(self.metric.finish(*totals, **self.given), float)
        if values.size != len(totals[0]) * len(self.found.keys):
            raise ValueError("a metric must give one value, or one for each label that per names")
        values = values.reshape(len(totals[0]), len(self.found.keys))
        return np.where(np.isfinite(values), values, np.nan)

    def add_intervals(self, plan: Plan) -> None:
        grouping, found = self.ledger.grouping, self.found
        classical = grouping.rows == grouping.units
        if self.metric.classical is None or self.ledger.weighted:
            classical = np.zeros(len(grouping), bool)
        if classical.any():
            self._add_classical(classical[:, None], plan)
            if classical.all():
                return
        wanted = ~classical & (grouping.units > 1) & ~np.isnan(found.value).all(axis=1)
        if wanted.any():
            se = standard_errors(self.ledger, self.metric.tallies, self.finish, found.value, wanted)
            from_error(found, wanted[:, None], se, self._units_behind() - 1, "jackknife", plan)

    def _add_classical(self, where: Array, plan: Plan) -> None:
        rule, groups = self.metric.classical, len(where)
        if isinstance(rule, Classical):
            ends = rule.bounds(plan.level, *self.totals, **self.given)
            self.found.set_interval(
                where, rule.method, *(np.reshape(x, (groups, -1)) for x in ends)
            )
            return
        total, rows = (total.reshape(groups, -1) for total in self.totals)
        mean = total / rows
        if rule == "binomial":
            low, high = clopper_pearson(total, rows, plan.level)
            se = np.sqrt(mean * (1 - mean) / rows)
            self.found.set_interval(where, "clopper_pearson", low, high, se)
            return
        squares = self.ledger.squares(self.metric.tallies[0]).reshape(groups, -1)
        scatter = squares - total * mean
        se = np.sqrt(np.where(scatter > 1e-13 * squares, scatter, 0) / (rows * (rows - 1)))
        margin = critical_value(plan.level, rows - 1) * se
        if (then := self.metric.then) is None:
            low, high = clipped(mean, margin, self.metric.range)
        else:
            floor, ceiling = self.metric.range
            low, high = np.fmax(then(mean - margin), floor), np.fmin(then(mean + margin), ceiling)
            se = (then(mean + se / 1e3) - then(mean - se / 1e3)) * 500
        self.found.set_interval(where, "paired_t" if plan.differences else "t", low, high, se)
        if plan.differences:
            np.copyto(self.found.p_value, two_sided_p(mean / se, rows - 1), where=where)

    def _units_behind(self, *, rarest: bool = False) -> Array:
        """How many units bear on each value: for sensitivity, only those with a positive row."""
        behind = np.zeros(self.found.value.shape)
        for tally, total in zip(self.metric.tallies, self.totals, strict=True):
            if total.ndim == 1 or (self.metric.per and total.shape == behind.shape):
                units = self.ledger.occupied(tally).reshape(len(total), -1)
            elif rarest:
                slots = self.ledger.occupied(tally)
                units = np.where(slots > 0, slots, slots.max(axis=1)[:, None]).min(axis=1)[:, None]
            else:
                units = self.ledger.grouping.units[:, None]
            behind = np.maximum(behind, units)
        return behind

    def rarest(self) -> Array:
        return self._units_behind(rarest=True)

    def draws(self, counts: Array, shared: dict[object, Array]) -> Array:
        """Draws × groups × values. `shared` keeps this block's totals for other metrics."""
        totals = []
        for tally in self.metric.tallies:
            if (self.ledger, tally) not in shared:
                drawn = self.ledger.drawn(tally, counts)
                shared[self.ledger, tally] = drawn.reshape(-1, *drawn.shape[2:])
            totals.append(shared[self.ledger, tally])
        return self.finish(totals).reshape(len(counts), *self.found.value.shape)
