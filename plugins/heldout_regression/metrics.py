"""Regression metrics. Residuals are prediction − truth."""

import math
from collections.abc import Callable, Mapping
from statistics import NormalDist

import numpy as np
import scipy

from heldout.plugin import Array, Metric, Quantiles, Target, Traits, count, quantile_sketch
from heldout_regression.residuals import (
    ROBUST_SCATTER,
    centred,
    in_order,
    residual,
    uncertainty,
    z_score,
)

_POINT: Traits = {"task": "regression", "needs": ("truth", "prediction")}
_SPREAD: Traits = {
    "task": "regression",
    "needs": ("truth", "prediction", "uncertainty"),
    "defined_by": ("label_error",),
}
_LOSS: Traits = {"better": "lower", "range": (0, math.inf)}
_SIZE: Traits = {"better": "none", "range": (0, math.inf)}


def squared_error(target: Target) -> Array:
    return np.square(target.cached(residual))


def absolute_error(target: Target) -> Array:
    return np.abs(target.cached(residual))


def _truth(target: Target) -> Array:
    return np.asarray(target["truth"])


def centred_residual(target: Target) -> Array:
    return centred(target, residual)


def centred_residual_squared(target: Target) -> Array:
    return np.square(target.cached(centred_residual))


def centred_truth(target: Target) -> Array:
    return centred(target, _truth)


def centred_truth_squared(target: Target) -> Array:
    return np.square(target.cached(centred_truth))


def _scatter(total: Array, squares: Array, rows: Array) -> Array:
    """The sum of squares about the mean. What is within rounding of 0 is 0."""
    scatter = squares - total * total / rows
    return np.where(scatter <= 1e-13 * squares, 0, scatter)


def _sd(total: Array, squares: Array, rows: Array) -> Array:
    return np.asarray(np.sqrt(_scatter(total, squares, rows) / rows))


def _r2(errors: Array, total: Array, squares: Array, rows: Array) -> Array:
    return np.asarray(1 - errors / _scatter(total, squares, rows))


def _half_z_squared(target: Target) -> Array:
    return np.asarray(0.5 * target.cached(z_score) ** 2)


def gaussian_nll(target: Target) -> Array:
    scale = np.log(target["uncertainty"]) + 0.5 * math.log(2 * math.pi)
    return np.asarray(scale + target.cached(_half_z_squared))


def crps(target: Target) -> Array:
    """The closed form for a normal forecast (Gneiting and Raftery 2007)."""
    z = target.cached(z_score)
    density = np.exp(-target.cached(_half_z_squared)) / math.sqrt(2 * math.pi)
    standard = z * scipy.special.erf(z / math.sqrt(2)) + 2 * density - 1 / math.sqrt(math.pi)
    return np.asarray(target["uncertainty"] * standard)


def _coverage(percent: int) -> Metric:
    reach = NormalDist().inv_cdf(0.5 + percent / 200)
    description = f"Share of true values inside the predicted {percent}% normal interval."
    return Metric.share_of(
        f"coverage_{percent}",
        lambda target: np.abs(target.cached(z_score)) <= reach,
        count,
        **(_SPREAD | {"better": "none", "description": description}),
    )


def _percentiles(
    name: str,
    values: Callable[[Target], Array],
    terms: Mapping[float, float],
    description: str,
    traits: Traits,
) -> Metric:
    return Metric.from_ranking(
        name,
        lambda target: Quantiles(target, in_order(target, values), terms),
        **(traits | {"description": description, "in_parts": quantile_sketch(values, terms)}),
    )


def _mean(name: str, tally: Callable[[Target], Array], description: str, traits: Traits) -> Metric:
    return Metric.mean_of_tally(name, tally, **(traits | {"description": description}))


_R2: Traits = {
    **_POINT,
    "better": "higher",
    "range": (-math.inf, 1),
    "undefined": "the true values do not vary",
    "description": "1 − squared error / the true values' own sum of squares.",
}

METRICS = [
    Metric.mean_of_tally(
        "rmse",
        squared_error,
        then=np.sqrt,
        **(_POINT | _LOSS | {"description": "Root mean squared residual."}),
    ),
    _mean("mse", squared_error, "Mean squared residual.", _POINT | _LOSS),
    _mean("mae", absolute_error, "Mean absolute residual.", _POINT | _LOSS),
    _mean("bias", residual, "Mean of prediction − truth.", _POINT | {"better": "zero"}),
    Metric.from_totals(
        "sd",
        _sd,
        centred_residual,
        centred_residual_squared,
        count,
        **(_POINT | _LOSS | {"description": "Standard deviation of the residuals (ddof 0)."}),
    ),
    Metric.from_totals(
        "r2", _r2, squared_error, centred_truth, centred_truth_squared, count, **_R2
    ),
    _percentiles(
        "median_offset", residual, {0.5: 1}, "Median residual.", _POINT | {"better": "zero"}
    ),
    _percentiles(
        "robust_scatter",
        residual,
        ROBUST_SCATTER,
        "(P84 − P16) / 2 of the residuals.",
        _POINT | _LOSS,
    ),
    _percentiles(
        "z_median",
        z_score,
        {0.5: 1},
        "Median of z, the residual over its uncertainty.",
        _SPREAD | {"better": "zero"},
    ),
    _percentiles(
        "z_robust_scatter",
        z_score,
        ROBUST_SCATTER,
        "(P84 − P16) / 2 of z: about 1 if the uncertainties are right, more if they are too small.",
        _SPREAD | _SIZE,
    ),
    *(
        _percentiles(
            f"pred_unc_p{percent}",
            uncertainty,
            {percent / 100: 1},
            f"The {percent}th percentile of the uncertainties.",
            _SPREAD | _SIZE,
        )
        for percent in (16, 50, 84)
    ),
    _mean(
        "gaussian_nll",
        gaussian_nll,
        "Mean negative log density of the truth under the predicted normal distribution.",
        _SPREAD | {"better": "lower"},
    ),
    _mean("crps", crps, "Continuous ranked probability score.", _SPREAD | _LOSS),
    _coverage(68),
    _coverage(95),
]
