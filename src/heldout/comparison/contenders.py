"""The models that may be the best: each against all the others at once (Gupta 1965; Hsu 1984)."""

from collections.abc import Mapping, Sequence
from functools import cache

import numpy as np
import scipy

from heldout.kernel.results import Difference
from heldout.support.arrays import Array


@np.errstate(all="ignore")
def chance_of_trailing(
    models: Sequence[str], gaps: Mapping[tuple[str, str], Difference], sense: int
) -> Array:
    """For each model: if it were the best, the chance that some other would lead it this clearly.

    `sense` is 1 if higher is better, and -1 if lower is. Pairs without a test do not count.
    """
    place = {name: at for at, name in enumerate(models)}
    trails_by, se = np.full((2, len(models), len(models)), np.nan)
    for (first, second), gap in gaps.items():
        if gap.value is not None and gap.p_value is not None:
            pair = place[first], place[second]
            first_leads_by = -scipy.special.ndtri(gap.p_value / 2) * np.sign(gap.value) * sense
            trails_by[pair], trails_by[pair[::-1]] = -first_leads_by, first_leads_by
            se[pair] = se[pair[::-1]] = gap.se or np.nan

    chances = np.ones(len(models))
    for model, own in enumerate(trails_by):
        if len(rivals := np.flatnonzero(~np.isnan(own))):
            correlation = _mean_correlation(se[model, rivals], se[np.ix_(rivals, rivals)])
            chances[model] = _maximum_exceeds(own[rivals].max(), len(rivals), correlation)
    return chances


def _mean_correlation(to_model: Array, between_rivals: Array) -> float:
    """Of one model's differences from its rivals, from the standard errors of all pairs.

    Cov(a − b, a − c) = (Var(a − b) + Var(a − c) − Var(b − c)) / 2.
    """
    variances = to_model**2
    covariances = (np.add.outer(variances, variances) - between_rivals**2) / 2
    correlations = covariances / np.outer(to_model, to_model)
    known = correlations[np.isfinite(correlations)]
    return float(known.mean().clip(0, 0.95)) if len(known) else 0.0


def _maximum_exceeds(z: float, count: int, correlation: float) -> float:
    """For standard normal variables that are equally correlated, through their common factor."""
    nodes, weights = _normal_quadrature()
    each_below = scipy.special.ndtr((z - np.sqrt(correlation) * nodes) / np.sqrt(1 - correlation))
    return float(np.average(1 - each_below**count, weights=weights))


@cache
def _normal_quadrature() -> tuple[Array, Array]:
    return np.polynomial.hermite_e.hermegauss(64)
