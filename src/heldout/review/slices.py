"""Find slices that are clearly worse than the rest of their column."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from heldout.kernel.results import Finding
from heldout.kernel.task import Task
from heldout.measure.estimates import Measured
from heldout.measure.formulas import holm
from heldout.measure.intervals.student import p_of_difference
from heldout.measure.results import Results, sense
from heldout.review.document import WeakSlice
from heldout.review.phrases import MOST_ALIKE
from heldout.support.arrays import Array
from heldout.support.wording import chance, counted, number, span

_FEWEST_UNITS = 5
_LEAST_RATIO = 1.2
"""How many times further from a perfect score than the rest a slice must be."""
_LEAST_SHARE_OF_RANGE = 0.02
_LEAST_BIAS = 0.1
"""For a signed error, in standard deviations of one unit's."""


class _Tests(NamedTuple):
    """Of one value, in each slice of one column."""

    by: str
    key: str
    names: Sequence[str]
    codes: Array
    value: Array
    low: Array
    high: Array
    rest: Array
    p_value: Array
    matters: Array


def weak_slices(targets: Sequence[Results], task: Task[Any], level: float) -> list[WeakSlice]:
    """Each one's headline first. Holm's method adjusts all targets, columns and metrics as one."""
    each = [
        _test(results, key, by, names, slices)
        for results in targets
        for key in (_screened_keys(results, task) if results.slices else ())
        for by, names, slices in results.slices
        if len(slices.groups)
    ]
    if not each:
        return []
    adjusted = holm(np.concatenate([tests.p_value for tests in each]))
    ends = np.cumsum([len(tests.value) for tests in each])
    return [
        WeakSlice(
            by=tests.by,
            group=tests.names[tests.codes[at]],
            metric=tests.key,
            value=float(tests.value[at]),
            low=float(tests.low[at]),
            high=float(tests.high[at]),
            rest=float(tests.rest[at]),
            p_value=float(p_value[at]),
        )
        for tests, p_value in zip(each, np.split(adjusted, ends[:-1]), strict=True)
        for at in np.flatnonzero((p_value < 1 - level) & tests.matters).tolist()
    ]


def slice_findings(
    weak: Sequence[WeakSlice], targets: Sequence[Results], level: float
) -> Iterator[Finding]:
    by_slice = {(x.by, x.group): x for x in reversed(weak)}
    named = [
        f"{x.by}={x.group} has {x.metric} {number(x.value)} ({level * 100:g}% CI "
        f"{span(x.low, x.high)}) against a mean of {number(x.rest)} in the others "
        f"(adjusted p {chance(x.p_value)})"
        for x in sorted(by_slice.values(), key=lambda x: x.p_value)[:MOST_ALIKE]
    ]
    if named:
        every = max(sum(len(x.groups) for *_, x in results.slices) for results in targets)
        yield Finding(
            "WEAK_SLICE",
            "warning",
            f"Clearly worse than the rest in {len(by_slice):,} of {counted(every, 'slice')}: "
            f"{'; '.join(named)}{'; and others' * (len(by_slice) > len(named))}.",
            "Report such a slice apart, and look at how its rows differ.",
        )


def implied_se(results: Results, key: str, slices: Measured) -> Array:
    """That of each slice if it were like all rows. A small slice's own can be far too small."""
    overall_se = results.across(results.overall, key, "se")[0]
    return np.asarray(np.nan_to_num(overall_se) * np.sqrt(results.units / slices.units))


def _screened_keys(results: Results, task: Task[Any]) -> list[str]:
    """The headline, the featured metrics, and signed errors, which show a shift."""
    featured = task.featured(results.target)
    keys = [results.headline(task) or ""]
    for estimates in results.overall.metrics:
        metric = estimates.metric
        if metric.better == "zero" or (metric.title in featured and not metric.per):
            keys += (results.texts[key] for key in estimates.keys)
    metrics = {key: results.metric(key) for key in keys if key}
    # Noise raises a biased value, and raises it most in the smallest slice.
    return [key for key, x in metrics.items() if x.better != "none" and "bias" not in x.hints]


def _test(results: Results, key: str, by: str, names: Sequence[str], slices: Measured) -> _Tests:
    value, low, high, se, degrees = (
        results.across(slices, key, x) for x in ("value", "low", "high", "se", "degrees")
    )
    overall, overall_se = (results.across(results.overall, key, x)[0] for x in ("value", "se"))
    variance = np.fmax(se, implied_se(results, key, slices)) ** 2
    degrees = np.fmin(degrees, slices.units - 1)

    defined = ~np.isnan(value)
    rest, rest_variance = np.full(len(value), overall), np.full(len(value), overall_se**2)
    rest_units = np.full(len(value), results.units)
    if defined.sum() > 1:
        weight = slices.weight / slices.weight.sum() * defined
        rest = _of_others(weight * value) / _of_others(weight)
        rest_variance = _of_others(weight**2 * variance) / _of_others(weight) ** 2
        rest_units = _of_others(slices.units * defined)
    p_value = p_of_difference(value - rest, [variance, rest_variance], [degrees, rest_units - 1])
    p_value[np.isnan(low) | (np.minimum(slices.units, rest_units) < _FEWEST_UNITS)] = np.nan

    # One extreme slice moves the others' mean, so a slice must also be worse than their median.
    matters = _is_worse(results, key, value, rest)
    if defined.sum() > 2:
        matters &= _is_worse(results, key, value, _median_of_others(value))
    if results.metric(key).better == "zero":
        matters &= (low > 0) | (high < 0)
    matters &= (rest < low) | (rest > high)
    return _Tests(by, key, names, slices.groups, value, low, high, rest, p_value, matters)


def _is_worse(results: Results, key: str, value: Array, others: Array) -> Array:
    """By enough to be of practical interest."""
    metric = results.metric(key)
    if metric.better == "zero":
        unit_sd = results.across(results.overall, key, "se")[0] * np.sqrt(results.units)
        further_out = np.minimum(np.abs(value), np.sign(value) * (value - others))
        return np.asarray(further_out > _LEAST_BIAS * unit_sd)
    floor, ceiling = metric.range
    best = ceiling if sense(metric) > 0 else floor
    least = (_LEAST_RATIO - 1) * np.abs(others - best) if np.isfinite(best) else 0
    if np.isfinite(ceiling - floor):
        least = np.maximum(least, _LEAST_SHARE_OF_RANGE * (ceiling - floor))
    return np.asarray((others - value) * sense(metric) > least)


def _median_of_others(values: Array) -> Array:
    ordered, rank = np.sort(values), values.argsort().argsort()
    last = np.count_nonzero(~np.isnan(values)) - 2
    middle = (ordered[at + (rank <= at)] for at in (last // 2, (last + 1) // 2))
    return np.asarray(sum(middle) / 2)


def _of_others(values: Array) -> Array:
    """For each slice, the sum over the others."""
    known = np.where(np.isfinite(values), values, 0)
    return np.asarray(known.sum() - known)
