"""Tally metrics in parts.

With units, each unit's totals are kept, and the engine works on them as it does in memory. With
independent rows there are too many units for that, so each group keeps the sums of products that
the influence form needs; only a group small enough for the exact jackknife keeps its rows.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from functools import cache, partial
from itertools import combinations_with_replacement

import attrs
import numpy as np
import pandas as pd
from scipy import sparse

from heldout.kernel.metric import Metric
from heldout.kernel.tally import Binned, Tally
from heldout.kernel.target import Target
from heldout.measure import variance
from heldout.measure.cells import Ledger, Matrix
from heldout.measure.grouping import Grouping
from heldout.partitions.book import Added, Book
from heldout.support.arrays import Array
from heldout.tables.labels import Labels, renumber

POOLED = -1


def tallies_of(metrics: Sequence[Metric]) -> list[Tally]:
    """A tally is known by its place in this list, which is the same on every worker."""
    return list(dict.fromkeys(tally for metric in metrics for tally in metric.tallies))


def sums_needed(
    target: Target, metrics: Sequence[Metric], *, moments: bool
) -> dict[Hashable, Callable[[], Added]]:
    tallies = tallies_of(metrics)

    @cache
    def weighted(number: int) -> Added:
        added = target.cached(tallies[number])
        return added if target.weight is None else _product(added, target.weight)

    def moment(one: int, other: int) -> Added:
        return _product(weighted(one), weighted(other))

    def mapped(number: int, function: Callable[[Array], Array]) -> Added:
        added = weighted(number)
        if not isinstance(added, Binned):
            return function(np.asarray(added))
        return added if added.values is None else attrs.evolve(added, values=function(added.values))

    needed: dict[Hashable, Callable[[], Added]] = {
        number: partial(weighted, number) for number in range(len(tallies))
    }
    for metric in metrics if moments else ():
        numbers = sorted(map(tallies.index, metric.tallies))
        for number in numbers:
            needed["occupied", number] = partial(mapped, number, lambda values: values != 0)
        if metric.classical is None or target.weight is not None:
            for pair in combinations_with_replacement(numbers, 2):
                needed["moment", *pair] = partial(moment, *pair)
        elif metric.classical == "t":
            first = tallies.index(metric.tallies[0])
            needed["squares", first] = partial(mapped, first, lambda values: 1.0 * values * values)
    return needed


def _product(one: Added, other: Added) -> Added:
    """Each row's outer product, flattened."""
    if isinstance(one, Binned) and isinstance(other, Binned):
        values = other.values if one.values is None else one.values
        if one.values is not None and other.values is not None:
            values = 1.0 * one.values * other.values
        return Binned(one.index * other.size + other.index, one.size * other.size, values)
    for binned, plain in ((one, other), (other, one)):
        if isinstance(binned, Binned) and not isinstance(plain, Binned) and plain.ndim == 1:
            values = plain if binned.values is None else 1.0 * binned.values * plain
            return attrs.evolve(binned, values=values)
    left, right = (_spread_out(side) for side in (one, other))
    product = np.einsum("na,nb->nab", left.reshape(len(left), -1), right.reshape(len(right), -1))
    return np.reshape(product, (len(left), -1) if max(left.ndim, right.ndim) > 1 else -1)


def _spread_out(added: Added) -> Array:
    if not isinstance(added, Binned):
        return np.asarray(added, float)
    dense = np.zeros((len(added.index), added.size))
    dense[np.arange(len(dense)), added.index] = 1 if added.values is None else added.values
    return dense


def open_book(
    groups: Labels, units: Labels | None, added: dict[Hashable, Callable[[], Added]], *, exact: bool
) -> Book:
    """With `exact`, the independent rows of small groups stay apart."""
    if units is not None:
        return Book.of(groups, units.codes, lambda codes: _names(units, codes), added)
    small = np.append(np.bincount(groups.codes + 1)[1:] <= variance.EXACT_UNITS, False) & exact
    serial = np.zeros(len(groups.codes), np.intp)
    if small.any():
        serial = np.where(small[groups.codes], np.arange(1, len(serial) + 1), 0)
    return Book.of(groups, serial, lambda codes: codes + POOLED, added)


def _names(labels: Labels, codes: Array) -> Array:
    return np.asarray(labels.values.take(codes).to_numpy(zero_copy_only=False))


def merge_books(one: Book, other: Book) -> Book:
    both = one + other
    if both.members.dtype == object:
        return both.merged()
    group = pd.factorize(both.groups)[0]
    small = (np.bincount(group, both.rows) <= variance.EXACT_UNITS)[group] & (
        both.members != POOLED
    )
    return both.merged(members=np.where(small, np.arange(len(group)), POOLED))


def grouping_of(book: Book, *, independent: bool) -> Grouping:
    """For a merged book whose groups and units are codes."""
    group, present = renumber(book.groups)
    rows, cells = np.bincount(group, book.rows).astype(int), np.bincount(group)
    unit = None if independent else book.members
    return Grouping(present, rows, rows if independent else cells, None, None, unit, cells)


class BookLedger(Ledger):
    """Answers the engine from a merged book."""

    def __init__(
        self, target: Target, grouping: Grouping, book: Book, metrics: Sequence[Metric]
    ) -> None:
        super().__init__(target, grouping)
        self._book = book
        self._number = {tally: number for number, tally in enumerate(tallies_of(metrics))}
        self._pooled = grouping.cell_unit is None

    def _summed(self, *key: Hashable) -> Array:
        return self._once(key, lambda: self.add_cells(self._book.get(key)))

    def cells(self, tally: Tally) -> Matrix:
        return self._book.get(self._number[tally])

    def squares(self, tally: Tally) -> Array:
        return (
            self._summed("squares", self._number[tally]) if self._pooled else super().squares(tally)
        )

    def occupied(self, tally: Tally) -> Array:
        if not self._pooled:
            return super().occupied(tally)
        return self._summed("occupied", self._number[tally])

    def moment(self, group: int, first: Tally, second: Tally) -> Array:
        if not self._pooled:
            return super().moment(group, first, second)
        one, other = self._number[first], self._number[second]
        if one > other:
            return self.moment(group, second, first).T
        start, stop = self.grouping.starts[group : group + 2]
        own = self._book.get(("moment", one, other))[start:stop]
        flat = (own.toarray() if sparse.issparse(own) else own).sum(axis=0)
        return np.reshape(flat, (self.totals(first)[0].size, -1))
