"""Harrell's and Uno's concordance, and the counts of pairs behind them."""

from typing import Any

import attrs
import numpy as np

from heldout.plugin import Array, Ranking, Target
from heldout_survival.censoring import UNWEIGHABLE, Censoring
from heldout_survival.draws import Batched
from heldout_survival.pairs import Pairs
from heldout_survival.timeline import timeline_of_pairs

COUNTS = ("comparable", "concordant", "discordant", "tied_risk", "tied_time")
_PAIR_MATRIX_UNITS = 1000
_ROUNDING = 1e-13
NO_PAIR = "there is no comparable pair: no row outlasts an event"


def settled(share: Any) -> Any:
    """Exactly 0 or 1, where only rounding keeps it from that."""
    return share if _ROUNDING < share < 1 - _ROUNDING else abs(share.round())


class _Concordance(Batched):
    """The share of comparable pairs whose event has the higher risk. Tied risks count half."""

    classical = "infinitesimal_jackknife"

    def __init__(self, target: Target, own: Array) -> None:
        """`own` is each row's weight as the event of a pair, in the order of `Pairs`."""
        super().__init__(target)
        self._pairs, self._own = target.cached(Pairs), own
        self._total = (own * self._pairs.later.every).sum()
        self.value = settled((own * self._pairs.later.won).sum() / self._total)
        if self._total == 0:
            self.reason = NO_PAIR

    def _won_and_every(self, counts: Array) -> Array:
        """What each row's event adds above and below the line, given its partners' counts."""
        weight = counts if self._pairs.weight is None else counts * self._pairs.weight
        later = self._pairs.ladder.partners(weight)
        return np.asarray(np.array([later.won, later.every]) * self._own)

    def _as_event(self) -> Array:
        later = self._pairs.later
        return np.asarray(self._own * (later.won - self.value * later.every) / self._total)

    def influence(self) -> Array:
        pairs, influence = self._pairs, np.zeros(self.target.rows)
        if not 0 < self.value < 1:  # no weight can move a perfect score
            return np.asarray(influence * self.value)
        earlier = pairs.earlier(self._own)
        as_partner = (earlier.won - self.value * earlier.every) / self._total
        if pairs.weight is not None:
            as_partner *= pairs.weight
        influence[pairs.rows] = self._as_event() + as_partner
        return influence


class Harrell(_Concordance):
    def __init__(self, target: Target) -> None:
        super().__init__(target, target.cached(Pairs).event_weight)
        self._by_unit: Array | None = None

    def under(self, counts: Array) -> Any:
        counts = counts.take(self._pairs.rows, axis=-1)
        return np.divide(*(self._won_and_every(counts) * counts).sum(axis=-1))

    def expect_draws(self, draws: int) -> None:
        """With fewer units than draws, sweep once per unit; a draw is then a quadratic form."""
        unit, units = self.target.unit, self.target.units
        if unit is None or self.reason or units > min(draws, _PAIR_MATRIX_UNITS):
            return
        owner = unit[self._pairs.rows]
        blocks = (
            self._won_and_every((block[:, None] == owner).astype(np.int32))
            for block in self.blocks(np.arange(units))
        )
        summed = [np.apply_along_axis(lambda x: np.bincount(owner, x), -1, part) for part in blocks]
        self._by_unit = np.concatenate(summed, axis=1)

    def draws(self, counts: Array) -> Array:
        if self._by_unit is None:
            return super().draws(counts)
        return np.asarray(np.divide(*((counts @ self._by_unit) * counts).sum(axis=-1)))


class Uno(_Concordance):
    """Counts events before tau, each weighted by the inverse square of the censoring curve."""

    def __init__(self, target: Target) -> None:
        pairs, self._censoring = target.cached(Pairs), target.cached(Censoring)
        emphasis = np.where(target["time"] < target["tau"], self._censoring.cases**2, 0)
        counted = (pairs.event_weight > 0) & (pairs.later.every > 0)
        super().__init__(target, np.where(counted, pairs.event_weight * emphasis[pairs.rows], 0))
        if np.isinf(self._total):
            self.reason = f"{UNWEIGHABLE} at an event; set tau to an earlier time"
        elif self.reason and np.isfinite(target["tau"]):
            self.reason += " before tau"

    def under(self, counts: Array) -> Any:
        rows = self._pairs.rows
        emphasis = (counts * self._censoring.growth(counts)[0] ** 2).take(rows, axis=-1)
        counts = counts.take(rows, axis=-1)
        added = self._won_and_every(counts)
        counted = (counts > 0) & (added[1] > 0)
        return np.divide(*(added * np.where(counted, emphasis, 0)).sum(axis=-1))

    def influence(self) -> Array:
        by_case = np.zeros(self.target.rows)
        if 0 < self.value < 1:
            by_case[self._pairs.rows] = 2 * self._as_event()
        return super().influence() + self._censoring.influence(by_case)


def _count_pairs(target: Target) -> Array:
    pairs, line = target.cached(Pairs), target.cached(timeline_of_pairs)
    lower, tied, every = ((pairs.event_weight * side).sum() for side in pairs.later)
    moment = np.append(0, np.diff(line.time) > 0).cumsum()
    weight = 1 if line.weight is None else line.weight
    events, censored = (np.bincount(moment, side * weight) for side in (line.event, ~line.event))
    return np.maximum([every, lower, every - lower - tied, tied, (events * censored).sum()], 0)


def _pair_counts(target: Target) -> Array:
    """Summed over folds, since concordance compares no rows of different folds."""
    if (fold := target.fold) is None or fold.min() == fold.max():
        return _count_pairs(target)
    folds = (target.take(np.flatnonzero(fold == part)) for part in np.unique(fold))
    return np.asarray(np.sum([_count_pairs(part) for part in folds], axis=0))


class PairCount(Ranking):
    def __init__(self, kind: str, target: Target) -> None:
        super().__init__(target)
        self._kind = COUNTS.index(kind)
        self.value = target.cached(_pair_counts)[self._kind]

    def under(self, counts: Array) -> Any:
        weight = counts * (1.0 if self.target.weight is None else self.target.weight)
        return _pair_counts(attrs.evolve(self.target, weight=weight))[self._kind]
