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
    arrays: Mapping[str, Any]
    """Each broadcasts to the rows. A text stands for the target's own array of that name."""

    def __call__(self, test: Target) -> Target:
        return test.cached(self._replace)  # its value and its test share what is worked out

    def _replace(self, test: Target) -> Target:
        shaped = {
            name: test[x] if isinstance(x, str) else np.broadcast_to(x, (test.rows, *x.shape[1:]))
            for name, x in self.arrays.items()
        }
        return test.with_arrays(**shaped)


@attrs.frozen(eq=False)
class Against:
    """Pairs a piece's scored rows with the rival that was fitted for their fold."""

    number: int
    rivals: Sequence[tuple[Array | None, Rival]]
    """Each with its folds; None for the one split."""

    def __call__(self, piece: Piece) -> Selection:
        selection = piece.select(self.number)
        if not (test := selection.target).rows:
            return selection
        rival = self._joined(selection) if len(self.rivals) > 1 else self.rivals[0][1]
        return attrs.evolve(selection, target=Pair.of(test, rival(test)))

    def _joined(self, selection: Selection) -> Rival:
        folds, arrays = selection.design.folds, dict(self.rivals[0][1].arrays)
        place = np.zeros(len(folds or ()), np.intp)
        for at, (own, _) in enumerate(self.rivals):
            place[own] = at
        owner = place[selection.codes(folds)]
        rows = np.split(owner.argsort(kind="stable"), np.bincount(owner).cumsum()[:-1])
        for name, first in self.rivals[0][1].arrays.items():
            if not isinstance(first, str):
                arrays[name] = np.empty((len(owner), *first.shape[1:]), first.dtype)
                for own, (_, rival) in zip(rows, self.rivals, strict=False):
                    arrays[name][own] = rival.arrays[name]
        return Rival(arrays)
