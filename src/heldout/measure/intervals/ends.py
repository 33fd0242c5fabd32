"""Values that do not vary between units: bound a perfect one, and withhold any other's interval."""

from collections.abc import Callable
from typing import Any

import numpy as np

from heldout.measure.estimates import Estimates, Plan
from heldout.measure.grouping import Grouping
from heldout.support.arrays import Array


def unseen_share(units: Any, grouping: Grouping, plan: Plan) -> Any:
    """The largest share of units that could differ, where none of this many did."""
    return 1 - ((1 - plan.level) / 2) ** (grouping.fold_factor / units)


def from_the_end(estimates: Estimates, share: Array) -> Array:
    """The value if this share of the units lay at the other end of its range."""
    lost = estimates.metric.hints.get("shortfall", np.asarray)(share)
    return np.asarray(estimates.value + lost * (sum(estimates.metric.range) - 2 * estimates.value))


def finalise(
    estimates: Estimates, units: Array, plan: Plan, bound_of_perfect: Callable[[], Array] | None
) -> None:
    """Replace or withhold intervals of no width, and explain those that are missing.

    `bound_of_perfect` bounds a value that is at the end of its range.
    """
    value = estimates.value
    estimates.se[np.isinf(estimates.se)] = np.nan
    width, rounding = estimates.high - estimates.low, 1e-12 * np.abs(value)
    if ((width > rounding) & (width < np.inf)).all() and units.min() > 1:
        return

    flat, lacking = width <= rounding, np.isnan(estimates.low)
    single_unit = np.broadcast_to((units < 2)[:, None], flat.shape)
    if plan.differences:
        estimates.p_value[flat] = np.where(value[flat] == 0, 1, np.nan)
        flat &= value != 0
    elif bound_of_perfect and np.isfinite(estimates.metric.range).all() and (flat | lacking).any():
        bound = bound_of_perfect()
        perfect = (flat | lacking) & np.isin(value, estimates.metric.range) & ~np.isnan(bound)
        perfect &= ~(estimates.invalid_draws > 0) & ~single_unit
        estimates.set(perfect, low=np.minimum(value, bound), high=np.maximum(value, bound))
        estimates.set(perfect, method="clopper_pearson_units", se=np.nan, variance=0, reason=None)
        flat &= ~perfect

    estimates.withhold_interval(single_unit, "no interval: there is only one independent unit")
    estimates.withhold_interval(flat, "no interval: the value does not vary between units")
    estimates.set(flat, variance=0)
    estimates.withhold_interval(
        ~np.isfinite(estimates.high - estimates.low),
        "no interval: the value is undefined once one of the units is left out",
    )
    estimates.p_value[single_unit | np.isnan(value)] = np.nan
