"""The factor c that rescales uncertainties until z has a robust scatter of 1."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from heldout.plugin import Array, Calibrator, Target
from heldout_regression.normalization import normalized
from heldout_regression.residuals import ROBUST_SCATTER, in_order, z_score


def _fit(target: Target) -> dict[str, Any]:
    factor = math.nan
    if target.rows > 1:
        # The model's errors are normal in the units that it predicts in, if in any.
        z = in_order(normalized(target) if "normalization" in target else target, z_score)
        factor = sum(part * z.at(share) for share, part in ROBUST_SCATTER.items())
    if 0 < factor < math.inf:
        return {"factor": factor}
    return {"factor": 1.0, "warning": "The fitting rows' z-scores have no spread, so c stays 1."}


def _apply(fitted: Mapping[str, Any], uncertainty: Array) -> Array:
    if not 0 < (factor := float(fitted["factor"])) < math.inf:
        raise ValueError("the factor must be positive")
    return np.asarray(uncertainty * factor)


SCALE = Calibrator("scale", "regression", "uncertainty", _fit, _apply)
