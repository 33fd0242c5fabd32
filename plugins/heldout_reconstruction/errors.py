"""One pass over the two matrices, in pieces, so that no temporary is as large as they are."""

from collections.abc import Callable, Iterator
from typing import TypeVar

import attrs
import numpy as np

from heldout.plugin import Array, Target, in_runs

T = TypeVar("T")

_PIECE_VALUES = 1 << 19
_FEWEST_PIECE_ROWS = 8


def in_pieces(target: Target, work: Callable[[Array, Array, slice], T]) -> Iterator[T]:
    """Call `work(truth, prediction, rows)` on runs of a `target`'s rows, in double precision.

    >>> ones = np.ones((2, 3))
    >>> target = Target({"truth": ones, "prediction": ones}, {"features": "abc"})
    >>> float(sum(in_pieces(target, lambda truth, prediction, rows: truth.sum())))
    6.0
    """
    width = len(target["features"])
    step = max(_PIECE_VALUES // width, _FEWEST_PIECE_ROWS)

    def one(rows: slice) -> T:
        piece = target.take(rows)
        truth, prediction = (np.asarray(piece[side], float) for side in ("truth", "prediction"))
        return work(truth, prediction, rows)

    return in_runs(one, target.rows, step)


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
    sums, angle = np.empty((3, target.rows)), np.empty(target.rows)
    blank_truth = np.zeros(target.rows, bool)

    def work(truth: Array, prediction: Array, rows: slice) -> Array:
        residual = prediction - truth
        size, squares = np.abs(residual), _dot(residual, residual)
        sums[:, rows] = np.einsum("ij->i", residual), np.einsum("ij->i", size), squares
        angle[rows], unsure = _quick_angles(truth, residual, squares)
        if unsure.any():
            angle[rows][unsure] = _careful_angles(truth[unsure], prediction[unsure])
            blank_truth[rows][unsure] = ~truth[unsure].any(axis=1)
        weighted = [truth, residual, size]
        if target.weight is not None:
            weighted = [x * target.weight[rows, None] for x in weighted]
        totals = (np.einsum("ij->j", x) for x in weighted)
        return np.array([*totals, np.einsum("ij,ij->j", weighted[1], residual)])

    with np.errstate(all="ignore"):
        by_feature = sum(in_pieces(target, work), np.zeros((4, width)))
    sums /= width
    return Errors(sums[0], sums[1], sums[2], angle, blank_truth, by_feature)


def _dot(one: Array, other: Array) -> Array:
    return np.asarray(np.einsum("ij,ij->i", one, other))


def _quick_angles(truth: Array, residual: Array, squares: Array) -> tuple[Array, Array]:
    """From the residual's parts along and across the truth; and where that loses digits.

    Arccos of the cosine would lose half of them near 0 and π.
    """
    length, along = _dot(truth, truth), _dot(truth, residual)
    across = length * squares - along * along
    extreme = (length < 1e-100) | (np.maximum(length, squares) > 1e100)
    return np.arctan2(np.sqrt(across), length + along), extreme | (across < 1e-3 * length * squares)


def _careful_angles(truth: Array, prediction: Array) -> Array:
    """Kahan's formula, on rows scaled so that no square overflows or vanishes."""
    scaled = (side / np.abs(side).max(axis=1, keepdims=True) for side in (truth, prediction))
    one, other = (side / np.sqrt(_dot(side, side))[:, None] for side in scaled)
    apart, together = (np.sqrt(_dot(x, x)) for x in (one - other, one + other))
    return np.asarray(2 * np.arctan2(apart, together))
