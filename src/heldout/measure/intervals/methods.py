"""From a value and its spread to bounds."""

import math
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from heldout.kernel.metric import Metric
from heldout.measure.estimates import Estimates, Plan
from heldout.measure.formulas import (
    clipped,
    clopper_pearson,
    critical_value,
    on_fitting_scale,
    two_sided_p,
)
from heldout.measure.intervals.spread import Spread, scaled
from heldout.measure.quantiles import Quantiles
from heldout.support.arrays import Array

ONE_UNIT = "no interval: there is only one independent unit"
NO_VARIATION = "no interval: the value does not vary between units"
AtEnd: TypeAlias = Callable[[], Array]
_NORMAL, _T_OF_FIVE = 1.959963984540054, 2.570581835636314
"""The critical values at 95%, with infinite and with five degrees of freedom."""


def unseen_share(units: Any, plan: Plan) -> Any:
    """The largest share of units that could differ, where none of this many did."""
    return 1 - ((1 - plan.level) / 2) ** (plan.design_effect / units)


def from_the_end(estimates: Estimates, share: Array) -> Array:
    """The value if this share of the units lay at the other end of its range."""
    share = estimates.metric.shortfall(share) if estimates.metric.shortfall else share
    return np.asarray(estimates.value + share * (sum(estimates.metric.range) - 2 * estimates.value))


def add_bounds(
    estimates: Estimates, where: Array, spread: Spread, plan: Plan, effective_units: Array
) -> None:
    """Student's t on the metric's own scale or, for DeLong, the plain normal form.

    By default, the degrees of freedom are the effective ones, and the interval reaches further
    on the side to which the deviations are skewed (Johnson 1978).
    """
    value, limits = estimates.value, estimates.metric.range
    se = np.sqrt(spread.variance * plan.design_effect)
    adjusted, stretch = plan.interval == "auto", 0.0
    degrees = spread.effective_degrees(effective_units) if adjusted else spread.degrees_of_freedom()
    reach = critical_value(plan.level, usable := np.maximum(degrees, 1))
    margin = reach * se
    low, high = on_fitting_scale(value, margin, limits)
    if adjusted:
        # Between two bounds, the logit has done most of the work. The stretch is set at 95%, so
        # that no p-value depends on the level.
        usual = reach if plan.level == 0.95 else critical_value(0.95, usable)
        t = _NORMAL if math.isfinite(sum(limits)) else np.minimum(usual, _T_OF_FIVE)
        skew = spread.third / np.maximum(spread.variance**1.5, 1e-300)
        skew = np.where(np.abs(skew) < 1e-6, 0, skew)  # or rounding would pick the side
        stretch = skew * (2 * t**2 + 1) / 6 / usual
        shift = stretch * margin
        below, above = clipped(value + shift, margin, limits)
        np.minimum(low, below, out=low, where=shift < 0)
        np.maximum(high, above, out=high, where=shift > 0)
        np.copyto(estimates.carriers, spread.variance**2 / spread.fourth, where=where)
    elif degrees.max() == np.inf:
        normal, (below, above) = np.isinf(degrees), clipped(value, margin, limits)
        low, high = np.where(normal, below, low), np.where(normal, above, high)
    estimates.set_interval(where, spread.method, low, high, se)
    if plan.differences:
        sure = np.maximum(np.abs(value) - np.fmax(estimates.error_bound, 0), 0)
        p_value = two_sided_p(sure / se / (1 + np.maximum(-np.sign(value) * stretch, 0)), usable)
        np.copyto(estimates.p_value, p_value, where=where)
    if degrees.min() < 1 and (lone := where & (degrees < 1) & (spread.units > 0)).any():
        estimates.void_interval(lone, "no interval: it rests on a single unit")


def allow_for_bias(estimates: Estimates, where: Array, bias: Array, plan: Plan) -> None:
    """For a value that noise can only raise. No logarithm keeps its bound from the floor."""
    reach = np.maximum(estimates.value - estimates.low, critical_value(plan.level) * estimates.se)
    low = np.maximum(estimates.value - bias - reach, estimates.metric.range[0])
    np.copyto(estimates.low, low, where=where & ~np.isnan(estimates.low))


def add_binomial(estimates: Estimates, where: Array, part: Array, rows: Array, plan: Plan) -> None:
    part, rows = part / plan.design_effect, rows / plan.design_effect
    se = np.sqrt(part / rows * (1 - part / rows) / rows)
    estimates.set_interval(where, "clopper_pearson", *clopper_pearson(part, rows, plan.level), se)


