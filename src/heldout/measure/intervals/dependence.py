"""Allow for all that the rows share: crossed clusters, time, seeds, and their training rows."""

from collections.abc import Mapping, Sequence

import numpy as np

from heldout.kernel.key import Key
from heldout.measure.estimates import Estimates, Measured, Plan
from heldout.measure.formulas import critical_value, on_fitting_scale, two_sided_p
from heldout.measure.intervals.student import add_bounds, pooled_degrees
from heldout.support.arrays import Array


@np.errstate(all="ignore")
def cross(
    each: Sequence[Estimates], intersection: Estimates, counted: Array, is_seeds: Array, plan: Plan
) -> None:
    """Give the first the interval of all together. `each` has the values under one clustering.

    The variances add, less what they share, which is that of their intersection (Cameron, Gelbach
    and Miller 2011). `counted` is clusterings × groups.
    """
    first = each[0]
    if first.failure or not first.metric.interval:
        return
    counted = counted[:, :, None]
    count = counted.sum(axis=0)
    variances = np.where(counted, [x.variance for x in each], 0)
    variances[variances < 1e-16 * variances.max(axis=0)] = 0  # rounding
    shared = np.nan_to_num(intersection.variance)
    total = np.maximum(variances.sum(axis=0) - (count - 1) * shared, variances.max(axis=0))
    degrees = pooled_degrees(total, variances, np.array([x.degrees for x in each]))
    skew = (variances * np.nan_to_num([x.skew for x in each])).sum(axis=0) / variances.sum(axis=0)
    contributors = np.where(counted, [x.effective_contributors for x in each], np.nan)
    bias = np.fmax.reduce(np.where(counted, [x.bias for x in each], np.nan))
    seed_variance = np.maximum(variances[is_seeds].sum(axis=0) - shared, 0)

    # With nothing to add up, one clustering speaks for all: one without an interval, or the widest.
    widths = np.nan_to_num([x.high - x.low for x in each], nan=0)
    chosen = np.where(counted, np.where(np.isnan(variances), np.inf, widths), -1).argmax(axis=0)
    crossed = ((variances > 0).sum(axis=0) > 1) & ~np.isnan(total)
    for position, estimates in enumerate(each[1:], 1):
        first.take_interval(estimates, ~crossed & (chosen == position))

    first.set(crossed, se=np.sqrt(total), degrees=degrees, skew=skew, bias=bias, reason=None)
    first.set(crossed, effective_contributors=np.fmin.reduce(contributors))
    first.set(True, seed_variance=seed_variance)
    add_bounds(first, crossed, "crossed", plan)


@np.errstate(all="ignore")
def add_unmatched_seeds(
    gaps: Measured, sides: Sequence[Measured], seeds: Sequence[int], plan: Plan
) -> None:
    """For differences between models with other seeds: each side's seeds count for that side."""
    for gap, *each in zip(gaps.metrics, *(side.metrics for side in sides), strict=True):
        variances = np.array([gap.variance, *(np.nan_to_num(x.seed_variance) for x in each)])
        degrees = np.array(np.broadcast_arrays(gap.degrees, *(count - 1 for count in seeds)))
        total = variances.sum(axis=0)
        where = total > gap.variance
        gap.set(
            where, se=np.sqrt(total), degrees=pooled_degrees(total, variances, degrees), reason=None
        )
        add_bounds(gap, where, "crossed", plan)


def finish(measured: Measured, overall: Measured) -> None:
    """Allow for what a histogram can have changed, and say in each method what went into it."""
    if measured.held_fixed is not None and overall.held_fixed is not None:
        measured.within[:] |= (measured.held_fixed & ~overall.held_fixed).any(axis=0)
    marks = {"+folds": measured.spans_folds, "+within": measured.within}
    marked = {mark: groups for mark, groups in marks.items() if groups is not None and groups.any()}
    for estimates in measured.metrics:
        if estimates.metric.in_parts:
            bound, (floor, ceiling) = estimates.error_bound, estimates.metric.range
            low, high = (
                np.maximum(estimates.low - bound, floor),
                np.minimum(estimates.high + bound, ceiling),
            )
            estimates.set(bound > 0, low=low, high=high)
        for mark, groups in marked.items():
            estimates.method[groups[:, None] & ~np.isnan(estimates.low)] += mark


@np.errstate(all="ignore")
def allow_for_refits(overall: Measured, refit_gaps: Mapping[Key, Array], plan: Plan) -> None:
    """Widen each interval to that of the variation from training, where that is wider.

    Each gap is between two runs on disjoint halves of the units (Nadeau and Bengio 2003). Its
    square is twice the variance on half of the units, and so four times that on all.
    """
    for estimates in overall.metrics if refit_gaps else ():
        gaps = [refit_gaps.get(key, np.array([np.nan])) for key in estimates.keys]
        degrees = np.array([np.count_nonzero(~np.isnan(x)) for x in gaps])
        se = np.sqrt(np.array([np.nansum(x**2) for x in gaps]) / degrees) / 2
        where = (2 * degrees > [len(x) for x in gaps]) & ~np.isnan(estimates.low)
        margin = critical_value(plan.level, degrees) * se
        low, high = on_fitting_scale(estimates.value, margin, estimates.metric.range)
        p_value = two_sided_p(np.nan_to_num(estimates.value / se), degrees)
        estimates.set(
            where,
            low=np.minimum(estimates.low, low),
            high=np.maximum(estimates.high, high),
            se=np.fmax(estimates.se, se),
            p_value=np.maximum(estimates.p_value, p_value),
        )
        estimates.method[where] += "+refits"
