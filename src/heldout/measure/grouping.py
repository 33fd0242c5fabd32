"""Rows arranged into groups, and each group's rows into cells: one cell per unit in it."""

from __future__ import annotations

from functools import cached_property

import attrs
import numpy as np

from heldout.kernel.target import Target
from heldout.support.arrays import Array
from heldout.tables.labels import renumber

FOLD_FACTOR = 2.0
"""In cross-validation, each row trains the models that predict the others. That doubles the
variance of a score that only fits noise, or of the difference between two equal methods."""


@attrs.frozen(eq=False)
class Grouping:
    """Only groups that have rows are held. Cells are numbered by group, then by unit."""

    present: Array
    """The code of each group."""
    rows: Array
    """The number of rows in each group."""
    units: Array
    members: Array | None
    """The rows that are in a group; None for all, in order."""
    cell: Array | None
    """Each member's cell; None when every member is its own."""
    cell_unit: Array | None
    """Each cell's unit; None when the two are numbered alike."""
    spans_folds: Array | None = None
    """For each group, whether its rows come from several folds of a cross-validation."""

    @classmethod
    def of(cls, target: Target, codes: Array | None = None) -> Grouping:
        """Group by `codes`, where -1 is no group. Without codes, all rows are one group."""
        unit = target.unit
        if codes is None:
            sizes = np.array([target.rows]), np.array([target.units])
            return cls(np.zeros(1, np.intp), *sizes, None, unit, None)
        members = None if codes.min() >= 0 else np.flatnonzero(codes >= 0)
        if unit is None and members is not None and codes.max() == 0:  # a yes/no slice
            size = np.array([len(members)])
            return cls(np.zeros(1, np.intp), size, size, members, None, members)
        group, present = renumber(codes if members is None else codes[members])
        rows = np.bincount(group)
        if unit is None:
            order = _stable_order(group, len(present))
            members = order if members is None else members[order]
            return cls(present, rows, rows, members, None, members)
        cell, keys = renumber(group * target.units + (unit if members is None else unit[members]))
        cell_group, cell_unit = np.divmod(keys, target.units)
        return cls(present, rows, np.bincount(cell_group), members, cell, cell_unit)

    def __len__(self) -> int:
        return len(self.present)

    @cached_property
    def fold_factor(self) -> Array:
        """Groups × 1: what multiplies each variance."""
        spans = np.zeros(len(self), bool) if self.spans_folds is None else self.spans_folds
        return np.where(spans, FOLD_FACTOR, 1.0)[:, None]

    def cells_of(self, group: int) -> slice:
        return slice(*self.starts[group : group + 2])

    @cached_property
    def starts(self) -> Array:
        """Where each group's cells begin, and the last one's end."""
        return np.concatenate([[0], self.units.cumsum()])

    @cached_property
    def cell_group(self) -> Array:
        return np.repeat(np.arange(len(self)), self.units)

    @cached_property
    def _members_by_group(self) -> list[Array]:
        """Positions among the members."""
        assert self.cell is not None
        order = _stable_order(self.cell_group[self.cell], len(self))
        return np.split(order, self.rows.cumsum()[:-1])

    def subset(self, target: Target, group: int) -> tuple[Target, Array | None, Array | None]:
        """A group as a target of its own, with its rows and its units in the whole."""
        if self.cell_unit is None:
            same_units = target.unit is self.cell
            return target if same_units else attrs.evolve(target, unit=self.cell), None, None
        start, units = self.starts[group], self.cell_unit[self.cells_of(group)]
        if self.cell is None:
            return attrs.evolve(target.take(units), unit=None), units, units
        positions = self._members_by_group[group]
        rows = positions if self.members is None else self.members[positions]
        if len(rows) == len(units):
            rows = rows[np.argsort(self.cell[positions])]
            return attrs.evolve(target.take(rows), unit=None), rows, units
        return attrs.evolve(target.take(rows), unit=self.cell[positions] - start), rows, units


def _stable_order(codes: Array, size: int) -> Array:
    if size == 1:
        return np.arange(len(codes))
    # NumPy sorts keys of up to 16 bits by radix, several times faster than wider ones.
    return np.argsort(codes.astype(np.min_scalar_type(size)), kind="stable")
