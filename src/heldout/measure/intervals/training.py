"""Allow for the variation from training, which fixed predictions do not show."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from heldout.measure.estimates import Estimates
from heldout.measure.formulas import critical_value, on_fitting_scale, two_sided_p

FOLD_EFFECT = 1.5
"""In cross-validation, each row trains the models that predict the others. That adds nothing to
the variance of a stable learner's score, and about doubles that of one that only fits noise."""


def mark_folds(estimates: Estimates) -> None:
    given = ~np.isnan(estimates.low)
    estimates.method[given] += "+folds"


def allow_for_refits(
    estimates: Estimates, gaps: Mapping[str, Sequence[float | None]], level: float
) -> None:
    """For the values over all rows. The gaps are by the explicit spelling of each key."""
    for column, (key, record) in enumerate(list(estimates.records())):
        own = gaps.get(key.explicit(), ())
        for name, field in with_refits(record, own, estimates.metric.range, level).items():
            getattr(estimates, name)[0, column] = field


def with_refits(
    estimate: Mapping[str, Any],
    gaps: Sequence[float | None],
    bounds: tuple[float, float],
    level: float,
) -> dict[str, Any]:
    """The fields of an estimate or difference that change once training counts.

    Each gap is between two runs on disjoint halves of the units (Nadeau and Bengio 2003). Its
    square is twice the variance on half of the units, and so four times that on all.
    """
    known = np.array([gap for gap in gaps if gap is not None])
    value, low, high = (estimate[name] for name in ("value", "low", "high"))
    if value is None or low is None or high is None or 2 * len(known) <= len(gaps):
        return {}
    se = np.sqrt(np.mean(known**2)) / 2
    below, above = on_fitting_scale(
        np.float64(value), critical_value(level, len(known)) * se, bounds
    )
    changed: dict[str, Any] = {
        "low": float(min(low, below)),
        "high": float(max(high, above)),
        "se": float(max(estimate["se"] or 0, se)),
        "method": f"{estimate['method']}+refits",
    }
    if se and (p_value := estimate.get("p_value")) is not None:
        changed["p_value"] = float(max(p_value, two_sided_p(value / se, len(known))))
    return changed
