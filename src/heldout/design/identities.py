"""The values of a column that no option names, and whether any lies on both sides of a split."""

from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

import attrs
import numpy as np
import pyarrow as pa

from heldout.design.design import Design
from heldout.design.fits import Role
from heldout.support.arrays import Array
from heldout.support.errors import InputError
from heldout.tables.hashing import count_distinct, text_hashes
from heldout.tables.labels import Labels, renumber
from heldout.tables.table import Table

_SCATTER = np.uint64(0x9E3779B97F4A7C15)


class Sides(NamedTuple):
    """How a whole table's rows are divided, in a form that suits any part of it."""

    by_role: bool
    repeat_of_models: Array

    @classmethod
    def of(cls, design: Design) -> "Sides":
        return cls(design.lists_training, design.fits.repeat_of_models)

    def places(self, design: Design) -> tuple[Array, Array]:
        """The rows that lie on some side; and for each, its division and its side, as 2 × rows."""
        models = design.fits.models
        model = models.codes if models else np.zeros(design.rows, np.intp)
        if self.by_role:
            rows, places = ~design.having(Role.EXCLUDED), [model, design.having(Role.TEST)]
        else:
            rows, places = design.having(design.scored), [self.repeat_of_models[model], model]
        return rows, np.array(places)[:, rows]


@attrs.frozen(eq=False)
class Values:
    """A column's distinct values. Those of several parts are merged as hashes, to stay small."""

    rows: int
    texts: pa.Array | None
    hashes: tuple[Array, ...] = ()
    placed: tuple[Array, ...] = ()
    """Hashes of each value with its division, and then with its side too, as 2 × pairs."""

    def hashed(self) -> "Values":
        if self.texts is None:
            return self
        return Values(self.rows, None, (text_hashes(self.texts),), self.placed)

    def __add__(self, other: "Values") -> "Values":
        return Values(
            self.rows + other.rows, None, self.hashes + other.hashes, self.placed + other.placed
        )

    def __len__(self) -> int:
        return len(self.texts) if self.texts is not None else count_distinct(self.hashes)

    @property
    def crosses(self) -> bool:
        counts = [count_distinct([own[at] for own in self.placed]) for at in (0, 1) if self.placed]
        return len(set(counts)) > 1


def values_of(
    table: Table, design: Design, sides: Sides, names: Iterable[str]
) -> dict[str, Values]:
    # Each fold lists its training rows anew, so only test rows can show a repeat there.
    mask = design.having(design.scored) if design.fits.models else ~design.having(Role.EXCLUDED)
    watched = design.folds is not None or sides.by_role
    values = {}
    for name in names:
        with suppress(InputError):  # a matrix or a nested column holds no identity
            labels = table.text(name)
            counts = np.bincount(labels.codes[mask] + 1, minlength=len(labels) + 1)
            may_recur = design.is_part or len(labels) < design.rows
            placed = (_placed(labels, *sides.places(design)),) if watched and may_recur else ()
            values[name] = Values(
                int(counts[1:].sum()), labels.values.filter(counts[1:] > 0), (), placed
            )
    return values


def _placed(labels: Labels, rows: Array, places: Array) -> Array:
    codes = labels.codes[rows]
    known, sizes = codes >= 0, (len(labels), *(places.max(axis=1, initial=0) + 1))
    distinct = renumber(np.ravel_multi_index((codes[known], *places[:, known]), sizes))[1]
    value, division, side = np.unravel_index(distinct, sizes)
    within = (text_hashes(labels.values)[value] + division.astype(np.uint64)) * _SCATTER
    return np.array([within, within + side.astype(np.uint64)])
