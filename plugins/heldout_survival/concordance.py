"""Harrell's and Uno's concordance, and the counts of pairs behind them."""

from typing import Any

import numpy as np

from heldout.plugin import Array, Ranking, Target
from heldout_survival.censoring import UNWEIGHABLE, case_weights
from heldout_survival.pairs import Pairs
from heldout_survival.timeline import timeline

COUNTS = ("comparable", "concordant", "discordant", "tied_risk", "tied_time")
_BLOCK_VALUES = 1 << 16
_PAIR_MATRIX_UNITS = 1000
_ROUNDING = 1e-13


class Concordance(Ranking):
    """The share of comparable pairs whose event has the higher risk. Tied risks count half.

    A pair weighs as its two rows do, times the `emphasis` of its event.
    """

    def __init__(self, target: Target, emphasis: Array | None = None) -> None:
        super().__init__(target)
        self._pairs = pairs = target.cached(Pairs)
        self._own = pairs.event if pairs.weight is None else pairs.event * pairs.weight
        if emphasis is not None:
            counted = (pairs.event > 0) & (pairs.later.every > 0)
            self._own = np.where(counted, self._own * emphasis[pairs.rows], 0)
        self._by_unit: Array | None = None
        if target.unit is None:
            self.method = "infinitesimal_jackknife"
        self._total = (self._own * pairs.later.every).sum()
        self.value = np.nan
        if np.isinf(self._total):
            self.reason = f"{UNWEIGHABLE} at an event; set tau to an earlier time"
        elif self._total == 0:
            limit = "" if emphasis is None or np.isinf(target["tau"]) else " before tau"
            self.reason = f"there is no comparable pair: no row outlasts an event{limit}"
        else:
            share = (self._own * pairs.later.won).sum() / self._total
            self.value = share if _ROUNDING < share < 1 - _ROUNDING else float(round(share))

    def _won_and_every(self, counts: Array) -> Array:
        """What each row's event adds above and below the line, given its partners' counts."""
        weight = counts if self._pairs.weight is None else counts * self._pairs.weight
        later = self._pairs.ladder.partners(weight)
        return np.asarray(np.array([later.won, later.every]) * self._own)

    def under(self, counts: Array) -> Any:
        counts = counts.take(self._pairs.rows, axis=-1)
        won, every = (self._won_and_every(counts) * counts).sum(axis=-1)
        return won / np.where(every > 0, every, np.nan)

    def influence(self) -> Array:
        pairs, influence = self._pairs, np.zeros(self.target.rows)
        if not 0 < self.value < 1:  # no weight can move a perfect score
            return influence + 0 * self.value
        later, earlier = pairs.later, pairs.earlier(self._own)
        as_event = self._own * (later.won - self.value * later.every)
        as_partner = earlier.won - self.value * earlier.every
        if pairs.weight is not None:
            as_partner *= pairs.weight
        influence[pairs.rows] = (as_event + as_partner) / self._total
        return influence

    def deviations(self) -> Array | None:
        return self.influence() if self.target.unit is None else super().deviations()

    def _blocks(self, counts: Array) -> list[Array]:
        step = max(_BLOCK_VALUES // self.target.rows, 1)
        return np.split(counts, range(step, len(counts), step))

    def expect_draws(self, draws: int) -> None:
        """With fewer units than draws, sweep once per unit; a draw is then a quadratic form."""
        unit, units = self.target.unit, self.target.units
        if unit is None or self.reason or units > min(draws, _PAIR_MATRIX_UNITS):
            return
        owner = unit[self._pairs.rows]
        blocks = (
            self._won_and_every((block[:, None] == owner).astype(np.int32))
            for block in self._blocks(np.arange(units))
        )
        summed = [np.apply_along_axis(lambda x: np.bincount(owner, x), -1, one) for one in blocks]
        self._by_unit = np.concatenate(summed, axis=1)

    def draws(self, counts: Array) -> Array:
        if self._by_unit is not None:
            won, every = ((counts @ self._by_unit) * counts).sum(axis=-1)
            return np.asarray(won / np.where(every > 0, every, np.nan))
        unit = self.target.unit
        blocks = (block if unit is None else block[:, unit] for block in self._blocks(counts))
        return np.concatenate([self.under(block) for block in blocks])


def uno(target: Target) -> Concordance:
    """Events before tau, each weighted by the inverse square of the censoring curve."""
    early = target["time"] < target["tau"]
    return Concordance(target, np.where(early, target.cached(case_weights) ** 2, 0))


def _count_pairs(target: Target) -> Array:
    pairs, line = target.cached(Pairs), timeline(target)
    own = pairs.event if pairs.weight is None else pairs.event * pairs.weight
    lower, tied, every = ((own * side).sum() for side in pairs.later)
    moment = np.append(0, np.diff(line.time) > 0).cumsum()
    weight = 1 if line.weight is None else line.weight
    events, censored = (np.bincount(moment, side * weight) for side in (line.event, ~line.event))
    return np.maximum([every, lower, every - lower - tied, tied, (events * censored).sum()], 0)


def _pair_counts(target: Target) -> Array:
    """Summed over folds, since concordance compares no rows of different folds."""
    if "fold" not in target or (fold := target["fold"]).min() == fold.max():
        return _count_pairs(target)
    folds = (target.take(np.flatnonzero(fold == one)) for one in np.unique(fold))
    return np.asarray(np.sum([_count_pairs(one) for one in folds], axis=0))


class PairCount(Ranking):
    def __init__(self, kind: str, target: Target) -> None:
        super().__init__(target)
        self.value = target.cached(_pair_counts)[COUNTS.index(kind)]

    def under(self, counts: Array) -> Any:
        raise NotImplementedError("A count describes the table, so it is never drawn.")
