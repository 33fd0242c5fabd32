"""Risks within 1e-8 of each other are tied, as in scikit-survival.

Sorted risks form a chain while each is that near to the next. The AUC ties a whole chain.
Concordance judges each pair, so the ends of a wide chain are not tied.
"""

from functools import cached_property

import numpy as np

from heldout.plugin import Array, Contest
from heldout_survival.counting import greater_before

TOLERANCE = 1e-8


def chains(links: Array) -> tuple[Array, Array]:
    """The first and last position of each chain, given the positions that link to the next."""
    first = links[np.diff(links, prepend=-2) > 1]
    return first, links[np.diff(links, append=links[-1:] + 2) > 1] + 1


def contest(score: Array, cases: Array, controls: Array) -> Contest:
    """Rows that are on neither side still link a chain."""
    contest, ordered = Contest(score, cases, controls), np.sort(score)
    distinct = ordered[np.append(True, ordered[1:] != ordered[:-1])]
    if not len(links := np.flatnonzero(np.diff(distinct) <= TOLERANCE)):
        return contest
    low, high = (distinct[end] for end in chains(links))
    start = contest.positive_scores.searchsorted(low, "left")
    sizes = contest.positive_scores.searchsorted(high, "right") - start
    chained, negatives = _ranges(start, sizes), score[contest.rows[1]]
    contest.reached = contest.reached.copy()
    contest.beaten[chained] = negatives.searchsorted(low, "left").repeat(sizes)
    contest.reached[chained] = negatives.searchsorted(high, "right").repeat(sizes)
    return contest


def exact_runs(ordered: Array) -> tuple[Array, Array]:
    """Whether each sorted risk is in one run of mutual ties with the next, and the positions of
    the wide chains, which have no such runs."""
    near = np.diff(ordered) <= TOLERANCE
    first, last = chains(np.flatnonzero(near))
    is_wide = ordered[last] - ordered[first] > TOLERANCE
    wide = _ranges(first[is_wide], (last - first + 1)[is_wide])
    near[wide[wide < len(near)]] = False
    return near, wide


class Windows:
    """The rows of wide chains, each tied with a window of its neighbours."""

    def __init__(self, at: Array, risk: Array, level: Array) -> None:
        """`at` are their positions among all rows, by rising risk."""
        self.at, self._risk, self._level = at, risk, level

    def mirrored(self, rows: int) -> "Windows":
        return Windows(rows - 1 - self.at[::-1], -self._risk[::-1], -self._level[::-1])

    @cached_property
    def _probes(self) -> tuple[Array, Array]:
        """The rows with weightless copies among them: at each one's window's start and stop.

        Gives the levels in that order, and the places of the starts, the stops and the rows.
        """
        own, stop = np.arange(len(self.at)), _window_stops(self._risk)
        order = np.concatenate([stop.searchsorted(own, "right"), stop, own]).argsort(kind="stable")
        levels = np.tile(np.unique(self._level, return_inverse=True)[1], 3)
        return levels[order], order.argsort().reshape(3, -1)

    def tied(self, weight: Array | None) -> tuple[Array, Array]:
        """Per row, the weight at a higher level in its window: before the row, and in all."""
        levels, (start, stop, own) = self._probes
        weight = np.ones(len(own)) if weight is None else weight[..., self.at]
        spread = np.zeros((*weight.shape[:-1], len(levels)), weight.dtype)
        spread[..., own] = weight
        before = greater_before(levels, spread)
        return before[..., own] - before[..., start], before[..., stop] - before[..., start]


def _window_stops(risk: Array) -> Array:
    """Bisects on the differences, since risk + TOLERANCE rounds otherwise at the very edge."""
    last = np.arange(len(risk))
    for bit in reversed(range(len(risk).bit_length())):
        further = np.minimum(last + (1 << bit), len(risk) - 1)
        last = np.where(risk[further] - risk <= TOLERANCE, further, last)
    return last + 1


def _ranges(start: Array, sizes: Array) -> Array:
    return np.asarray(np.arange(sizes.sum()) + (start - sizes.cumsum() + sizes).repeat(sizes))
