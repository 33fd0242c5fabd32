"""Add a tally's rows into one total per cell, and cells into one total per group."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar

import numpy as np
from scipy import sparse

from heldout.kernel.tally import Binned, Tally
from heldout.kernel.target import Target
from heldout.measure.grouping import Grouping
from heldout.support import limits
from heldout.support.arrays import Array
from heldout.support.errors import InputError
from heldout.tables.labels import renumber

T = TypeVar("T")
Matrix: TypeAlias = Any
"""Cells × slots: dense, or sparse where a dense one would outgrow the rows."""


class Ledger:
    """The tallies of one grouping. Each is added up once, however many metrics share it."""

    def __init__(self, target: Target, grouping: Grouping) -> None:
        self.target, self.grouping = target, grouping
        self.weighted = target.weight is not None
        self._kept: dict[tuple[Any, ...], Any] = {}

    def _once(self, key: tuple[Any, ...], compute: Callable[[], T]) -> T:
        if key not in self._kept:
            self._kept[key] = compute()
        result: T = self._kept[key]
        return result

    def cells(self, tally: Tally) -> Matrix:
        """One row per cell. A tally of one number per row gives a vector."""
        return self._once(("cells", tally), lambda: self.add_rows(self.target.cached(tally)))

    def totals(self, tally: Tally) -> Array:
        return self._once(("totals", tally), lambda: self.add_cells(self.cells(tally)))

    def squares(self, tally: Tally) -> Array:
        """Per group, the sum of its cells' squares."""
        return self._once(("squares", tally), lambda: self.add_cells(self.cells(tally) ** 2))

    def occupied(self, tally: Tally) -> Array:
        """Per group, how many units add something."""
        return self._once(("occupied", tally), lambda: self.add_cells(self.cells(tally) != 0))

    def moment(self, group: int, first: Tally, second: Tally) -> Array:
        """The sum, over a group's units, of the outer product of two tallies."""
        if first is not second and ("moment", group, second, first) in self._kept:
            return self.moment(group, second, first).T
        return self._once(
            ("moment", group, first, second),
            lambda: _cross(self._block(group, first), self._block(group, second)),
        )

    def drawn(self, tally: Tally, counts: Array) -> Array:
        """Draws × groups of totals, given draws × units of counts."""
        shape = (len(counts), *self.totals(tally).shape)
        if self.grouping.cell_unit is None and not sparse.issparse(self.cells(tally)):
            return np.asarray(counts @ self.cells(tally)).reshape(shape)
        by_unit = self._once(("by_unit", tally), lambda: self._by_unit(tally))
        return np.asarray(by_unit @ counts.T).T.reshape(shape)

    def _by_unit(self, tally: Tally) -> Matrix:
        grouping, entries = self.grouping, sparse.coo_array(as_matrix(self.cells(tally)))
        unit = entries.row if grouping.cell_unit is None else grouping.cell_unit[entries.row]
        slot = grouping.cell_group[entries.row] * entries.shape[1] + entries.col
        shape = (len(grouping) * entries.shape[1], self.target.units)
        return sparse.csc_array((entries.data, (slot, unit)), shape)

    def _block(self, group: int, tally: Tally) -> Matrix:
        cells = as_matrix(self.cells(tally))
        if len(self.grouping) == 1:
            return cells
        start, stop = self.grouping.starts[group : group + 2]
        return self._once(("block", group, tally), lambda: cells[start:stop])

    def add_rows(self, added: Array | Binned) -> Matrix:
        values = added.values if isinstance(added, Binned) else np.asarray(added)
        length = len(added.index) if isinstance(added, Binned) else np.shape(added)[:1]
        if length not in (self.target.rows, (self.target.rows,)):
            raise ValueError("a tally must give one entry per row")
        weight, members, cell = self.target.weight, self.grouping.members, self.grouping.cell
        if weight is not None:
            values = weight if values is None else (values.T * weight).T
        if members is not None and values is not None:
            values = values.take(members) if values.ndim == 1 else values[members]
        count = int(self.grouping.starts[-1])
        if isinstance(added, Binned):
            index = added.index if members is None else added.index[members]
            return _add_binned(index, values, cell, (count, added.size))
        assert values is not None
        if cell is None:
            return values.astype(float, copy=False)
        if values.ndim == 1:
            return np.bincount(cell, values, count)
        if values.flags.f_contiguous:
            return np.stack([np.bincount(cell, column, count) for column in values.T], axis=1)
        return _one_per_row(cell, None, count).T @ values

    def add_cells(self, cells: Matrix) -> Array:
        groups = len(self.grouping)
        if not sparse.issparse(cells):
            if groups == 1:
                return np.asarray(cells.sum(axis=0, dtype=float, keepdims=True))
            return np.add.reduceat(cells, self.grouping.starts[:-1], axis=0, dtype=float)
        width, slot = cells.shape[1], cells.indices
        if groups * width > 5 * limits.RESULTS:
            raise InputError("There are too many slices for this many classes. Use fewer.")
        if groups > 1:
            entries = np.diff(cells.indptr[self.grouping.starts])
            slot = slot + np.repeat(np.arange(groups) * width, entries)
        return np.bincount(slot, cells.data, groups * width).reshape(groups, width)


def as_matrix(cells: Matrix) -> Matrix:
    return cells[:, None] if cells.ndim == 1 else cells


def _one_per_row(index: Array, values: Array | None, width: int) -> Matrix:
    data = np.ones(len(index)) if values is None else values.astype(float, copy=False)
    return sparse.csr_array((data, index, np.arange(len(index) + 1)), (len(index), width))


def _add_binned(
    index: Array, values: Array | None, cell: Array | None, shape: tuple[int, int]
) -> Matrix:
    if len(index) and not 0 <= index.min() <= index.max() < shape[1]:
        raise ValueError("a binned tally's index must lie between 0 and its size")
    if shape[0] * shape[1] <= max(len(index), 200_000):
        slot = (np.arange(len(index)) if cell is None else cell) * shape[1] + index
        return np.bincount(slot, values, shape[0] * shape[1]).reshape(shape).astype(float)
    if cell is None:
        return _one_per_row(index, values, shape[1])
    entry, slots = renumber(cell * shape[1] + index)
    ends = slots.searchsorted(np.arange(shape[0] + 1) * shape[1])
    data = np.bincount(entry, values).astype(float, copy=False)
    return sparse.csr_array((data, slots % shape[1], ends), shape)


def _cross(first: Matrix, second: Matrix) -> Array:
    def single(cells: Matrix) -> bool:
        return bool(sparse.issparse(cells) and (np.diff(cells.indptr) == 1).all())

    if single(first) and single(second):
        shape = (first.shape[1], second.shape[1])
        slot = first.indices.astype(np.intp, copy=False) * shape[1] + second.indices
        return np.bincount(slot, first.data * second.data, shape[0] * shape[1]).reshape(shape)
    product = first.T @ second
    return np.asarray(product.toarray() if sparse.issparse(product) else product)
