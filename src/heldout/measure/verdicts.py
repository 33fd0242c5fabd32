"""Turn standard errors into intervals, and decide which intervals cannot be stood behind."""

from collections.abc import Callable
from typing import Any

import numpy as np

from heldout.measure.estimates import Estimates, Plan
from heldout.measure.intervals import (
    clipped,
    clopper_pearson,
    critical_value,
    on_fitting_scale,
    two_sided_p,
)
from heldout.support.arrays import Array


def from_error(
    found: Estimates, where: Array, se: Array, freedom: Array, method: Any, plan: Plan
) -> None:
    """Student's t on the metric's own scale or, with infinite `freedom`, the plain normal form."""
    margin, bounds = critical_value(plan.level, np.maximum(freedom, 1)) * se, found.metric.range
    low, high = on_fitting_scale(found.value, margin, bounds)
    if (normal := np.isinf(freedom)).any():
        plain_low, plain_high = clipped(found.value, margin, bounds)
        low, high = np.where(normal, plain_low, low), np.where(normal, plain_high, high)
    found.set_interval(where, method, low, high, se)
    if plan.differences:
        p_value = two_sided_p(found.value / se, np.maximum(freedom, 1))
        np.copyto(found.p_value, p_value, where=where)
    if freedom.min() < 1:
        found.void_interval(where & (freedom < 1), "no interval: it rests on a single unit")


def settle(found: Estimates, units: Array, plan: Plan, rarest: Callable[[], Array] | None) -> None:
    """Replace or withdraw intervals of no width, and explain those that are missing.

    `rarest` counts the units behind a tally's rarest class, which bound a perfect score.
    """
    found.se[np.isinf(found.se)] = np.nan
    width, rounding = found.high - found.low, 1e-12 * np.abs(found.value)
    if ((width > rounding) & (width < np.inf)).all() and units.min() > 1:
        return
    flat = width <= rounding
    floor, ceiling = found.metric.range
    if plan.differences:
        found.p_value[flat] = np.where(found.value[flat] == 0, 1, np.nan)
        flat &= found.value != 0
    elif rarest and np.isfinite([floor, ceiling]).all() and (flat | np.isnan(found.low)).any():
        perfect = (flat | np.isnan(found.low)) & np.isin(found.value, (floor, ceiling))
        perfect &= ~(found.invalid_draws > 0)
        shares = clopper_pearson((found.value == ceiling) * rarest(), rarest(), plan.level)
        low, high = (floor + (ceiling - floor) * share for share in shares)
        perfect &= (units > 1)[:, None]
        found.set_interval(perfect, "clopper_pearson_units", low, high, np.nan)
        found.reason[perfect] = None
        flat &= ~perfect
    single = np.broadcast_to((units < 2)[:, None], flat.shape)
    found.void_interval(single, "no interval: there is only one independent unit")
    found.void_interval(flat, "no interval: the value does not vary between units")
    found.void_interval(
        ~np.isfinite(found.high - found.low),
        "no interval: the value is undefined once one of the units is left out",
    )
    found.p_value[single | np.isnan(found.value)] = np.nan
