"""Regression: predicted numbers and their uncertainties, for any number of targets."""

from heldout.plugin import Calibrator, Estimator, Metric, hookimpl
from heldout_regression.calibrator import SCALE
from heldout_regression.forecast_metrics import FORECAST_METRICS
from heldout_regression.metrics import METRICS
from heldout_regression.options import RegressionOptions
from heldout_regression.task import Regression
from heldout_regression.training import ESTIMATORS

__all__ = ["Regression", "RegressionOptions"]


@hookimpl
def heldout_tasks() -> list[Regression]:
    return [Regression()]


@hookimpl
def heldout_metrics() -> list[Metric]:
    return [*METRICS, *FORECAST_METRICS]


@hookimpl
def heldout_calibrators() -> list[Calibrator]:
    return [SCALE]


@hookimpl
def heldout_estimators() -> list[Estimator]:
    return ESTIMATORS
