"""A split and its folds. Index arrays are made when asked for, so many folds cost no memory."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property

import attrs
import numpy as np

from heldout.design.fits import Role
from heldout.design.layout import Layout
from heldout.kernel.splitter import Assignment
from heldout.support.arrays import Array


@attrs.frozen(eq=False, kw_only=True)
class Division:
    """The outer folds of one repeat, or the inner folds of one outer fold."""

    assignment: Assignment
    repeat: str | None = None
    outer: Fold | None = None
    inner: list[Division] = attrs.field(factory=list)
    """One for each fold, or none."""

    @property
    def partitions(self) -> bool:
        return self.assignment.values.ndim == 1

    @cached_property
    def folds(self) -> list[Fold]:
        return [Fold(self, position) for position in range(len(self.assignment.names))]

    def in_table(self, positions: Array) -> Array:
        return positions if self.outer is None else self.outer.train[positions]

    def layout(self) -> Layout:
        names, values = [fold.label for fold in self.folds], self.assignment.values
        if self.partitions:
            rows = self.outer.train if self.outer else None
            return Layout(names=names, split=values.astype(np.intp), rows=rows)
        split, positions = np.nonzero(values != Role.EXCLUDED)
        rows, roles = self.in_table(positions), values[split, positions]
        return Layout(names=names, split=split, rows=rows, roles=roles, covering=False)


@attrs.frozen(eq=False, repr=False)
class Fold:
    """One training set and its test set, as ascending positions in the table."""

    division: Division
    position: int

    @property
    def name(self) -> str:
        return self.division.assignment.names[self.position]

    @property
    def repeat(self) -> str | None:
        return self.division.repeat

    @property
    def label(self) -> str:
        if self.division.outer:
            return f"{self.division.outer.label}, inner fold {self.name}"
        return f"repeat {self.repeat}, fold {self.name}" if self.repeat else f"fold {self.name}"

    @property
    def train(self) -> Array:
        return self._having(Role.TRAIN)

    @property
    def drawn(self) -> Array:
        """The training rows, each as often as a bootstrap drew it."""
        times = self.division.assignment.times
        return self.train if times is None else self.train.repeat(times[times > 0])

    @property
    def test(self) -> Array:
        return self._having(Role.TEST)

    @property
    def inner(self) -> Sequence[Fold]:
        return self.division.inner[self.position].folds if self.division.inner else ()

    def _having(self, role: Role) -> Array:
        values = self.division.assignment.values
        if self.division.partitions:
            mask = values == self.position if role == Role.TEST else values != self.position
        else:
            mask = values[self.position] == role
        return self.division.in_table(np.flatnonzero(mask))

    def __iter__(self) -> Iterator[Array]:
        return iter((self.drawn, self.test))

    def __repr__(self) -> str:
        return f"<{self.label}: {len(self.train):,} training and {len(self.test):,} test rows>"