def add_t(
    estimates: Estimates, where: Array, total: Array, squares: Array, rows: Array, plan: Plan
) -> None:
    """For a mean of independent rows. A root of the mean takes the roots of its bounds."""
    metric, mean = estimates.metric, total / rows
    scatter = squares - total * mean
    se = np.sqrt(np.where(scatter > 1e-13 * squares, scatter, 0) / (rows * (rows - 1)))
    degrees = Spread("t", rows, se**2).degrees_of_freedom()
    margin = critical_value(plan.level, degrees) * se
    if (then := metric.then) is None:
        low, high = clipped(mean, margin, metric.range)
    else:
        floor, ceiling = metric.range
        low, high = np.fmax(then(mean - margin), floor), np.fmin(then(mean + margin), ceiling)
        se = (then(mean + se / 1e3) - then(mean - se / 1e3)) * 500
    estimates.set_interval(where, "paired_t" if plan.differences else "t", low, high, se)
    if plan.differences:
        np.copyto(estimates.p_value, two_sided_p(mean / se, degrees), where=where)


def spread_of_mean(metric: Metric, rows: Array, *powers: Array) -> Spread:
    """For independent rows, from the sums of their first four powers."""
    first, second, third, fourth = (total / rows for total in powers)
    variance = np.where(second - first**2 > 1e-13 * second, second - first**2, 0)
    # Under a large offset, the higher moments are lost to rounding.
    known = variance > 1e-5 * second
    skew = (third - first * (3 * second - 2 * first**2)) * known
    tails = (fourth - first * (4 * third - first * (6 * second - 3 * first**2))) * known
    factor = 1 / np.sqrt(rows * (rows - 1))
    if metric.then is not None:
        step = np.sqrt(variance / rows) / 1e3
        factor *= np.nan_to_num(
            (metric.then(first + step) - metric.then(first - step)) / (2 * step)
        )
    return Spread(
        "adjusted_jackknife", rows, *scaled(np.array([variance, skew, tails]) * rows, factor)
    )


def add_woodruff(
    estimates: Estimates,
    group: int,
    statistic: Quantiles,
    spread: Spread,
    plan: Plan,
    effective_units: float,
) -> None:
    """For one percentile: the interval of the share of rows below it, turned back into values."""
    ((share, slope),) = statistic.slopes.items()
    variance = np.ravel(spread.variance)[0]
    # Ties, or a few alike units, must not claim more than independent rows would give.
    of_share = np.fmax(share * (1 - share) / statistic.size.rows, variance / slope**2)
    degrees = Spread("", spread.units, 1.0).effective_degrees(effective_units)
    margin = critical_value(plan.level, degrees) * np.sqrt(of_share * plan.design_effect)
    low, high, slope = statistic.around(share, margin)
    if plan.interval == "auto":
        # The shares at which a test would not reject. Past the sample's end, the slope goes on.
        shares = share + np.array([-1, 1]) * (margin + 0.25 / statistic.size.rows)
        inside = shares.clip(0, 1)
        ends = [statistic.percentile(x) for x in inside] + slope * (shares - inside)
        low, high = ends.clip(*estimates.metric.range)
    estimates.low[group], estimates.high[group] = low, high
    estimates.se[group], estimates.method[group] = (
        np.sqrt(variance * plan.design_effect),
        spread.method,
    )


def widen(estimates: Estimates) -> None:
    """Allow for what a histogram can have changed."""
    bound, (floor, ceiling) = estimates.error_bound, estimates.metric.range
    estimates.low[:] = np.maximum(estimates.low - bound, floor)
    estimates.high[:] = np.minimum(estimates.high + bound, ceiling)


def settle(estimates: Estimates, units: Array, plan: Plan, at_end: AtEnd | None = None) -> None:
    """Replace or withdraw intervals of no width, and explain those that are missing.

    `at_end` bounds a value at the end of its range.
    """
    value = estimates.value
    estimates.se[np.isinf(estimates.se)] = np.nan
    width, rounding = estimates.high - estimates.low, 1e-12 * np.abs(value)
    if ((width > rounding) & (width < np.inf)).all() and units.min() > 1:
        return
    flat, lacking = width <= rounding, np.isnan(estimates.low)
    floor, ceiling = estimates.metric.range
    if plan.differences:
        estimates.p_value[flat] = np.where(value[flat] == 0, 1, np.nan)
        flat &= value != 0
    elif at_end and np.isfinite([floor, ceiling]).all() and (flat | lacking).any():
        perfect = (flat | lacking) & np.isin(value, (floor, ceiling))
        perfect &= ~(estimates.invalid_draws > 0) & (units > 1)[:, None]
        other = at_end()
        perfect &= ~np.isnan(other)
        low, high = np.minimum(value, other), np.maximum(value, other)
        estimates.set_interval(perfect, "clopper_pearson_units", low, high, np.nan)
        estimates.reason[perfect] = None
        flat &= ~perfect
    single = np.broadcast_to((units < 2)[:, None], flat.shape)
    estimates.void_interval(single, ONE_UNIT)
    estimates.void_interval(flat, NO_VARIATION)
    estimates.void_interval(
        ~np.isfinite(estimates.high - estimates.low),
        "no interval: the value is undefined once one of the units is left out",
    )
    estimates.p_value[single | np.isnan(value)] = np.nan
