"""Choose which rows fit a transform for which, so that none has a say in its own treatment."""

from collections.abc import Iterator, Sequence

import attrs
import numpy as np

from heldout.design.design import Design, Role, Subset
from heldout.design.layout import Layout
from heldout.support.arrays import Array
from heldout.support.errors import InputError, listing

# Fitting once for each fold costs folds × rows. Past these sizes, neighbouring folds share a fit.
_BLOCKS = 20
_MOST_FITS = 500
_MOST_ROWS_FITTED = 4_000_000


@attrs.frozen(eq=False)
class Turn:
    """One fit, and the rows to which it is applied."""

    name: str | None
    """The fold; None where there are no folds."""
    fitted: Subset
    folds: Array | None
    """The codes of the folds that it is applied to; None for all rows."""


@attrs.frozen(eq=False)
class Turns:
    role: Role
    """That of the rows that are fitted on: calibration or, when cross-fitting, test."""
    each: Sequence[Turn]
    in_blocks: bool = False


def plan_turns(design: Design) -> Turns:
    if design.scored == Role.TRAIN:
        raise InputError(
            "Training rows never calibrate. Add held-out rows, or leave calibrate out."
        )
    declared = design.having(Role.CALIBRATION).any()
    if design.folds is None:
        if not declared:
            raise InputError(
                "calibrate needs fold, or a split with calibration rows, as do conformal and a "
                "threshold's goal: training rows never "
                "calibrate, and no prediction calibrates itself. Add one, or name a calibration "
                "file."
            )
        return Turns(Role.CALIBRATION, [Turn(None, Subset(Role.CALIBRATION), None)])
    sizes, names = design.rows_per_fold(Role.TEST), design.folds.names
    scored = np.flatnonzero(sizes)
    if declared:
        subsets = (Subset(Role.CALIBRATION, design.fold_mask(np.array([fold]))) for fold in scored)
        turns = [
            Turn(names[x], rows, np.array([x])) for x, rows in zip(scored, subsets, strict=True)
        ]
        return Turns(Role.CALIBRATION, turns)
    repeat = design.repeat_of_folds[scored]
    turns = [
        turn for x in np.unique(repeat) for turn in _cross_fits(design, scored[repeat == x], sizes)
    ]
    return Turns(Role.TEST, turns, in_blocks=len(turns) < len(scored))


def _cross_fits(design: Design, folds: Array, sizes: Array) -> Iterator[Turn]:
    assert design.folds is not None
    names = design.folds.names
    if len(folds) < 2:
        raise InputError(
            f"Cross-fitting needs two folds or more, and fold {names[folds[0]]!r} stands alone. "
            "Add folds, or a split with calibration rows."
        )
    affordable = len(folds) <= _MOST_FITS and len(folds) * sizes[folds].sum() <= _MOST_ROWS_FITTED
    for block in np.array_split(folds, len(folds) if affordable else min(len(folds), _BLOCKS)):
        name = " to ".join(dict.fromkeys(names[fold] for fold in block[[0, -1]]))
        yield Turn(name, Subset(Role.TEST, design.others(design.fold_mask(block))), block)


def straddling(design: Design, role: Role) -> str | None:
    """Names the units, or else the ids, that would both fit a calibrator and be scored by it."""
    rows = np.flatnonzero(design.having(role) | design.having(Role.TEST))
    split = np.zeros(len(rows), np.intp) if design.folds is None else design.folds.codes[rows]
    layout = Layout(
        names=design.folds.names if design.folds else [""],
        split=split,
        rows=rows,
        roles=None if design.roles is None or role == Role.TEST else design.roles[rows],
        repeat=None if design.repeats is None else design.repeat_of_folds,
    )
    if (units := design.units) is None or not len(shared := layout.overlap(units)[1]):
        return None
    names = sorted(units.values.take(np.unique(shared)).to_pylist())
    return f"the {'units' if design.levels else 'ids'} {listing(names)}"
