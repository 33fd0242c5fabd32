"""Find slices that are clearly worse than the rest of their column."""

from collections.abc import Iterator, Sequence
from typing import Any

import attrs
import numpy as np

from heldout.kernel.results import Finding
from heldout.kernel.task import Task
from heldout.measure.estimates import Measured
from heldout.measure.formulas import holm
from heldout.measure.intervals.student import p_of_difference
from heldout.measure.results import Results, sense
from heldout.review.phrases import MOST_ALIKE
from heldout.support.arrays import Array
from heldout.support.wording import chance, number, span

_FEWEST_UNITS = 5
_LEAST_RATIO = 1.2
"""How many times further from a perfect score than the rest a slice must be."""
_LEAST_SHARE_OF_RANGE = 0.02


@attrs.frozen(eq=False)
class _Column:
    key: str
    name: str
    labels: Sequence[str]
    groups: Array
    value: Array
    ends: Array
    rest: Array
    p_value: Array
    matters: Array
    """Whether the slice is worse by enough to be of practical interest."""


def slice_findings(targets: Sequence[Results], task: Task[Any], level: float) -> Iterator[Finding]:
    """One finding for all targets and columns, whose tests Holm's method adjusts together."""
    columns = [
        _test(results, keys, *column)
        for results in targets
        if results.slices
        and (keys := list(results.leading(task))[: max(len(task.leading(results.target)), 1)])
        for column in results.slices
        if len(column[-1].groups)
    ]
    if not columns:
        return
    adjusted = holm(np.concatenate([column.p_value for column in columns]))
    worse = np.flatnonzero((adjusted < 1 - level) & np.concatenate([c.matters for c in columns]))
    if not len(worse):
        return
    starts, named = np.cumsum([0] + [len(column.groups) for column in columns]), []
    for position in worse[np.argsort(adjusted[worse], kind="stable")][:MOST_ALIKE]:
        index = int(starts.searchsorted(position, "right")) - 1
        column, at = columns[index], position - starts[index]
        named.append(
            f"{column.name}={column.labels[column.groups[at]]} has {column.key} "
            f"{number(column.value[at])} ({level * 100:g}% CI {span(*column.ends[:, at])}) against "
            f"{number(column.rest[at])} (adjusted p {chance(adjusted[position])})"
        )
    yield Finding(
        "WEAK_SLICE",
        "warning",
        f"Clearly worse than the rest in {len(worse):,} of {np.isfinite(adjusted).sum():,} slices "
        f"tested: {'; '.join(named)}{'; and others' * (len(worse) > len(named))}.",
        "Report such a slice apart, and look at how its rows differ.",
    )


def names_slice(finding: Finding, column: str, group: str, key: str | None = None) -> bool:
    return (
        finding.code == "WEAK_SLICE"
        and f" {column}={group} has {f'{key} ' if key else ''}" in finding.message
    )


def _test(
    results: Results, keys: Sequence[str], name: str, labels: Sequence[str], slices: Measured
) -> _Column:
    large = slices.units >= _FEWEST_UNITS
    key = min(keys, key=lambda key: int(np.isnan(results.across(slices, key, "low"))[large].sum()))
    metric, value = results.metric(key), results.across(slices, key)
    overall, overall_se = (results.across(results.overall, key, x)[0] for x in ("value", "se"))
    # A small slice's own error can be far too small, so it is at least what its size implies.
    implied = overall_se**2 * results.units / slices.units
    variance = np.maximum(np.nan_to_num(results.across(slices, key, "se")) ** 2, implied)
    degrees = np.fmin(results.across(slices, key, "degrees"), slices.units - 1)

    defined = ~np.isnan(value)
    rest, rest_variance = np.full(len(value), overall), np.full(len(value), overall_se**2)
    rest_units = np.full(len(value), results.units)
    if defined.sum() > 1:
        weight = slices.weight / slices.weight.sum() * defined
        rest = _of_others(weight * value) / _of_others(weight)
        rest_variance = _of_others(weight**2 * variance) / _of_others(weight) ** 2
        rest_units = _of_others(slices.units * defined)

    p_value = p_of_difference(value - rest, [variance, rest_variance], [degrees, rest_units - 1])
    withheld = np.isnan(results.across(slices, key, "low"))
    p_value[withheld | (np.minimum(slices.units, rest_units) < _FEWEST_UNITS)] = np.nan

    shortfall, (floor, ceiling) = (rest - value) * sense(metric), metric.range
    best = ceiling if sense(metric) > 0 else floor
    least = (_LEAST_RATIO - 1) * np.abs(rest - best) if np.isfinite(best) else 0
    if np.isfinite(ceiling - floor):
        least = np.maximum(least, _LEAST_SHARE_OF_RANGE * (ceiling - floor))
    ends = np.array([results.across(slices, key, end) for end in ("low", "high")])
    return _Column(key, name, labels, slices.groups, value, ends, rest, p_value, shortfall > least)


def _of_others(values: Array) -> Array:
    """For each slice, the sum over the others."""
    known = np.where(np.isfinite(values), values, 0)
    return np.asarray(known.sum() - known)
