"""Intervals where rows depend in several crossed ways, as readers × cases do.

The variances of the groupings add, less that of the groups on which all agree (Cameron, Gelbach
and Miller 2011). Each side's reach is added up alike, which keeps each grouping's degrees of
freedom and skew (Zou and Donner 2008).
"""

from collections.abc import Sequence

import numpy as np

from heldout.measure.estimates import Estimates, Plan
from heldout.measure.formulas import critical_value, two_sided_p
from heldout.measure.intervals.methods import NO_VARIATION, ONE_UNIT
from heldout.support.arrays import Array


@np.errstate(all="ignore")
def combine(each: Sequence[Estimates], common: Estimates, plan: Plan, nested: bool) -> None:
    """Give the first of them the interval of all together.

    A grouping that does not vary, such as seeds that agree or a slice of one reader, adds nothing.
    With `nested`, the first is only the rows, which can say nothing of the others.
    """
    first, value = each[0], each[0].value
    idle = [np.isin(x.reason, [ONE_UNIT, NO_VARIATION]) for x in each]
    counted = len(each) - np.sum(idle, axis=0)

    def together(*spreads: Array) -> Array:
        *apart, shared = np.square(spreads)
        squares = np.where(idle, 0, apart)
        total = squares.sum(axis=0) - (counted - 1) * np.nan_to_num(shared)
        return np.asarray(np.sqrt(np.maximum(total, squares.max(axis=0))))

    every, (floor, ceiling) = [*each, common], first.metric.range
    below = together(*(value - x.low for x in every))
    above = together(*(x.high - value for x in every))
    low, high = np.maximum(value - below, floor), np.minimum(value + above, ceiling)
    known = (counted > 0) & ~np.isnan(low)
    first.set_interval(known, "crossed", low, high, together(*(x.se for x in every)))
    first.reason[known] = None
    if plan.differences:
        distance = np.where(value == 0, 0, value / np.where(value > 0, below, above))
        np.copyto(first.p_value, two_sided_p(distance * critical_value(plan.level)), where=known)
    for other, is_idle in zip(each[1:], idle[1:], strict=True):
        lone = nested & np.equal(other.reason, ONE_UNIT)
        first.void_interval(lone, "no interval: these rows lie in one period of time")
        first.void_interval(np.isnan(other.low) & ~is_idle, other.reason)
