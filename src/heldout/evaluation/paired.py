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


def measure_paired(
    source: Source,
    select: Callable[[Any], Selection],
    pair: Pair,
    metrics: Sequence[Metric],
    plan: Plan,
) -> Later[Paired]:
    """Where a few large or hard units carry a difference of losses, their ratio is tested.

    Such a unit scales both losses, and that cancels in the ratio.
    """
    plan = attrs.evolve(plan, differences=True)
    first = source.measure(Request(select, pair, contrasts(metrics, pair), plan))

    @cache
    def result() -> Paired:
        gaps = differences(measured := first().overall, pair)
        carried = {x.metric.name for x in measured.metrics if (x.carriers < _FEW_CARRIERS).any()}
        if losses := [metric for metric in metrics if metric.name in carried and _is_loss(metric)]:
            second = source.measure(
                Request(select, pair, contrasts(losses, pair, ratios=True), plan)
            )
            for key, log_ratio in differences(second().overall, pair).items():
                gaps[key] = tested_by_ratio(gaps[key], log_ratio)
        reach = {metric.name: metric.range[1] - metric.range[0] for metric in metrics}
        return Paired({key: _within(gap, reach[key.name]) for key, gap in gaps.items()}, measured)

    return result


def _within(gap: Difference, reach: float) -> Difference:
    if gap.low is None or gap.high is None or -reach <= gap.low <= gap.high <= reach:
        return gap
    return attrs.evolve(gap, low=max(gap.low, -reach), high=min(gap.high, reach))


def _is_loss(metric: Metric) -> bool:
    return bool(metric.finish and metric.better == "lower" and metric.range == (0, np.inf))
