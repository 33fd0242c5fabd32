"""The gap between a column's highest and lowest slice, allowing for having picked those two."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from heldout.kernel.results import Estimate
from heldout.measure.estimates import Measured
from heldout.measure.formulas import critical_value
from heldout.measure.results import Results
from heldout.review.slices import implied_se

_MOST_CONTENDERS = 300


def gap(results: Results, key: str, slices: Measured, level: float) -> Estimate:
    """Each pair's interval combines the reaches of its two slices (Zou and Donner 2008).

    The high end is the highest of any pair. The low end holds for all pairs at once (Bonferroni),
    so it stays at 0 where the slices differ only by chance.
    """
    value, low, high = (results.across(slices, key, x) for x in ("value", "low", "high"))
    if len(value) < 2 or np.isnan(value).any():
        return Estimate(None, reason="it needs two slices or more, and a value in each")
    if np.isnan(low).any():
        return Estimate(float(np.ptp(value)), reason="no interval: a slice has none")
    degrees = np.fmax(np.fmin(results.across(slices, key, "degrees"), slices.units - 1), 1)
    pairs = len(value) * (len(value) - 1) / 2
    joint = critical_value(1 - (1 - level) / pairs, degrees) / critical_value(level, degrees)
    least_reach = critical_value(level) * implied_se(results, key, slices)
    floor, ceiling = results.metric(key).range
    below = np.maximum(value - low, np.minimum(least_reach, value - floor))
    above = np.maximum(high - value, np.minimum(least_reach, ceiling - value))

    def furthest(sign: int, up: Any, down: Any) -> float:
        """Over pairs: the first's value less the second's, moved by their combined reach."""
        first = np.argsort(-(value + sign * up))[:_MOST_CONTENDERS, None]
        second = np.argsort(value - sign * down)[:_MOST_CONTENDERS]
        ends = value[first] - value[second] + sign * np.hypot(up[first], down[second])
        return float(ends[first != second].max())

    least, most = furthest(-1, below * joint, above * joint), furthest(1, above, below)
    return Estimate(float(np.ptp(value)), max(least, 0), min(most, ceiling - floor), "extremes")


def gap_table(each: Sequence[Results], keys: Sequence[str], level: float) -> dict[str, list[Any]]:
    """Of the given keys, and of every metric that has a single value."""
    rows = []
    for results in each:
        own = [x for x in results.estimates if x in keys or not results.metric(x).per]
        for column, names, slices in (x for x in results.slices if len(x[2].groups) > 1):
            for key in (key for key in own if results.metric(key).interval):
                x, value = gap(results, key, slices, level), results.across(slices, key)
                ends = [
                    None if x.value is None else names[slices.groups[pick(value)]]
                    for pick in (np.argmin, np.argmax)
                ]
                rows.append((column, key, x.value, x.low, x.high, *ends, x.reason))
    header = ("by", "metric", "value", "low", "high", "lowest", "highest", "reason")
    return {name: [row[at] for row in rows] for at, name in enumerate(header)}
