"""Spread units over folds so that each fold gets an equal share of every class.

A unit is a vector of its shares of each class and of all rows. The sum of the folds' squared
totals is least when the folds are alike, so each unit joins the fold that it least resembles.
"""

from functools import cached_property

import attrs
import numpy as np

from heldout.plugin import Array, Population, renumber

_PLACED_SINGLY = 10_000  # at each end of the order of size; any between are dealt
_CELLS_PER_BLOCK = 200_000
_TRADED = 200
_TRADES = 40


@attrs.frozen(eq=False)
class Census:
    """How many rows of each class each unit has. Only pairs that occur are held."""

    unit: Array
    stratum: Array
    count: Array
    sizes: Array
    totals: Array

    @cached_property
    def rows(self) -> int:
        return int(self.sizes.sum())

    @classmethod
    def of(cls, population: Population, *, stratified: bool) -> "Census":
        units, strata = population.units, population.strata if stratified else None
        sizes = np.bincount(units.codes)
        if not strata:
            return cls(np.arange(len(sizes)), sizes * 0, sizes, sizes, sizes.sum(keepdims=True))
        width = len(strata) + 1  # rows without a class are spread too
        codes, pairs = renumber(units.codes * width + strata.codes + 1)
        stratum, count = renumber(pairs % width)[0], np.bincount(codes)
        return cls(pairs // width, stratum, count, sizes, np.bincount(stratum, count))

    @classmethod
    def of_labels(cls, population: Population, present: Array) -> "Census":
        """From a mask of rows × labels. Having no label counts as one more."""
        codes, present = population.units.codes, np.column_stack([present, ~present.any(axis=1)])
        rows, labels = present.nonzero()
        entries, pairs = renumber(codes[rows] * present.shape[1] + labels)
        unit, label = np.divmod(pairs, present.shape[1])
        stratum, count = renumber(label)[0], np.bincount(entries)
        return cls(unit, stratum, count, np.bincount(codes), np.bincount(stratum, count))

    def shares(self, units: Array) -> Array:
        """Per unit: its share of each class, then of all rows."""
        starts, stops = np.searchsorted(self.unit, [units, units + 1])
        owner = np.arange(len(units)).repeat(stops - starts)
        pairs = np.arange(len(owner)) + (stops - np.cumsum(stops - starts))[owner]
        shares = np.zeros((len(units), len(self.totals) + 1))
        shares[owner, self.stratum[pairs]] = self.count[pairs] / self.totals[self.stratum[pairs]]
        shares[:, -1] = self.sizes[units] / self.rows
        return shares

    def loads(self, fold: Array, folds: int) -> Array:
        """Per fold: its share of each class, then of all rows. The fold -1 is none."""
        width = len(self.totals)
        cells = (fold[self.unit] + 1) * width + self.stratum
        counts = np.bincount(cells, self.count, (folds + 1) * width).reshape(-1, width)[1:]
        rows = np.bincount(fold + 1, self.sizes, folds + 1)[1:]
        return np.column_stack([counts / self.totals, rows / self.rows])

    def main_stratum(self) -> Array:
        """Per unit, the class of which it holds the largest share."""
        if len(self.unit) == len(self.sizes):
            return self.stratum
        order = np.lexsort((self.count / self.totals[self.stratum], self.unit))
        return np.asarray(self.stratum[order][np.bincount(self.unit).cumsum() - 1])


def balance(census: Census, folds: int, generator: np.random.Generator) -> Array:
    """Each unit's fold."""
    units = len(census.sizes)
    fold = np.full(units, -1)
    if len(census.unit) == units and np.ptp(census.sizes) == 0:
        _deal(census, generator.permutation(units), fold, folds)
        return np.asarray(generator.permutation(folds)[fold])
    bulk = np.bincount(census.unit, (census.count / census.totals[census.stratum]) ** 2)
    # The largest go first, while there is room. Noise in that order makes the seed matter.
    order = np.argsort(-bulk * generator.lognormal(0, 0.5, units))
    if units > 2 * _PLACED_SINGLY:
        _deal(census, order[_PLACED_SINGLY:-_PLACED_SINGLY], fold, folds)
        order = np.concatenate([order[:_PLACED_SINGLY], order[-_PLACED_SINGLY:]])
    loads = census.loads(fold, folds)
    step = _CELLS_PER_BLOCK // loads.shape[1] + 1
    for at in range(0, len(order), step):
        block = order[at : at + step]
        fold[block] = [_place(share, loads) for share in census.shares(block)]
    traded = order[:: len(order) // _TRADED + 1]
    fold[traded] = _trade(census.shares(traded), fold[traded], loads)
    return np.asarray(generator.permutation(folds)[fold])


def _deal(census: Census, units: Array, fold: Array, folds: int) -> None:
    """Like cards, class by class and in the order given."""
    strata = census.main_stratum()[units].astype(np.int16)
    fold[units[np.argsort(strata, kind="stable")]] = np.arange(len(units)) % folds


def _place(share: Array, loads: Array) -> int:
    fold: int = loads.dot(share).argmin()
    loads[fold] += share
    return fold


def _trade(shares: Array, fold: Array, loads: Array) -> Array:
    """Swap the two units that gain most by it, while any do. A move is a swap with a blank."""
    count, blanks = len(fold), np.argsort(loads[:, -1])[:_TRADED]
    shares = np.vstack([shares, np.zeros((len(blanks), shares.shape[1]))])
    fold = np.concatenate([fold, blanks])
    products = shares @ shares.T
    distances = products.diagonal() + products.diagonal()[:, None] - 2 * products
    for _ in range(_TRADES):
        fit = loads[fold] @ shares.T
        fit -= fit.diagonal().copy()[:, None]
        change = fit + fit.T + distances
        one, other = np.unravel_index(change.argmin(), change.shape)
        if change[one, other] > -1e-14:
            break
        loads[fold[one]] += shares[other] - shares[one]
        loads[fold[other]] += shares[one] - shares[other]
        fold[one], fold[other] = fold[other], fold[one]
        fold[count:] = blanks
    return fold[:count]
