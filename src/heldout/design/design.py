"""The design of a study: which rows are units, folds, slices, training and test."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from enum import IntEnum
from functools import cached_property

import attrs
import numpy as np

from heldout.design.clock import Clock
from heldout.support.arrays import Array
from heldout.tables.labels import Labels


class Role(IntEnum):
    """What a row is used for in a split.

    >>> Role.TRAIN
    <Role.TRAIN: 1>
    """

    TEST = 0
    TRAIN = 1
    CALIBRATION = 2
    EXCLUDED = 3


@attrs.frozen(eq=False)
class Level:
    """One way in which rows may be the same thing."""

    name: str
    labels: Labels | None
    """None where the level cannot be checked. A row with the code -1 is like no other."""
    protected: bool = True
    copies: bool = False
    """Whether its rows are copies of one thing, which should agree on their label."""
    note: str | None = None


@attrs.frozen(eq=False)
class Subset:
    """Rows named by role and fold, so that any part of a table can find its own."""

    role: Role | None
    """None for every role."""
    folds: Array | None = None
    """A mask over the folds; None for all."""

    def mask(self, design: Design) -> Array:
        mask = np.ones(design.rows, bool) if self.role is None else design.having(self.role)
        if self.folds is not None and design.folds is not None:
            mask &= self.folds[design.folds.codes]
        return mask


@attrs.frozen(eq=False)
class Design:
    """Which rows are units, folds, slices, training and test. `read_design` makes one.

    Parameters:
        rows: How many the table has. Every array here covers them all.
        ids: The name of each row.
        levels: Each declared unit key, before linking.
        units: Linked by the declared keys, and by what ids and contents show to be copies.
        folds: With repeats, each repetition's folds are distinct.
        repeats: The repetition of each row.
        roles: A Role per row, where there is a split. With folds too, each fold is a split.
        weight: Sample weights.
        slices: Each `by` column with its labels. Rows outside every slice have the code -1.

    >>> Design(3, roles=np.array([Role.TRAIN, Role.TEST, Role.TEST])).having(Role.TEST)
    array([False,  True,  True])
    """

    rows: int
    ids: Labels | None = None
    levels: Mapping[str, Labels] = attrs.field(factory=dict)
    units: Labels | None = None
    folds: Labels | None = None
    repeats: Labels | None = None
    roles: Array | None = None
    weight: Array | None = None
    slices: tuple[tuple[str, Labels], ...] = ()
    implied: Sequence[Level] = ()
    """What the ids and the files' contents tell."""
    clock: Clock | None = None
    groupings: Sequence[Labels | None] = ()
    """What `groupings_of` gives, where rows depend on more than their units."""
    sizes: Array | None = None
    """How many rows each entry stands for, where the design holds only distinct identities."""
    is_part: bool = False
    """Whether these are only some of a table's rows, on which nothing may be fitted."""
    redrawn: Array | None = None
    """A mask of the rows that list a case again in one training set."""
    scored: Role = attrs.field()
    """The role of the rows that are scored: training rows only when there are no others."""

    @scored.default
    def _scored(self) -> Role:
        return Role.TEST if self.roles is None or (self.roles == Role.TEST).any() else Role.TRAIN

    def sampled(self, grouping: int = 0) -> Labels | None:
        """The units of an interval."""
        return self.groupings[grouping] if self.groupings else self.units

    @property
    def models(self) -> Labels | None:
        """Which fitted model predicted each row: that of its fold, or of its seed."""
        return self.folds or self.repeats

    @property
    def cases(self) -> Labels | None:
        """What may be held out only once: an id or, with seeds, an id under one seed."""
        seeded = self.ids and self.repeats and not self.folds
        return self.ids.crossed(self.repeats) if seeded else self.ids  # type: ignore[union-attr,arg-type]

    def having(self, role: Role) -> Array:
        """A mask of the rows in a role. Without a split, all rows are test rows."""
        return np.full(self.rows, role == Role.TEST) if self.roles is None else self.roles == role

    @cached_property
    def lists_training(self) -> bool:
        """Whether the table holds training rows beside those that are scored."""
        return self.scored == Role.TEST and bool(self.having(Role.TRAIN).any())

    @cached_property
    def cross_validated(self) -> bool:
        """Whether several models, each trained without its own fold, are scored together."""
        several = self.folds is not None and self.scored == Role.TEST
        return several and int(np.count_nonzero(self.rows_per_fold(Role.TEST))) > 1

    @cached_property
    def folds_train_each_other(self) -> bool:
        """As in k-fold, and not as in time, where the last fold's test rows train nothing."""
        cases = self.ids or self.units
        if not self.lists_training or self.folds is None:
            return self.cross_validated
        if cases is None:  # then only their number can show that each fold lists all rows
            listed = np.sum([self.rows_per_fold(role) for role in Role], axis=0)
            scored = np.bincount(self.repeat_of_folds, self.rows_per_fold(Role.TEST))
            return bool((listed == scored[self.repeat_of_folds]).all())
        trains, test = np.zeros(len(cases), bool), self.having(Role.TEST)
        trains[cases.codes[self.having(Role.TRAIN)]] = True
        giving = np.bincount(self.folds.codes[test], trains[cases.codes[test]], len(self.folds))
        return bool(giving[self.rows_per_fold(Role.TEST) > 0].all())

    @cached_property
    def repeat_of_folds(self) -> Array:
        """For each fold, its repetition."""
        repeat = np.zeros(len(self.folds or [0]), np.intp)
        if self.folds is not None and self.repeats is not None:
            repeat[self.folds.codes] = self.repeats.codes
        return repeat

    def rows_per_fold(self, role: Role) -> Array:
        assert self.folds is not None
        rows = self.having(role) * (1 if self.sizes is None else self.sizes)
        return np.bincount(self.folds.codes, rows, len(self.folds))

    def fold_mask(self, codes: Array | Sequence[int]) -> Array:
        mask = np.zeros(len(self.repeat_of_folds), bool)
        mask[codes] = True
        return mask

    def others(self, folds: Array) -> Array:
        """From a mask over folds of one repetition, a mask of its remaining folds."""
        return np.asarray(~folds & (self.repeat_of_folds == self.repeat_of_folds[folds.argmax()]))

    def training_for(self, folds: Array | None) -> Subset | None:
        """The rows on which the model for some folds was trained, where the table holds them."""
        if self.lists_training:
            return Subset(Role.TRAIN, folds)
        return None if folds is None else Subset(self.scored, self.others(folds))

    def splits(self) -> Iterator[tuple[Array | None, Array]]:
        """Per fold, or once without folds: the training rows, if known, and the scored rows."""
        for fold in range(len(self.repeat_of_folds)):
            folds = None if self.folds is None else self.fold_mask([fold])
            training = self.training_for(folds)
            rows = np.flatnonzero(training.mask(self) if training else False)
            yield rows if len(rows) else None, np.flatnonzero(Subset(self.scored, folds).mask(self))

    def take(self, rows: Array) -> Design:
        """The units, folds and roles of some rows, numbered as they are in the whole."""
        return Design(
            rows=len(rows),
            units=self.units and self.units.take(rows),
            groupings=[labels and labels.take(rows) for labels in self.groupings],
            folds=self.folds and self.folds.take(rows),
            repeats=self.repeats.take(rows) if self.repeats and not self.folds else None,
            roles=None if self.roles is None else self.roles[rows],
            redrawn=None if self.redrawn is None else self.redrawn[rows],
            scored=self.scored,
            is_part=True,
        )
