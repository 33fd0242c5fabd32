"""Put a baseline's predictions in the model's place, on any piece of a table."""

from collections.abc import Mapping, Sequence
from typing import Any

import attrs
import numpy as np

from heldout.evaluation.source import Piece
from heldout.kernel.target import Target
from heldout.measure.contrasts import Pair
from heldout.measure.selection import Selection
from heldout.support.arrays import Array


@attrs.frozen(eq=False)
class Rival:
    number: int
    """Of the target."""
    groups: Sequence[Array | None]
    """The folds for which each fit was made; None for all rows."""
    fits: Sequence[Mapping[str, Any]]
    """Arrays that broadcast to a group's rows. A text stands for the target's own of that name."""

    def alone(self, piece: Piece) -> Selection:
        selection = piece.select(self.number)
        if self not in piece.kept:  # its values and its test share what is worked out
            test = selection.target
            piece.kept[self] = self._in_place(selection) if test.rows else test
        return attrs.evolve(selection, target=piece.kept[self])

    def paired(self, piece: Piece) -> Selection:
        selection = piece.select(self.number)
        return attrs.evolve(selection, target=Pair.of(selection.target, self.alone(piece).target))

    def _in_place(self, selection: Selection) -> Target:
        test, arrays = selection.target, {}
        rows = self._rows_of_groups(selection) if len(self.fits) > 1 else None
        for name, first in self.fits[0].items():
            if isinstance(first, str):
                arrays[name] = test[first]
            elif rows is None:
                arrays[name] = np.broadcast_to(first, (test.rows, *first.shape[1:]))
            else:
                arrays[name] = np.empty((test.rows, *first.shape[1:]), first.dtype)
                for own, fit in zip(rows, self.fits, strict=False):
                    arrays[name][own] = fit[name]
        return test.with_arrays(**arrays)

    def _rows_of_groups(self, selection: Selection) -> list[Array]:
        folds = selection.design.folds
        place = np.zeros(len(folds or ()), np.min_scalar_type(len(self.groups)))  # sorts fastest
        for at, own in enumerate(self.groups):
            place[own] = at
        group = place[selection.codes(folds)]
        return np.split(group.argsort(kind="stable"), np.bincount(group).cumsum()[:-1])
