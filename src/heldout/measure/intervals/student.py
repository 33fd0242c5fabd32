"""From the spread of the deviations to a standard error, and from that to bounds and a p-value."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from heldout.measure.estimates import Estimates, Plan
from heldout.measure.formulas import clipped, critical_value, on_logit_or_log_scale, two_sided_p
from heldout.measure.intervals.spread import Spread
from heldout.measure.totals import UnitTotals
from heldout.support.arrays import Array

_NORMAL, _T_OF_FIVE = 1.959963984540054, 2.570581835636314
"""The critical values at 95%, with infinite and with five degrees of freedom."""
_ROUNDING = 1e-13
_NEAR_ZERO = 0.05
"""As a share of a difference's size."""


def add_interval(
    estimates: Estimates, where: Array, spread: Spread, unit_totals: UnitTotals, plan: Plan
) -> None:
    varies = ~(spread.variance <= (_ROUNDING * estimates.value) ** 2)
    variance = np.where(varies, spread.variance, 0)
    estimates.set(where, se=np.sqrt(variance * unit_totals.grouping.fold_factor))
    if plan.interval == "auto":
        degrees = spread.effective_degrees(unit_totals.effective_units)
        skew = spread.third / np.maximum(variance**1.5, 1e-300)
        skew = np.where(varies & (np.abs(skew) > 1e-6), skew, 0)  # or rounding would pick the side
        estimates.set(where & varies, effective_contributors=variance**2 / spread.fourth)
        estimates.set(where, degrees=degrees, skew=skew)
    else:
        degrees = spread.degrees_of_freedom()
        estimates.set(where, degrees=degrees)
    add_bounds(estimates, where, spread.method, plan)
    if degrees.min() < 1:
        lone = where & (degrees < 1) & (spread.units > 0)
        estimates.withhold_interval(lone, "no interval: it rests on a single unit")


def add_bounds(estimates: Estimates, where: Array, method: Any, plan: Plan) -> None:
    """Student's t on the metric's own scale, from the `se`, `degrees` and `skew` that it holds.

    The interval reaches further on the side to which the deviations are skewed (Johnson 1978).
    """
    value, se, limits = estimates.value, estimates.se, estimates.metric.range
    degrees = np.maximum(estimates.degrees, 1)
    critical = critical_value(plan.level, degrees)
    margin = critical * se
    low, high = on_logit_or_log_scale(value, margin, limits)

    # Between two bounds, the logit has done most of the work. The stretch is set at 95%, so that
    # no p-value depends on the level.
    usual = critical if plan.level == 0.95 else critical_value(0.95, degrees)
    t = _NORMAL if math.isfinite(sum(limits)) else np.minimum(usual, _T_OF_FIVE)
    stretch = np.where(np.isnan(estimates.skew), 0, estimates.skew) * (2 * t**2 + 1) / 6 / usual
    shift = stretch * margin
    # The scale may already reach as far. Where it does not, it is stretched by no more than that.
    further_low, further_high = (
        np.maximum(value - margin, low) + shift,
        np.minimum(value + margin, high) + shift,
    )
    np.minimum(low, np.maximum(further_low, limits[0]), out=low)
    np.maximum(high, np.minimum(further_high, limits[1]), out=high)
    if plan.interval == "classical":  # DeLong's is the plain normal interval
        low, high = np.where(np.isinf(degrees), clipped(value, margin, limits), (low, high))

    if "bias" in estimates.metric.hints:  # no logarithm may keep this bound from the floor
        reach = np.maximum(value - low, critical_value(plan.level) * se)
        lowered = np.maximum(value - estimates.bias - reach, limits[0])
        np.copyto(low, lowered, where=~np.isnan(estimates.bias))
    estimates.set(where, method=method, low=low, high=high)

    if plan.differences:
        distance = np.maximum(np.abs(value) - np.fmax(estimates.error_bound, 0), 0)
        stretch_towards_zero = np.maximum(-np.sign(value) * stretch, 0)
        p_value = two_sided_p(distance / se / (1 + stretch_towards_zero), degrees)
        estimates.set(where, p_value=p_value)


def pooled_degrees(total: Any, variances: Array, degrees: Array) -> Array:
    """Of a variance that is made of several, each along the first axis (Satterthwaite 1946).

    They are never fewer than those of any one part.
    """
    pooled = total**2 / np.where(variances > 0, variances**2 / degrees, 0).sum(axis=0)
    return np.asarray(np.maximum(pooled, np.where(variances > 0, degrees, np.inf).min(axis=0)))


def p_of_difference(gap: Array, variances: Sequence[Array], degrees: Sequence[Array]) -> Array:
    """For two values that share no unit, so that each unit counts for its own side."""
    total = np.sum(variances, axis=0)
    pooled = pooled_degrees(total, np.array(variances), np.maximum(degrees, 1))
    return np.asarray(two_sided_p(gap / np.sqrt(total), pooled))


def agree_with_test(estimates: Estimates, where: Array, plan: Plan) -> None:
    """For a difference whose p-value is another test's: move the end that is nearer 0 to agree."""
    value = estimates.value
    near_end = np.where(value > 0, estimates.low, estimates.high) / value
    side = np.where(estimates.p_value < 1 - plan.level, 1, -1)
    clearance = side * near_end
    # An end that is well on the right side stays. Any other approaches 0, but never reaches it.
    moved = side * value * _NEAR_ZERO**2 / (2 * _NEAR_ZERO - clearance)
    where = where & (clearance < _NEAR_ZERO) & ~np.isnan(estimates.p_value)
    estimates.set(where & (value > 0), low=moved)
    estimates.set(where & (value < 0), high=moved)
