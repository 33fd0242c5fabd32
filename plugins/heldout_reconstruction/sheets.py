"""Reconstruction's tables: the error of each feature, and the best and worst rows."""

from typing import Any

import numpy as np

from heldout.plugin import Array, Sheet, Target
from heldout_reconstruction.errors import errors

_EXTREMES = 3


def _axis(target: Target, repeats: int = 1) -> dict[str, Array]:
    facts = {"feature": "features", "wavelength": "wavelengths"}
    return {name: np.tile(target[fact], repeats) for name, fact in facts.items() if fact in target}


def _feature_sums(target: Target) -> list[Array]:
    weight = target.rows if target.weight is None else target.weight.sum()
    return [np.array(weight, float), target.cached(errors).by_feature]


def _feature_errors(target: Target, weight: Array, sums: Array) -> dict[str, Any]:
    truth, signed, absolute, squared = sums / weight
    return _axis(target) | {
        "rmse": np.sqrt(squared),
        "mae": absolute,
        "bias": signed,
        "mean_truth": truth,
        "mean_prediction": truth + signed,
    }


def _lowest(values: Array, count: int) -> Array:
    """Positions, lowest value first."""
    chosen = np.argpartition(values, count - 1)[:count]
    return chosen[np.argsort(values[chosen])]


def _extreme_rows(target: Target) -> dict[str, Any]:
    found, count = target.cached(errors), min(_EXTREMES, (target.rows + 1) // 2)
    rows = np.concatenate([_lowest(found.squared, count), _lowest(-found.squared, count)])
    shown = target.take(rows)
    about = {
        "kind": np.repeat(["best", "worst"], count),
        "rank": np.tile(np.arange(1, count + 1), 2),
        "row": shown["row"] + 1,
        "rmse": np.sqrt(found.squared[rows]),
        "spectral_angle": found.angle[rows],
    }
    return {
        **{name: np.repeat(values, len(target["features"])) for name, values in about.items()},
        **_axis(target, len(rows)),
        **{side: shown[side].astype(float).ravel() for side in ("truth", "prediction")},
    }


SHEETS = (
    Sheet("feature_errors", _feature_errors, _feature_sums),
    Sheet("extreme_rows", _extreme_rows),
)
