"""Intervals where rows depend in several crossed ways, as readers × cases do.

The variances of the groupings add, less that of the groups on which all agree (Cameron, Gelbach
and Miller 2011). Each side's reach is added up alike, which keeps each grouping's degrees of
freedom and skew (Zou and Donner 2008).
"""

from collections.abc import Sequence

import numpy as np

from heldout.measure.estimates import Estimates, Plan
from heldout.measure.formulas import critical_value, two_sided_p
from heldout.support.arrays import Array


@np.errstate(all="ignore")
def combine(each: Sequence[Estimates], common: Estimates, plan: Plan) -> None:
    """Give the first of them the interval of all together."""
    first, value = each[0], each[0].value

    def together(*spreads: Array) -> Array:
        *apart, shared = np.square(spreads)
        total = np.sum(apart, axis=0) - (len(apart) - 1) * np.nan_to_num(shared)
        return np.asarray(np.sqrt(np.maximum(total, np.max(apart, axis=0))))

    every, (floor, ceiling) = [*each, common], first.metric.range
    below = together(*(value - x.low for x in every))
    above = together(*(x.high - value for x in every))
    had = ~np.isnan(first.low)
    low, high = np.maximum(value - below, floor), np.minimum(value + above, ceiling)
    first.set_interval(had, "crossed", low, high, together(*(x.se for x in every)))
    if plan.differences:
        distance = np.where(value == 0, 0, value / np.where(value > 0, below, above))
        np.copyto(first.p_value, two_sided_p(distance * critical_value(plan.level)), where=had)
    for other in each[1:]:
        first.void_interval(had & np.isnan(other.low), other.reason)
