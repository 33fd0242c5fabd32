"""Estimate ranking metrics, one group at a time, so that they share each sort."""

from collections.abc import Sequence

import numpy as np

from heldout.kernel.ranking import Ranking
from heldout.kernel.target import Target
from heldout.measure.combination import FoldMean, Part
from heldout.measure.estimates import Estimates, Plan
from heldout.measure.grouping import Grouping
from heldout.measure.verdicts import from_error
from heldout.support.arrays import Array
from heldout.support.progress import track


class Ranked:
    def __init__(self, found: Estimates, plan: Plan) -> None:
        self.found, self.plan = found, plan
        self.to_draw: dict[int, Part] = {}
        self._se = np.full(found.value.shape, np.nan)
        self._freedom = np.zeros(found.value.shape)
        self._method = np.full((len(found.value), 1), None, object)

    def add(self, group: int, part: Part) -> None:
        found, ranking = self.found, part.ranking
        value = np.asarray(ranking.value, float).reshape(len(found.keys))
        defined = np.isfinite(value)
        found.value[group, defined] = value[defined]
        if not defined.all():
            fallback = found.metric.undefined
            reason = ranking.reason or (
                fallback(ranking.target) if callable(fallback) else fallback
            )
            found.reason[group, ~defined] = reason
        wanted = found.metric.interval and self.plan.interval != "none"
        if not (wanted and defined.any() and ranking.target.units > 1):
            return
        if self.plan.interval == "bootstrap" or (se := ranking.error()) is None:
            ranking.expect_draws(self.plan.draws)
            self.to_draw[group] = part
        elif (own := ranking.bounds(self.plan.level)) is not None:
            found.low[group], found.high[group], found.se[group] = *own, se
            found.method[group] = ranking.method
        else:
            self._se[group], self._freedom[group] = se, ranking.freedom
            self._method[group] = ranking.method

    def add_intervals(self) -> None:
        if (where := self._method.astype(bool)).any():
            from_error(self.found, where, self._se, self._freedom, self._method, self.plan)

    def draws(self, counts: Array, shared: object = None) -> Array:
        """Draws × groups × values."""
        drawn = np.full((len(counts), *self.found.value.shape), np.nan)
        for group, part in self.to_draw.items():
            own = counts if part.units is None else counts[:, part.units]
            drawn[:, group] = part.ranking.draws(own).reshape(len(counts), -1)
        return drawn


def rank_groups(
    target: Target, grouping: Grouping, metrics: Sequence[Ranked], folds: Array | None
) -> None:
    if not metrics:
        return
    by_fold = folds is not None and any(ranked.found.metric.within_folds for ranked in metrics)
    for group in track(range(len(grouping)), "Ranking", len(grouping)):
        subset, rows, units = grouping.subset(target, group)
        pieces = []
        if by_fold and folds is not None:
            inner = Grouping.of(subset, folds if rows is None else folds[rows])
            pieces = [inner.subset(subset, fold) for fold in range(len(inner))]
        for ranked in metrics:
            found, metric = ranked.found, ranked.found.metric
            if found.failure or metric.ranking is None:
                continue
            with found.guarded():
                if metric.within_folds and len(pieces) > 1:
                    parts = [Part(metric.ranking(piece), *place) for piece, *place in pieces]
                    ranking: Ranking = FoldMean(subset, parts)
                    if rows is None:
                        found.by_fold = np.array([np.ravel(p.ranking.value) for p in parts], float)
                else:
                    ranking = metric.ranking(subset)
                ranked.add(group, Part(ranking, rows, units))
    for ranked in metrics:
        ranked.add_intervals()
