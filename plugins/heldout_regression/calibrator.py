"""The factor c that rescales uncertainties until z has a robust scatter of 1."""

import math
from collections.abc import Mapping
from typing import Any

import attrs
import numpy as np

from heldout.plugin import Array, Calibrator, InputError, Table, Target, read_design
from heldout_regression.binding import bind_targets
from heldout_regression.normalization import normalized
from heldout_regression.options import ADDED_TO_UNCERTAINTY, RegressionOptions
from heldout_regression.residuals import ROBUST_SCATTER, in_order, z_score

_UNFITTED = {"factor": 1.0, "warning": "No fitting row has a true value, so c stays 1."}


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


def _bind_new(table: Table, options: RegressionOptions, _: Mapping[str, Any]) -> list[Target]:
    """Where there is no truth, the prediction stands in for it while the columns are found."""
    design = read_design(table, options)
    if options.truth:
        return bind_targets(table, options, design)
    try:
        if errors := options.label_error:
            (table.match if "*" in errors else table.find)(errors)
    except InputError:  # new rows have no labels, and so perhaps no errors of those
        options = attrs.evolve(options, label_error=None)
    stand_in = options.prediction or options.lower
    if not stand_in and options.quantiles:
        stand_in = next(iter(table.match(options.quantiles).values()))
        table, stand_in = table.with_columns({"stand-in": table.numbers(stand_in)}), "stand-in"
    mirrored = attrs.evolve(options, truth=stand_in, truth_space=options.prediction_space)
    return [
        attrs.evolve(target, arrays={n: x for n, x in target.arrays.items() if n != "truth"})
        for target in bind_targets(table, mirrored, design)
    ]


SCALE = Calibrator(
    "scale",
    "regression",
    "uncertainty",
    _fit,
    _apply,
    options=ADDED_TO_UNCERTAINTY,
    bind=_bind_new,
    unfitted=_UNFITTED,
    confined_to=["uncertainty"],
)
