"""Survival: risks, predicted times or survival curves against right-censored follow-up."""

from heldout.plugin import Estimator, Metric, hookimpl
from heldout_survival.metrics import METRICS
from heldout_survival.options import SurvivalOptions
from heldout_survival.task import Survival
from heldout_survival.training import ESTIMATORS

__all__ = ["Survival", "SurvivalOptions"]


@hookimpl
def heldout_tasks() -> list[Survival]:
    return [Survival()]


@hookimpl
def heldout_metrics() -> list[Metric]:
    return METRICS


@hookimpl
def heldout_estimators() -> list[Estimator]:
    return ESTIMATORS
