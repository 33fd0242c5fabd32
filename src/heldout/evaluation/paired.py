"""Measure paired differences: between models, against a baseline, or before and after a step."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple

import attrs
import numpy as np

from heldout.evaluation.source import Later, Source
from heldout.kernel.key import Key
from heldout.kernel.metric import Metric
from heldout.kernel.results import Difference
from heldout.measure.contrasts import Pair, contrasts, differences, tested_by_ratio
from heldout.measure.engine import Measured
from heldout.measure.estimates import Plan
from heldout.measure.request import Request
from heldout.measure.selection import Selection

_FEW_CARRIERS = 30


class Paired(NamedTuple):
    gaps: dict[Key, Difference]
    measured: Measured
    slices: Sequence[tuple[Measured, list[dict[Key, Difference]]]] = ()
    """For each slice column, the gaps of each of its groups."""


def measure_paired(
    source: Source,
    select: Callable[[Any], Selection],
    pair: Pair,
    metrics: Sequence[Metric],
    plan: Plan,
    *,
    by_slice: bool = False,
) -> Later[Paired]:
    """Where a few large or hard units carry a difference of losses, their ratio is tested.

    Such a unit scales both losses, and that cancels in the ratio.
    """
    plan = attrs.evolve(plan, differences=True)
    first = source.measure(Request(select, pair, contrasts(metrics, pair), plan, by_slice))
    reach = {metric.name: metric.range[1] - metric.range[0] for metric in metrics}

    def gaps_of(measured: Measured, ratios: Measured | None, group: int) -> dict[Key, Difference]:
        gaps, carried = differences(measured, pair, group), _carried(measured, group)
        for key, log_ratio in differences(ratios, pair, group).items() if ratios else ():
            gaps[key] = tested_by_ratio(gaps[key], log_ratio) if key.name in carried else gaps[key]
        return {key: _within(gap, reach[key.name]) for key, gap in gaps.items()}

    @cache
    def result() -> Paired:
        each = [first().overall, *first().slices]
        carried = {name for measured in each for name in _carried(measured, slice(None))}
        ratios: Sequence[Measured | None] = [None] * len(each)
        if losses := [metric for metric in metrics if metric.name in carried and _is_loss(metric)]:
            asked = Request(select, pair, contrasts(losses, pair, ratios=True), plan, by_slice)
            second = source.measure(asked)()
            ratios = [second.overall, *second.slices]
        overall, *slices = (
            (measured, [gaps_of(measured, own, group) for group in range(len(measured.groups))])
            for measured, own in zip(each, ratios, strict=True)
        )
        return Paired(overall[1][0], each[0], slices)

    return result


def _carried(measured: Measured, group: int | slice) -> set[str]:
    return {x.metric.name for x in measured.metrics if (x.carriers[group] < _FEW_CARRIERS).any()}


def _within(gap: Difference, reach: float) -> Difference:
    if gap.low is None or gap.high is None or -reach <= gap.low <= gap.high <= reach:
        return gap
    return attrs.evolve(gap, low=max(gap.low, -reach), high=min(gap.high, reach))


def _is_loss(metric: Metric) -> bool:
    return bool(metric.finish and metric.better == "lower" and metric.range == (0, np.inf))
