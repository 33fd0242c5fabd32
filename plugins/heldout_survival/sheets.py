"""Survival's tables: observed curves by risk group, and what is known at each horizon."""

from typing import Any

import numpy as np

from heldout.plugin import Array, Sheet, Sorted, Target, running_total
from heldout_survival.timeline import Timeline, cumulative_incidence, timeline

_CURVE_POINTS = 200


def _follow_up(target: Target, line: Timeline, times: Array) -> dict[str, Array]:
    """The state of follow-up just after each time."""
    passed, at_risk = line.passed(times), line.at_risk()

    def so_far(name: str) -> Array:
        weight = 1.0 if line.weight is None else line.weight
        return running_total(target[name][line.rows] * weight)[passed]

    ends = {"events": so_far("event")}
    if "competing" in target:
        curve = {"incidence": cumulative_incidence(target, line, times)}
        ends["competing"] = so_far("competing")
    else:
        curve = {"survival": line.survival.at(times)}
    censored = np.maximum(at_risk[0] - at_risk[passed] - sum(ends.values()), 0)
    return {**curve, "at_risk": at_risk[passed], **ends, "censored": censored}


def _risk_groups(target: Target) -> list[Array]:
    """Masks of about equal weight, lowest risk first. Equal risks stay together."""
    risk = target["risk"] if "risk" in target else -target["survival"].mean(axis=1)
    ranked, groups = Sorted(risk, target.weight), target["risk_groups"]
    cuts = [ranked.at(step / groups) for step in range(1, groups)]
    cuts = list(np.minimum(cuts, np.nextafter(ranked.ordered[-1], -np.inf)))
    bounds = zip([-np.inf, *cuts], [*cuts, np.inf], strict=True)
    return [mask for low, high in bounds if (mask := (risk > low) & (risk <= high)).any()]


def _curves(target: Target) -> dict[str, Any]:
    curves = []
    for group, mask in enumerate(_risk_groups(target), 1):
        line = timeline(target).only(mask)
        steps = line.time[target["event"][line.rows]]
        if len(steps) > _CURVE_POINTS:
            steps = steps[np.linspace(0, len(steps) - 1, _CURVE_POINTS).astype(int)]
        times = np.unique([0, *steps, line.time[-1]])
        curves.append(
            {"group": np.full(len(times), group), "time": times} | _follow_up(target, line, times)
        )
    return {name: np.concatenate([curve[name] for curve in curves]) for name in curves[0]}


def _horizons(target: Target) -> dict[str, Any]:
    times = np.array(target["horizon_times"])
    columns = {"horizon": times} | _follow_up(target, timeline(target), times)
    if "survival" in target:
        mean = np.average(target["survival"], axis=0, weights=target.weight)
        columns["predicted"] = 1 - mean if "competing" in target else mean
    return columns


SHEETS = (
    Sheet("kaplan_meier", _curves, when=("single_event",)),
    Sheet("cumulative_incidence", _curves, needs=("competing",)),
    Sheet("horizons", _horizons, needs=("horizons",)),
)
