"""From a value and its variance to bounds. Degrees of freedom are set here and nowhere else."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from heldout.measure.estimates import Estimates, Plan
from heldout.measure.formulas import (
    clipped,
    clopper_pearson,
    critical_value,
    on_fitting_scale,
    two_sided_p,
)
from heldout.measure.quantiles import Quantiles
from heldout.support.arrays import Array


class Spread(NamedTuple):
    """What the units' deviations add up to. Each field broadcasts to groups × values."""

    method: Any
    variance: Any
    units: Any
    """Those that bear on the value: for sensitivity, only those with a positive row."""
    rarest: Any = np.inf
    """Of two samples that are held against each other, the units in the smaller."""
    folds: Any = 1
    """Each fold's deviations are taken from a value of its own."""


def degrees_of_freedom(spread: Spread) -> Any:
    degrees = np.maximum(spread.units - spread.folds, spread.units > 1, dtype=float)
    if spread.rarest is not np.inf:
        degrees = np.minimum(degrees, 2 * (spread.rarest - 1))
    normal = spread.method == "delong"
    return degrees if normal is False else np.where(normal, np.inf, degrees)


def add_bounds(estimates: Estimates, where: Array, spread: Spread, plan: Plan) -> None:
    """Student's t on the metric's own scale or, for DeLong, the plain normal form."""
    degrees, se = degrees_of_freedom(spread), np.sqrt(spread.variance)
    value, limits = estimates.value, estimates.metric.range
    margin = critical_value(plan.level, usable := np.maximum(degrees, 1)) * se
    low, high = on_fitting_scale(value, margin, limits)
    if degrees.max() == np.inf:
        normal = np.isinf(degrees)
        plain_low, plain_high = clipped(value, margin, limits)
        low, high = np.where(normal, plain_low, low), np.where(normal, plain_high, high)
    estimates.set_interval(where, spread.method, low, high, se)
    if plan.differences:
        sure = np.maximum(np.abs(value) - np.nan_to_num(estimates.error_bound), 0)
        np.copyto(estimates.p_value, two_sided_p(sure / se, usable), where=where)
    if degrees.min() < 1 and (lone := where & (degrees < 1) & (spread.units > 0)).any():
        estimates.void_interval(lone, "no interval: it rests on a single unit")


def add_binomial(estimates: Estimates, where: Array, part: Array, rows: Array, plan: Plan) -> None:
    se = np.sqrt(part / rows * (1 - part / rows) / rows)
    estimates.set_interval(where, "clopper_pearson", *clopper_pearson(part, rows, plan.level), se)


def add_t(
    estimates: Estimates, where: Array, total: Array, squares: Array, rows: Array, plan: Plan
) -> None:
    """For a mean of independent rows. A root of the mean takes the roots of its bounds."""
    metric, mean = estimates.metric, total / rows
    scatter = squares - total * mean
    se = np.sqrt(np.where(scatter > 1e-13 * squares, scatter, 0) / (rows * (rows - 1)))
    degrees = degrees_of_freedom(Spread("t", se**2, rows))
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


def add_woodruff(
    estimates: Estimates, group: int, statistic: Quantiles, spread: Spread, plan: Plan
) -> None:
    """For one percentile: the interval of the share of rows below it, turned back into values."""
    ((share, slope),) = statistic.slopes.items()
    variance = np.ravel(spread.variance)[0]
    # Ties, or a few alike units, must not claim more than independent rows would give.
    of_share = np.fmax(share * (1 - share) / statistic.size.rows, variance / slope**2)
    degrees = float(degrees_of_freedom(spread._replace(rarest=np.inf)))
    margin = critical_value(plan.level, degrees) * np.sqrt(of_share)
    estimates.low[group], estimates.high[group], _ = statistic.around(share, margin)
    estimates.se[group], estimates.method[group] = np.sqrt(variance), spread.method


def widen(estimates: Estimates) -> None:
    """Allow for what a histogram can have changed."""
    bound, (floor, ceiling) = estimates.error_bound, estimates.metric.range
    estimates.low[:] = np.maximum(estimates.low - bound, floor)
    estimates.high[:] = np.minimum(estimates.high + bound, ceiling)


def settle(
    estimates: Estimates, units: Array, plan: Plan, rarest: Callable[[], Array] | None = None
) -> None:
    """Replace or withdraw intervals of no width, and explain those that are missing.

    `rarest` counts the units behind a tally's rarest class, which bound a perfect score.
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
    elif rarest and np.isfinite([floor, ceiling]).all() and (flat | lacking).any():
        perfect = (flat | lacking) & np.isin(value, (floor, ceiling))
        perfect &= ~(estimates.invalid_draws > 0) & (units > 1)[:, None]
        shares = clopper_pearson((value == ceiling) * rarest(), rarest(), plan.level)
        low, high = (floor + (ceiling - floor) * share for share in shares)
        estimates.set_interval(perfect, "clopper_pearson_units", low, high, np.nan)
        estimates.reason[perfect] = None
        flat &= ~perfect
    single = np.broadcast_to((units < 2)[:, None], flat.shape)
    estimates.void_interval(single, "no interval: there is only one independent unit")
    estimates.void_interval(flat, "no interval: the value does not vary between units")
    estimates.void_interval(
        ~np.isfinite(estimates.high - estimates.low),
        "no interval: the value is undefined once one of the units is left out",
    )
    estimates.p_value[single | np.isnan(value)] = np.nan
