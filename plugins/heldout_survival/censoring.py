"""Inverse probability of censoring weights (IPCW). They are infinite where the curve G is 0."""

import attrs
import numpy as np

from heldout.plugin import Array, Design, Role, Target
from heldout_survival.timeline import Timeline, timeline

UNWEIGHABLE = "the censoring curve has fallen to 0"


def with_training_curve(target: Target, design: Design, pool_folds: bool) -> Target:
    """Add each row's weights, from the curve of its own training rows, where there are any."""
    declared = design.scored == Role.TEST and bool(design.having(Role.TRAIN).any())
    # Leave-one-out would need a curve per row, each next to the curve of all rows.
    if not declared and (design.folds is None or len(design.folds) < 2 or pool_folds):
        return target
    known = np.ones(design.rows, bool) if target.has_truth is None else target.has_truth
    known = known if design.weight is None else known & (design.weight > 0)
    line = Timeline.of(attrs.evolve(target, weight=design.weight)).only(known)
    horizons = np.array(target.facts.get("horizon_times", ()))
    case, control = np.ones(design.rows), np.ones((design.rows, len(horizons)))
    for training, test in design.splits():
        members = np.zeros(design.rows, bool)
        members[test if training is None or not known[training].any() else training] = True
        source = line.only(members)
        members &= declared  # declared training rows are scored too, to show overfitting
        members[test] = True
        weighed = line.only(members)
        case[weighed.rows] = 1 / source.uncensored(weighed.time)
        control[weighed.rows] = 1 / source.uncensored(horizons)
    return target.with_arrays(case_weight=case, control_weight=control)


def case_weights(target: Target) -> Array:
    """1 / G at each row's own time. Without training rows, G is that of the rows being scored."""
    if "case_weight" in target:
        return np.asarray(target["case_weight"])
    line, weights = timeline(target), np.empty(target.rows)
    weights[line.rows] = 1 / line.uncensored(line.time)
    return weights


def control_weights(target: Target) -> Array:
    """Rows × horizons of 1 / G at the horizon."""
    if "control_weight" in target:
        return np.asarray(target["control_weight"])
    weights = 1 / timeline(target).uncensored(np.array(target["horizon_times"]))
    return np.broadcast_to(weights, (target.rows, len(weights)))
