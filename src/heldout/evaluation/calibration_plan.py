"""Choose which rows calibrate which, so that none has a say in its own calibration."""

from collections.abc import Iterator, Sequence

import attrs
import numpy as np

from heldout.audit.design import repeat_of_folds
from heldout.audit.layout import Layout
from heldout.support.arrays import Array
from heldout.support.errors import InputError, listing
from heldout.tables.design import Design, Role

# Fitting once for each fold costs folds × rows. Past these sizes, neighbouring folds share a fit.
_BLOCKS = 20
_MOST_FITS = 500
_MOST_ROWS_FITTED = 4_000_000


@attrs.frozen(eq=False)
class Turn:
    """One fit, and the rows to which it is applied."""

    name: str | None
    """The fold; None where there are no folds."""
    pool: Array
    applied: Array
    barred: Array | None = None
    """A stretch of the pool that is left out, as its start and stop."""

    @property
    def fitted(self) -> Array:
        return self.pool if self.barred is None else np.delete(self.pool, slice(*self.barred))


@attrs.frozen(eq=False)
class CalibrationPlan:
    role: Role
    """That of the rows that are fitted on: calibration or, when cross-fitting, test."""
    turns: Sequence[Turn]
    in_blocks: bool = False


def plan_calibration(design: Design) -> CalibrationPlan:
    if design.scored == Role.TRAIN:
        raise InputError(
            "Training rows never calibrate. Add held-out rows, or leave calibrate out."
        )
    declared = design.having(Role.CALIBRATION)
    if design.folds is None:
        if not declared.any():
            raise InputError(
                "calibrate needs fold, or a split with calibration rows: training rows never "
                "calibrate, and no prediction calibrates itself. Add one, or name a calibration "
                "file."
            )
        turn = Turn(None, np.flatnonzero(declared), np.arange(design.rows))
        return CalibrationPlan(Role.CALIBRATION, [turn])
    codes, names = design.folds.codes, design.folds.names
    order = np.argsort(codes.astype(np.uint16 if len(names) < 2**16 else int), kind="stable")
    members = np.split(order, np.bincount(codes).cumsum()[:-1])
    tested = design.having(Role.TEST)
    scored = [fold for fold, rows in enumerate(members) if tested[rows].any()]
    if declared.any():
        turns = [Turn(names[x], members[x][declared[members[x]]], members[x]) for x in scored]
        return CalibrationPlan(Role.CALIBRATION, turns)
    repeats: dict[int, list[int]] = {}
    for fold in scored:
        repeat = design.repeats.codes[members[fold][0]] if design.repeats else 0
        repeats.setdefault(repeat, []).append(fold)
    turns = [
        turn for folds in repeats.values() for turn in _cross_fits(folds, names, members, tested)
    ]
    return CalibrationPlan(Role.TEST, turns, in_blocks=len(turns) < len(scored))


def _cross_fits(
    folds: list[int], names: list[str], members: list[Array], tested: Array
) -> Iterator[Turn]:
    if len(folds) < 2:
        raise InputError(
            f"Cross-fitting needs two folds or more, and fold {names[folds[0]]!r} stands alone. "
            "Add folds, or a split with calibration rows."
        )
    held_out = [members[fold][tested[members[fold]]] for fold in folds]
    pool, ends = np.concatenate(held_out), np.cumsum([0, *map(len, held_out)])
    affordable = len(folds) <= _MOST_FITS and len(folds) * len(pool) <= _MOST_ROWS_FITTED
    count = len(folds) if affordable else min(len(folds), _BLOCKS)
    for block in np.array_split(np.arange(len(folds)), count):
        name = " to ".join(dict.fromkeys(names[folds[at]] for at in block[[0, -1]]))
        applied = np.concatenate([members[folds[at]] for at in block])
        yield Turn(name, pool, applied, ends[[block[0], block[-1] + 1]])


def straddling(design: Design, role: Role) -> str | None:
    """Names the units, or else the ids, that would both fit a calibrator and be scored by it."""
    rows = np.flatnonzero(design.having(role) | design.having(Role.TEST))
    split = np.zeros(len(rows), np.intp) if design.folds is None else design.folds.codes[rows]
    layout = Layout(
        names=design.folds.names if design.folds else [""],
        split=split,
        rows=rows,
        roles=None if design.roles is None or role == Role.TEST else design.roles[rows],
        repeat=repeat_of_folds(design),
    )
    for kind, labels in (("units", design.units), ("ids", design.ids)):
        if labels and len(labels) < design.rows and len(shared := layout.overlap(labels)[1]):
            return (
                f"the {kind} {listing(sorted(labels.values.take(np.unique(shared)).to_pylist()))}"
            )
    return None
