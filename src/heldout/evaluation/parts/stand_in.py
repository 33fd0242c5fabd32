"""A target for rows that lie in many parts."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import attrs
import numpy as np

from heldout.kernel.target import Target
from heldout.measure.merging import Collected
from heldout.measure.source import Later, Piece, TargetRows
from heldout.support.errors import NeedsAllRowsError
from heldout.tables.labels import renumber

MOST_GATHERED = 100_000_000
_SHARED = ("facts", "name", "variant", "paired", "labels", "source", "key", "offers", "shared")


def count_rows(target: Target) -> int:
    return target.rows


def in_piece(rows: TargetRows, work: Callable[[Target], Any], piece: Piece) -> Any:
    """None without rows. `work` sees the units numbered as they are in the whole table."""
    selection = rows(piece)
    return work(selection.with_design_codes) if selection.target.rows else None


class StandIn:
    """Passes for a Target. Sums are added up over the parts; arrays need all rows at once."""

    def __init__(
        self,
        sample: Target,
        rows: TargetRows,
        add_up: Callable[[Any], Later[Any]],
        known: dict[Any, Later[Any]],
        gathering: bool,
    ) -> None:
        self._sample, self._rows, self._add_up = sample, rows, add_up
        self._known, self._gathering = known, gathering

    def summed(self, sums: Callable[[Target], Any]) -> Any:
        if sums not in self._known:
            self._known[sums] = self._add_up(partial(in_piece, self._rows, sums))
        return self._known[sums]()

    @property
    def rows(self) -> int:
        return self.summed(count_rows) or 0

    def cached(self, compute: Callable[[Any], Any]) -> Any:
        return compute(self)

    def sample(self, rows: int) -> Target:
        return self._sample

    def forget(self) -> None:
        pass

    def __contains__(self, name: str) -> bool:
        return name in self._sample

    def __getitem__(self, name: str) -> Any:
        return (self._gathered if name in self._sample.arrays else self._sample)[name]

    def __getattr__(self, name: str) -> Any:
        return getattr(self._sample if name in _SHARED else self._gathered, name)

    @cached_property
    def _gathered(self) -> Target:
        width = sum(int(np.prod(array.shape[1:])) for array in self._sample.arrays.values())
        if not self._gathering or self.rows * width > MOST_GATHERED:
            raise NeedsAllRowsError(
                f"Fitting this needs its {self.rows:,} rows at once, which is past the limit of "
                f"{MOST_GATHERED:,} values. Mark fewer as calibration rows, or fit another kind."
            )
        pieces = self.summed(_whole).items
        arrays, weight, unit = ([piece[at] for piece in pieces] for at in range(3))
        return attrs.evolve(
            self._sample,
            arrays={
                name: np.concatenate([of_piece[name] for of_piece in arrays]) for name in arrays[0]
            },
            has_truth=None,
            has_prediction=None,
            weight=None if weight[0] is None else np.concatenate(weight),
            unit=None if unit[0] is None else renumber(np.concatenate(unit))[0],
        )


def _whole(target: Target) -> Collected:
    return Collected([(dict(target.arrays), target.weight, target.unit)])
