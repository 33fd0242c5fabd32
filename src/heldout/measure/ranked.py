"""Estimate ranking metrics, one group at a time, so that they share each sort."""

from collections.abc import Sequence

import numpy as np

from heldout.kernel.ranking import Ranking
from heldout.kernel.target import Target
from heldout.measure.combination import FoldMean, Part, rank
from heldout.measure.estimates import Estimates, Plan
from heldout.measure.grouping import Grouping
from heldout.measure.intervals import methods
from heldout.measure.intervals.influence import Deviations
from heldout.measure.intervals.spread import Spread
from heldout.measure.quantiles import Quantiles
from heldout.measure.totals import UnitTotals
from heldout.support.arrays import Array
from heldout.support.progress import track


class Ranked:
    """Gathers each group's value and spread, and then makes all the intervals at once."""

    def __init__(self, estimates: Estimates, source: UnitTotals, plan: Plan) -> None:
        self.estimates, self.units, self.plan = estimates, source.grouping.units, plan
        self._source, self._rarest = source, np.full(estimates.value.shape, np.inf)
        self.to_draw: dict[int, Part] = {}
        self._spreads: dict[int, Spread] = {}

    def add_value(self, group: int, ranking: Ranking) -> bool:
        """Gives whether the group should have an interval."""
        estimates, metric = self.estimates, self.estimates.metric
        if (size := np.size(ranking.value)) != len(estimates.keys):
            raise ValueError(f"it gave {size:,} values, not {len(estimates.keys):,}")
        value = np.asarray(ranking.value, float).reshape(size)
        defined = np.isfinite(value)
        estimates.value[group, defined] = value[defined]
        if not defined.all():
            reason = ranking.reason or metric.undefined
            estimates.reason[group, ~defined] = (
                reason(ranking.target) if callable(reason) else reason
            )
        wanted = metric.interval and self.plan.interval != "none"
        return bool(wanted and defined.any() and self.units[group] > 1)

    def add_spread(self, group: int, ranking: Ranking | None, spread: Spread) -> None:
        if isinstance(ranking, Quantiles) and list(ranking.terms.values()) == [1]:
            units = (
                self._source.effective_units[group, 0] if self.plan.interval == "auto" else np.inf
            )
            methods.add_woodruff(self.estimates, group, ranking, spread, self.plan, units)
        else:
            self._spreads[group], self._rarest[group] = spread, spread.rarest * spread.apart

    def add_intervals(self) -> None:
        self.estimates.round_to_ends()
        if not self._spreads:
            return
        if len(self.units) == 1:
            every, where = self._spreads[0], np.array(True)
        else:
            shape = self.estimates.value.shape
            every = Spread(np.empty(shape, object), *np.ones((len(Spread._fields) - 1, *shape)))
            for group, spread in self._spreads.items():
                for gathered, field in zip(every, spread, strict=True):
                    gathered[group] = field
            where = every.method.astype(bool)
        methods.add_bounds(self.estimates, where, every, self.plan, self._source.effective_units)

    def settle(self) -> None:
        at_end = self._at_end if self.plan.interval == "auto" else None
        methods.settle(self.estimates, self.units, self.plan, at_end)

    def _at_end(self) -> Array:
        """Each unit of the rarer side can be paired with another, and all those pairs were won."""
        pairs = np.where((self._rarest > 1) & (self._rarest < np.inf), self._rarest, np.nan)
        return methods.from_the_end(
            self.estimates, methods.unseen_share(self._source.worth(pairs), self.plan)
        )

    def draws(self, counts: Array, shared: object = None) -> Array:
        """Draws × groups × values."""
        drawn = np.full((len(counts), *self.estimates.value.shape), np.nan)
        for group, part in self.to_draw.items():
            of_group = counts if part.units is None else counts[:, part.units]
            drawn[:, group] = part.ranking.draws(of_group).reshape(len(counts), -1)
        return drawn


def rank_groups(target: Target, grouping: Grouping, jobs: Sequence[Ranked]) -> None:
    for group in track(range(len(grouping)), "Ranking", len(grouping)) if jobs else ():
        subset, rows, units = grouping.subset(target, group)
        deviations = Deviations(lasting=jobs[0].plan.differences)
        for job in (job for job in jobs if not job.estimates.failure):
            estimates, plan = job.estimates, job.plan
            with estimates.guarded():
                try:
                    ranking = rank(estimates.metric, subset, lenient=rows is not None)
                except ValueError as error:
                    if rows is None or not estimates.metric.function:
                        raise
                    # scikit-learn's way of saying that a slice has too few rows or classes
                    estimates.reason[group] = f"its function refuses these rows: {error}"
                    continue
                if isinstance(ranking, FoldMean) and rows is None:
                    estimates.by_fold = np.array([np.ravel(x.ranking.value) for x in ranking.parts])
                if not job.add_value(group, ranking):
                    continue
                # No unit can be left out of a histogram, and a table in parts must get the same.
                exact = estimates.metric.in_parts is None
                if plan.by_formula and (spread := deviations.spread(ranking, plan, exact=exact)):
                    job.add_spread(group, ranking, spread)
                else:
                    ranking.expect_draws(plan.draws)
                    job.to_draw[group] = Part(ranking, rows, units)
        if subset is not target:
            subset.forget()  # what it caches points back at it, and would wait for the collector
    for job in jobs:
        if not job.estimates.failure:
            job.add_intervals()
