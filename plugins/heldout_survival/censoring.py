"""Inverse probability of censoring weights (IPCW). They are infinite where the curve G is 0."""

from typing import Any

import attrs
import numpy as np

from heldout.plugin import Array, Design, Target
from heldout_survival.timeline import Timeline, ended, timeline

UNWEIGHABLE = "the censoring curve has fallen to 0"
_MOST_FOLDS = 100


def with_training_curve(target: Target, design: Design, pool_folds: bool) -> Target:
    """Add each row's weights, from the curve of its own training rows, where there are any."""
    declared = design.lists_training
    # Leave-one-out would cost a curve per row, each all but equal to the curve of all rows.
    if not declared and (pool_folds or not 1 < len(design.folds or ()) <= _MOST_FOLDS):
        return target
    known = np.ones(design.rows, bool) if target.has_truth is None else target.has_truth
    known = known if design.weight is None else known & (design.weight > 0)
    line = Timeline.of(attrs.evolve(target, weight=design.weight)).only(known)
    horizons = np.array(target.facts.get("horizon_times", ()))
    case, control = np.ones(design.rows), np.ones((design.rows, len(horizons)))
    for training, test in design.splits():
        members = np.zeros(design.rows, bool)
        members[test if training is None or not known[training].any() else training] = True
        curve = line.only(members).censoring
        members &= declared  # declared training rows are scored too, to show overfitting
        members[test] = True
        weighed = line.only(members)
        case[weighed.rows] = 1 / (curve.before if "competing" in target else curve.at)(weighed.time)
        control[weighed.rows] = 1 / curve.at(horizons)
    return target.with_arrays(case_weight=case, control_weight=control)


class Censoring:
    """The weights of the rows being scored. Get it through `target.cached`.

    A curve from training rows is fixed. Any other is fitted on these rows, so it is fitted again
    for each draw, and each row has an influence through it.
    """

    cases: Array
    """Per row, 1 / G at its own time, as in scikit-survival. With competing events it is G just
    before that time, as in riskRegression. They differ where a censoring is tied with it."""
    controls: Array
    """Rows × horizons of 1 / G at the horizon."""

    def __init__(self, target: Target, *, own: bool = False) -> None:
        self._curve, self.ended = None, ended(target)
        if "case_weight" in target and not own:
            self.cases, self.controls = target["case_weight"], target["control_weight"]
            return
        line = timeline(target)
        self._curve, self._row_step = line.censoring, np.empty(target.rows, np.intp)
        just_before = own or "competing" in target
        self._row_step[line.rows] = (
            np.arange(target.rows) if just_before else line.passed(line.time)
        )
        self._horizon_step = line.passed(np.array(target.facts.get("horizon_times", ())))
        self._steps = self._curve.steps()
        self.cases, controls = (1 / self._steps[at] for at in (self._row_step, self._horizon_step))
        self.controls = np.broadcast_to(controls, (target.rows, len(controls)))

    def growth(self, counts: Array) -> tuple[Any, Any]:
        """The factors by which a draw changes the weights: per row, and per horizon."""
        if self._curve is None:
            return 1.0, 1.0
        growth = np.where(self._steps > 0, self._steps / self._curve.steps(counts), 1)
        return growth.take(self._row_step, axis=-1), growth.take(self._horizon_step, axis=-1)

    def recounted(self, counts: Array) -> tuple[Array, Any]:
        """The counts times each row's growth, and each horizon's growth.

        Where a draw's curve is 0 it has no later row, which leaves its scores undefined anyway.
        """
        by_row, by_horizon = (np.where(np.isinf(x), 0, x) for x in self.growth(counts))
        return counts * by_row, by_horizon

    def influence(self, by_case: Array, by_horizon: Array | None = None) -> Array | float:
        """Through the curve, given a statistic's derivatives by the logarithms of the weights."""
        if self._curve is None:
            return 0.0
        slopes = np.bincount(self._row_step, by_case, len(self._steps))
        if by_horizon is not None:
            np.add.at(slopes, self._horizon_step, by_horizon)
        return -self._curve.influence(slopes)


def own_censoring(target: Target) -> Censoring:
    """From these rows alone, and just before each one's time: the weights that add up to 1."""
    return Censoring(target, own=True)
