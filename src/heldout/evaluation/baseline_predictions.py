"""Put a baseline's predictions in the model's place, on any piece of a table."""

from collections.abc import Mapping, Sequence
from typing import Any

import attrs
import numpy as np

from heldout.kernel.target import Target
from heldout.measure.contrasts import PairedTarget
from heldout.measure.selection import Selection
from heldout.measure.source import Piece, TargetRows
from heldout.support.arrays import Array


@attrs.frozen(eq=False)
class BaselinePredictions:
    rows: TargetRows
    models: Sequence[Array | None]
    """For each of `arrays`, the codes of the models whose rows it predicts; None for all."""
    arrays: Sequence[Mapping[str, Any]]
    """Each broadcasts to those rows. A text stands for the target's own array of that name."""

    def alone(self, piece: Piece) -> Selection:
        selection = self.rows(piece)
        if self not in piece.kept:  # its values and its test share what is worked out
            test = selection.target
            piece.kept[self] = self._in_place(selection) if test.rows else test
        return attrs.evolve(selection, target=piece.kept[self])

    def paired(self, piece: Piece) -> Selection:
        selection, baseline = self.rows(piece), self.alone(piece).target
        return attrs.evolve(selection, target=PairedTarget.of(selection.target, baseline))

    def _in_place(self, selection: Selection) -> Target:
        test, replaced = selection.target, {}
        rows_of_each = self._rows_of_each(selection) if len(self.arrays) > 1 else None
        for name, first in self.arrays[0].items():
            if isinstance(first, str):
                replaced[name] = test[first]
            elif rows_of_each is None:
                replaced[name] = np.broadcast_to(first, (test.rows, *first.shape[1:]))
            else:
                replaced[name] = np.empty((test.rows, *first.shape[1:]), first.dtype)
                for rows, arrays in zip(rows_of_each, self.arrays, strict=False):
                    replaced[name][rows] = arrays[name]
        return test.with_arrays(**replaced)

    def _rows_of_each(self, selection: Selection) -> list[Array]:
        fits = selection.design.fits
        place = np.zeros(len(fits), np.min_scalar_type(len(self.models)))  # sorts fastest
        for position, codes in enumerate(self.models):
            place[codes] = position
        of_rows = place[selection.codes(fits.models)]
        return np.split(of_rows.argsort(kind="stable"), np.bincount(of_rows).cumsum()[:-1])
