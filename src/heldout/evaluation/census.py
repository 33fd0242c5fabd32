"""Count a target's rows: by model and class, and by why they were left out."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from heldout.design.design import Design
from heldout.design.fits import Role
from heldout.kernel.target import Target
from heldout.kernel.task import Task
from heldout.measure.answering import fewest_units
from heldout.measure.selection import usable
from heldout.measure.source import Piece
from heldout.measure.transformed import has_fit
from heldout.review.case import Census
from heldout.review.document import Counts
from heldout.support import limits
from heldout.support.arrays import Array
from heldout.tables.labels import Labels


def _classes(task: Task[Any], target: Target, design: Design) -> Labels | None:
    labels = task.classes(target)
    return labels if labels and len(design.fits) * len(labels) <= limits.RESULTS else None


def count_rows(task: Task[Any], number: int, piece: Piece) -> dict[str, Array]:
    whole, design = piece.targets[number], piece.design
    labels, models = _classes(task, whole, design), design.fits.models
    width = len(labels or ()) + 1  # the last column is for the rows of no class
    if labels is None:
        cell = np.zeros(design.rows, np.intp)
    else:
        cell = labels.codes if labels.first_missing is None else labels.codes % width
    cell = cell if models is None else models.codes * width + cell

    def count(rows: Array | None) -> Array:
        counts = np.bincount(
            cell if rows is None else cell[rows], minlength=len(design.fits) * width
        )
        return counts.reshape(-1, width).astype(
            np.int32 if len(design.fits) > 1000 else np.intp, copy=False
        )

    training = design.having(Role.TRAIN)
    if training.any():
        training &= usable(whole, design, predicted=False)
        training &= True if design.listed_again is None else ~design.listed_again
    left, reasons = design.having(design.scored), []
    weighed = None if design.weight is None else design.weight > 0
    for known in (whole.has_truth, weighed, has_fit(whole), whole.has_prediction):
        reasons.append(0 if known is None else np.count_nonzero(left & ~known))
        left = left if known is None else left & known
    test = count(piece.select(number).rows)
    return {"test": test, "training": count(training), "left_out": np.array(reasons)}


def census_of(task: Task[Any], target: Target, design: Design, counted: dict[str, Array]) -> Census:
    test, training = counted["test"], counted["training"]
    fits = design.fits
    if not design.having(Role.TRAIN).any() and fits.is_k_fold(None):
        totals = np.zeros((fits.repeat_of_models.max() + 1, test.shape[1]), test.dtype)
        np.add.at(totals, fits.repeat_of_models, test)
        training = totals[fits.repeat_of_models]
        training -= test
    tested, labels = test.any(axis=1), _classes(task, target, design)
    if not tested.all():
        test, training = test[tested], training[tested]
    return Census(
        labels.names if labels else [], test, training if training.any(axis=1).all() else None
    )


def counts_of(counted: dict[str, Array], units: int) -> Counts:
    truth, weight, fit, prediction = counted["left_out"].tolist()
    return Counts(
        rows=int(counted["test"].sum()),
        units=units,
        without_truth=truth,
        without_prediction=prediction,
        without_weight=weight,
        without_fit=fit,
    )


def scored_for_any(numbers: Sequence[int], piece: Piece) -> list[Any]:
    """How many rows some target scores, and a mask of their units in each clustering."""
    design, mask = piece.design, np.zeros(piece.design.rows, bool)
    for rows in (piece.select(number).rows for number in numbers):
        mask[slice(None) if rows is None else rows] = True
    units = (
        np.bincount(x.codes[mask], minlength=len(x)) > 0 for x in design.dependence.clusterings
    )
    return [np.count_nonzero(mask), *units]


def size_of(scored: Sequence[Any]) -> tuple[int, int]:
    """The rows and units of what `scored_for_any` gave."""
    rows, *masks = scored
    units = np.array([np.count_nonzero(mask) for mask in masks] or [rows])
    return int(rows), int(fewest_units(units))


def rows_to_score(piece: Piece) -> list[Array]:
    """For each slice column, how many held-out rows each slice has, whether usable or not.

    A slice that has a yes/no column to itself counts as having one, so that it is always listed.
    """
    held_out = piece.design.having(piece.design.scored)
    return [
        np.bincount(x.codes[held_out] + 1, minlength=len(x) + 1)[1:]
        + ("*" in column and len(x) == 1)
        for column, x in piece.design.slices
    ]
