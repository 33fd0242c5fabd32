"""Reconstruction's tables: the error of each feature, and the best and worst rows."""

from typing import Any

import numpy as np

from heldout.plugin import Array, Sheet, Target
from heldout_reconstruction.errors import errors

_EXTREMES = 3


def _along_features(target: Target, **columns: Array) -> dict[str, Array]:
    """A line per value, where the last axis is the features. Bands go in order of wavelength."""
    axis, order = {"feature": np.array(target["features"])}, np.arange(len(target["features"]))
    if "wavelengths" in target:
        axis["wavelength"] = np.array(target["wavelengths"])
        order = axis["wavelength"].argsort()
    columns = axis | columns
    filled = zip(columns, np.broadcast_arrays(*columns.values()), strict=True)
    return {name: values[..., order].ravel() for name, values in filled}


def _feature_sums(target: Target) -> list[Array]:
    weight = target.rows if target.weight is None else target.weight.sum()
    return [np.array(weight, float), target.cached(errors).by_feature]


def _feature_errors(target: Target, weight: Array, sums: Array) -> dict[str, Any]:
    truth, signed, absolute, squared = sums / weight
    return _along_features(
        target,
        rmse=np.sqrt(squared),
        mae=absolute,
        bias=signed,
        mean_truth=truth,
        mean_prediction=truth + signed,
    )


def _lowest(values: Array, count: int) -> Array:
    """Positions, lowest value first. Values that only rounding tells apart go in row order."""
    mantissa, exponent = np.frexp(values)
    coarse = np.ldexp(mantissa.astype(np.float32).astype(float), exponent)
    chosen = np.flatnonzero(coarse <= np.partition(coarse, count - 1)[count - 1])
    return chosen[np.argsort(coarse[chosen], kind="stable")[:count]]


def _extreme_rows(target: Target) -> dict[str, Any]:
    per_row, count = target.cached(errors), min(_EXTREMES, (target.rows + 1) // 2)
    rows = np.concatenate([_lowest(per_row.squared, count), _lowest(-per_row.squared, count)])
    shown = target.take(rows)
    about = {
        "kind": np.repeat(["best", "worst"], count),
        "rank": np.tile(np.arange(1, count + 1), 2),
        "row": shown["row"] + 1,
        "rmse": np.sqrt(per_row.squared[rows]),
        "spectral_angle": per_row.angle[rows],
    }
    return _along_features(
        target,
        **{name: values[:, None] for name, values in about.items()},
        **{side: shown[side].astype(float) for side in ("truth", "prediction")},
    )


SHEETS = (
    Sheet("feature_errors", _feature_errors, _feature_sums),
    Sheet("extreme_rows", _extreme_rows),
)
