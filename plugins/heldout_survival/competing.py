"""Concordance with competing events, weighted for censoring (Wolbers and others, 2014)."""

from typing import Any

import numpy as np

from heldout.plugin import Array, Ranking, Target, renumber
from heldout_survival.censoring import UNWEIGHABLE, Censoring
from heldout_survival.concordance import NO_PAIR, Uno, settled
from heldout_survival.pairs import Pairs
from heldout_survival.timeline import timeline


def weighted_concordance(target: Target) -> Ranking:
    return Wolbers(target) if "competing" in target else Uno(target)


class Wolbers(Ranking):
    """An event before tau is held against two kinds of partner.

    One lasted longer, and the pair weighs 1 / G² at the event. The other had a competing event by
    then, and the pair weighs 1 / G at each of the two.
    """

    classical = "infinitesimal_jackknife"

    def __init__(self, target: Target) -> None:
        super().__init__(target)
        self._censoring, line = target.cached(Censoring), timeline(target)
        level = np.empty(target.rows, np.intp)
        level[line.rows] = line.event_times_outlived()
        backwards = renumber(2 * (level.max() - level) + target["competing"])[0]
        self._kinds = Pairs(target, level << 1), Pairs(target, backwards << 1)
        self._counted = target["event"] & (target["time"] < target["tau"])
        # A competing event after the last counted one is a partner only by lasting longer.
        last = target["time"][self._counted].max(initial=-1)
        self._competing = target["competing"] & (target["time"] <= last)
        needed = self._counted | self._competing
        self._inverse = np.where(needed, self._censoring.cases, 0)
        self.value = np.nan
        if np.isinf(self._inverse).any():
            self.reason = f"{UNWEIGHABLE} at an event; set tau to an earlier time"
            return
        won, self._total = self._sums(np.ones(target.rows))
        if self._total > 0:
            self.value = settled(won / self._total)
        else:
            self.reason = NO_PAIR + " before tau" * bool(np.isfinite(target["tau"]))

    def _weights(self, counts: Array) -> list[tuple[Array, Array]]:
        """For each kind of pair: each row's weight as the event, and as the partner."""
        growth = np.where(counts > 0, self._censoring.growth(counts)[0], 0)
        inverse = self._inverse * np.where(self._inverse > 0, growth, 0)
        weight = counts * self.target.weights
        own = weight * inverse * self._counted
        return [(own * inverse, weight), (own, weight * inverse * self._competing)]

    def _sums(self, counts: Array) -> Array:
        sums = np.zeros(2)
        for pairs, (own, partner) in zip(self._kinds, self._weights(counts), strict=True):
            partners = pairs.ladder.partners(partner[pairs.rows])
            sums += np.array([partners.won, partners.every]) @ own[pairs.rows]
        return sums

    def under(self, counts: Array) -> Any:
        return np.divide(*self._sums(counts))

    def influence(self) -> Array:
        rows = self.target.rows
        if not 0 < self.value < 1:  # no weight can move a perfect score
            return np.asarray(np.zeros(rows) * self.value)
        as_event, as_partner = np.empty((2, 2, rows))
        each = zip(self._kinds, self._weights(np.ones(rows)), strict=True)
        for kind, (pairs, weights) in enumerate(each):
            own, partner = (weight[pairs.rows] for weight in weights)
            later, earlier = pairs.ladder.partners(partner), pairs.earlier(own)
            as_event[kind, pairs.rows] = own * (later.won - self.value * later.every)
            as_partner[kind, pairs.rows] = partner * (earlier.won - self.value * earlier.every)
        through_curve = self._censoring.influence(2 * as_event[0] + as_event[1] + as_partner[1])
        return np.asarray(((as_event + as_partner).sum(axis=0) + through_curve) / self._total)
