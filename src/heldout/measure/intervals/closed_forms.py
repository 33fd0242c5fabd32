"""Intervals by formula: of shares and means of independent rows, and of percentiles."""

import numpy as np

from heldout.kernel.metric import Metric
from heldout.measure.estimates import Estimates, Plan
from heldout.measure.formulas import clipped, clopper_pearson, critical_value, two_sided_p
from heldout.measure.intervals.spread import Spread, scaled
from heldout.measure.quantiles import Quantiles
from heldout.measure.totals import UnitTotals
from heldout.support.arrays import Array


def add_binomial(estimates: Estimates, where: Array, part: Array, rows: Array, plan: Plan) -> None:
    share = part / rows
    low, high = clopper_pearson(part, rows, plan.level)
    se = np.sqrt(share * (1 - share) / rows)
    estimates.set(
        where, method="clopper_pearson", low=low, high=high, se=se, degrees=np.maximum(rows - 1, 1)
    )


def add_t(
    estimates: Estimates, where: Array, total: Array, squares: Array, rows: Array, plan: Plan
) -> None:
    """For a mean of independent rows. A root of the mean takes the roots of its bounds."""
    metric, mean = estimates.metric, total / rows
    scatter = squares - total * mean
    se = np.sqrt(np.where(scatter > 1e-13 * squares, scatter, 0) / (rows * (rows - 1)))
    margin = critical_value(plan.level, rows - 1) * se
    if (then := metric.then) is None:
        low, high = clipped(mean, margin, metric.range)
    else:
        floor, ceiling = metric.range
        low, high = np.fmax(then(mean - margin), floor), np.fmin(then(mean + margin), ceiling)
        se = (then(mean + se / 1e3) - then(mean - se / 1e3)) * 500
    method = "paired_t" if plan.differences else "t"
    estimates.set(where, method=method, low=low, high=high, se=se, degrees=rows - 1)
    if plan.differences:
        estimates.set(where, p_value=two_sided_p(mean / se, rows - 1))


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
        slope = (metric.then(first + step) - metric.then(first - step)) / (2 * step)
        factor *= np.nan_to_num(slope)
    moments = scaled(np.array([variance, skew, tails]) * rows, factor)
    return Spread("adjusted_jackknife", rows, *moments)


def add_woodruff(
    estimates: Estimates,
    group: int,
    statistic: Quantiles,
    spread: Spread,
    unit_totals: UnitTotals,
    plan: Plan,
) -> None:
    """For one percentile: the interval of the share of rows below it, turned back into values."""
    ((share, slope),) = statistic.slopes.items()
    fold_factor = unit_totals.grouping.fold_factor[group, 0]
    variance, rows = np.ravel(spread.variance)[0], statistic.size.rows
    # Ties, or a few alike units, must not claim more than independent rows would give.
    variance_of_share = np.fmax(share * (1 - share) / rows, variance / slope**2)
    effective_units = unit_totals.effective_units[group, 0] if plan.interval == "auto" else np.inf
    degrees = Spread("", spread.units, 1.0).effective_degrees(effective_units)
    se_of_share = np.sqrt(variance_of_share * fold_factor)

    def bounds(critical: float) -> Array:
        if plan.interval != "auto":
            return np.array(statistic.around(share, critical * se_of_share)[:2])
        # The shares at which a test would not reject. Past the sample's end, the slope goes on.
        shares = share + np.array([-1, 1]) * (critical * se_of_share + 0.25 / rows)
        inside = shares.clip(0, 1)
        ends = [statistic.percentile(x) for x in inside] + slope * (shares - inside)
        return np.asarray(ends.clip(*estimates.metric.range))

    critical, usual = critical_value(plan.level, degrees), critical_value(0.95, degrees)
    estimates.low[group], estimates.high[group] = ends = bounds(critical)
    estimates.se[group], estimates.method[group] = np.sqrt(variance * fold_factor), spread.method
    # Where clusterings are crossed, the longer side stands for the interval.
    reach = np.abs((ends if plan.level == 0.95 else bounds(usual)) - statistic.value).max()
    varies = variance > (1e-13 * statistic.value) ** 2
    estimates.variance[group], estimates.degrees[group] = varies * (reach / usual) ** 2, degrees
