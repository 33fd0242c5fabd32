"""From the spread of the deviations to a standard error, and from that to bounds and a p-value."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from heldout.measure.estimates import Estimates, Plan
from heldout.measure.formulas import clipped, critical_value, on_logit_or_log_scale, two_sided_p
from heldout.measure.intervals.spread import Spread
from heldout.measure.totals import UnitTotals
from heldout.support.arrays import Array

_ROUNDING = 1e-13
_LONGEST_REACH = 2
"""In margins. Beside an end of the range, a logit or a logarithm would reach without limit."""
_NEAR_ZERO = 0.05
"""As a share of a difference's size."""


def add_interval(
    estimates: Estimates, where: Array, spread: Spread, unit_totals: UnitTotals, plan: Plan
) -> None:
    varies = ~(spread.variance <= (_ROUNDING * estimates.value) ** 2)
    variance, fold_factor = np.where(varies, spread.variance, 0), unit_totals.grouping.fold_factor
    degrees = spread.degrees_of_freedom()
    if plan.interval == "auto":
        degrees = spread.effective_degrees(unit_totals.effective_units)
        estimates.set(
            where,
            skew=np.where(varies, spread.third / variance**1.5, 0),
            effective_contributors=np.where(varies, variance**2 / spread.fourth, np.nan),
            unseen_fall=spread.unseen_fall * fold_factor,
            unseen_rise=spread.unseen_rise * fold_factor,
        )
    estimates.set(where, se=np.sqrt(variance * fold_factor), degrees=degrees)
    add_bounds(estimates, where, spread.method, plan)
    on_one_unit = where & (degrees < 1) & (spread.units > 0)
    estimates.withhold_interval(on_one_unit, "no interval: it rests on a single unit")


def add_bounds(estimates: Estimates, where: Array, method: Any, plan: Plan) -> None:
    """Student's t, from the `se`, `degrees`, `skew` and unseen rows that the estimates hold."""
    value, limits = estimates.value, estimates.metric.range
    degrees = np.maximum(estimates.degrees, 1)
    margin = critical_value(plan.level, degrees) * estimates.se
    if plan.interval == "auto":
        below, above = reaches(value, margin, estimates.skew, limits)
        # The rule of three: at 95%, a kind of row that was never seen may be due three times.
        unseen_rows = -np.log(1 - plan.level)
        below = np.fmax(below, unseen_rows * estimates.unseen_fall)
        above = np.fmax(above, unseen_rows * estimates.unseen_rise)
        below += np.fmax(estimates.bias, 0)
        low, high = np.maximum(value - below, limits[0]), np.minimum(value + above, limits[1])
        low[np.isnan(margin)] = high[np.isnan(margin)] = np.nan
    else:
        is_delong = np.isinf(degrees)  # whose interval is the plain normal one
        on_scale = on_logit_or_log_scale(value, margin, limits)
        low, high = np.where(is_delong, clipped(value, margin, limits), on_scale)
    estimates.set(where, method=method, low=low, high=high)
    if plan.differences:
        estimates.set(where, p_value=_p_value(estimates, degrees))


def reaches(value: Any, margin: Any, skew: Any, limits: tuple[float, float]) -> tuple[Array, Array]:
    """How far the interval reaches below and above the value. `margin` is t × SE.

    Each side takes the longer of two: what the logit or log scale gives, and the margin stretched
    towards the side to which the deviations are skewed. `skew` is Σd³/(Σd²)^1.5, from −1 to 1.
    """
    low, high = on_logit_or_log_scale(value, margin, limits)
    below = np.fmax(value - low, margin * (1 - skew))
    above = np.fmax(high - value, margin * (1 + skew))
    return np.minimum(below, _LONGEST_REACH * margin), np.minimum(above, _LONGEST_REACH * margin)


def _p_value(estimates: Estimates, degrees: Array) -> Array:
    """One less the level at which the interval of a difference would just reach 0."""
    value = estimates.value
    distance = np.maximum(np.abs(value) - np.fmax(estimates.error_bound, 0), 0)
    stretch = 1 + np.fmax(-np.sign(value) * estimates.skew, 0)
    by_t = two_sided_p(distance / (estimates.se * stretch), degrees)
    by_unseen = np.exp(
        -distance / np.where(value > 0, estimates.unseen_fall, estimates.unseen_rise)
    )
    p_value = np.where(distance == 0, 1, np.fmax(by_t, by_unseen))
    return np.where(np.isnan(estimates.se), np.nan, p_value)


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
    """For a difference whose p-value is from another test than its interval.

    Move the bound that is nearer 0, so that the interval excludes 0 exactly when p < 1 − level.
    """
    value = estimates.value
    near_bound = np.where(value > 0, estimates.low, estimates.high) / value
    excludes_zero = np.where(estimates.p_value < 1 - plan.level, 1, -1)
    clearance = excludes_zero * near_bound  # negative where the bound disagrees with the test
    # This curve joins the unmoved bounds smoothly and tends to 0, so that intervals still nest.
    moved = excludes_zero * value * _NEAR_ZERO**2 / (2 * _NEAR_ZERO - clearance)
    where = where & (clearance < _NEAR_ZERO) & ~np.isnan(estimates.p_value)
    estimates.set(where & (value > 0), low=moved)
    estimates.set(where & (value < 0), high=moved)
