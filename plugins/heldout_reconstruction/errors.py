"""One pass over the two matrices, in pieces that stay in the cache."""

from collections.abc import Callable, Iterator
from typing import TypeVar

import attrs
import numpy as np

from heldout.plugin import Array, Target, in_threads

T = TypeVar("T")

_PIECE_VALUES = 1 << 16
_FEWEST_PIECE_ROWS = 8


def in_pieces(target: Target, work: Callable[[Array, Array, slice], T]) -> Iterator[T]:
    """Call `work(truth, prediction, rows)` on runs of rows, in double precision and in order."""
    width = len(target["features"])
    step = max(_PIECE_VALUES // width, _FEWEST_PIECE_ROWS)

    def one(start: int) -> T:
        piece = target.take(rows := slice(start, start + step))
        truth, prediction = (np.asarray(piece[side], float) for side in ("truth", "prediction"))
        return work(truth, prediction, rows)

    return in_threads(one, range(0, target.rows, step), _PIECE_VALUES * (target.rows > step))


@attrs.frozen(eq=False)
class Errors:
    """Residuals are prediction minus truth."""

    signed: Array
    absolute: Array
    squared: Array
    """Per row, means over the features."""
    angle: Array
    """Per row, in radians; NaN where either side has no length."""
    blank_truth: Array
    by_feature: Array
    """Weighted sums over the rows, of: truth, residual, its size and its square."""


def errors(target: Target) -> Errors:
    """Call this through `target.cached`."""
    width = len(target["features"])
    weight = np.ones(target.rows) if target.weight is None else target.weight
    means, angle = np.empty((3, target.rows)), np.empty(target.rows)
    blank_truth = np.empty(target.rows, bool)

    def work(truth: Array, prediction: Array, rows: slice) -> Array:
        residual = prediction - truth
        losses = residual, np.abs(residual), residual * residual
        for mean, loss in zip(means, losses, strict=True):
            mean[rows] = np.einsum("ij->i", loss) / width
        length = _lengths(truth)
        blank_truth[rows] = length == 0
        angle[rows] = _angles(truth / length[:, None], prediction / _lengths(prediction)[:, None])
        return np.array([np.einsum("i,ij->j", weight[rows], x) for x in (truth, *losses)])

    with np.errstate(all="ignore"):
        by_feature = sum(in_pieces(target, work), np.zeros((4, width)))
    return Errors(means[0], means[1], means[2], angle, blank_truth, by_feature)


def _lengths(matrix: Array) -> Array:
    lengths: Array = np.sqrt(np.einsum("ij,ij->i", matrix, matrix))
    if (extreme := (lengths < 1e-140) | (lengths > 1e140)).any():  # their squares left the range
        lengths[extreme] = np.hypot.reduce(matrix[extreme], axis=1, initial=0)
    return lengths


def _angles(one: Array, other: Array) -> Array:
    """Between rows of length 1. Arccos of their product would lose half the digits near 0 and π."""
    apart = _lengths(one - other)
    together = np.sqrt(4 - apart * apart)
    if (opposed := apart > 1.9).any():
        together[opposed] = _lengths(one[opposed] + other[opposed])
    return np.asarray(2 * np.arctan2(apart, together))
