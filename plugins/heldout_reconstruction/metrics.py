"""Reconstruction's metrics. Errors pool all cells; angles are per row."""

from collections.abc import Callable
from typing import Unpack

import numpy as np

from heldout.plugin import Array, Metric, Target, Traits, count
from heldout_reconstruction.errors import errors


def mean_over_fit_rows(
    name: str,
    values: Callable[[Target], Array],
    unfit_truth: Callable[[Target], Array],
    flaw: str,
    **traits: Unpack[Traits],
) -> Metric:
    """A metric that is the mean of row values, which are NaN where either side has a flaw.

    A flawed truth leaves its row out. A flawed prediction voids the mean, since leaving that row
    out would flatter the model.

    Parameters:
        name, traits: As for any Metric.
        values: (target) -> each row's value.
        unfit_truth: (target) -> a mask of the rows whose truth has the flaw.
        flaw: In words, to follow "has".

    >>> ratio = mean_over_fit_rows(
    ...     "ratio", lambda x: x["prediction"].sum(1) / x["truth"].sum(1),
    ...     lambda x: x["truth"].sum(1) == 0, "a sum of 0", task="reconstruction", better="none",
    ... )
    """

    def total(target: Target) -> Array:
        return np.asarray(np.nan_to_num(values(target)))

    def fit(target: Target) -> Array:
        return ~unfit_truth(target)

    def failed(target: Target) -> Array:
        return np.asarray(np.isnan(values(target)) & target.cached(fit))

    def finish(total: Array, rows: Array, failures: Array) -> Array:
        return np.where(failures > 0, np.nan, total / rows)

    def undefined(_: Target, total: Array, rows: Array, failures: Array) -> str:
        return f"{'a prediction' if failures else 'every true row'} has {flaw}"

    traits["undefined"] = undefined
    return Metric.from_totals(name, finish, total, fit, failed, **traits)


def _squared(target: Target) -> Array:
    return target.cached(errors).squared


def _decibels(squared: Array, data_range: float) -> Array:
    """NaN where there is no error, and so no finite ratio."""
    return np.asarray(
        20 * np.log10(data_range) - 10 * np.log10(np.where(squared > 0, squared, np.nan))
    )


def _row_decibels(target: Target) -> Array:
    return np.asarray(np.nan_to_num(_decibels(_squared(target), target["data_range"])))


def _psnr(description: str, undefined: str) -> Traits:
    return {
        "task": "reconstruction",
        "better": "higher",
        "needs": ("truth", "prediction", "data_range"),
        "defined_by": ("data_range",),
        "undefined": f"{undefined} exact, so the ratio is infinite",
        "description": description,
    }


def _traits(description: str, top: float = np.inf) -> Traits:
    return {
        "task": "reconstruction",
        "better": "lower",
        "range": (0, top),
        "needs": ("truth", "prediction"),
        "description": description,
    }


METRICS = [
    Metric.mean_of_tally(
        "rmse", _squared, then=np.sqrt, **_traits("Root mean squared error over all cells.")
    ),
    Metric.mean_of_tally(
        "mae",
        lambda target: target.cached(errors).absolute,
        **_traits("Mean absolute error over all cells."),
    ),
    Metric.mean_of_tally(
        "bias",
        lambda target: target.cached(errors).signed,
        **_traits("Mean of prediction minus truth.")
        | {"better": "zero", "range": (-np.inf, np.inf)},
    ),
    Metric.mean_of_tally(
        "mean_row_rmse",
        lambda target: np.sqrt(_squared(target)),
        **_traits("Mean of each row's own RMSE."),
    ),
    Metric.from_totals(
        "psnr",
        lambda squared, rows, data_range: _decibels(squared / rows, data_range),
        _squared,
        count,
        **_psnr("Peak signal-to-noise ratio over all cells, in decibels.", "every row is")
        | {"given": ("data_range",)},
    ),
    Metric.from_totals(
        "mean_row_psnr",
        lambda total, rows, exact: np.where(exact > 0, np.nan, total / rows),
        _row_decibels,
        count,
        lambda target: _squared(target) == 0,
        **_psnr("Mean of each row's own PSNR, in decibels.", "a row is"),
    ),
    mean_over_fit_rows(
        "spectral_angle",
        lambda target: target.cached(errors).angle,
        lambda target: target.cached(errors).blank_truth,
        "zero norm, and so no direction",
        **_traits("Mean angle between true and predicted rows, in radians.", np.pi),
    ),
    Metric.from_totals(
        "zero_norm_spectra",
        np.asarray,
        lambda target: np.isnan(target.cached(errors).angle),
        **_traits("Rows whose truth or prediction is all zeros.")
        | {"better": "none", "interval": False},
    ),
]
