"""Multilabel classification: each row has any number of labels."""

from heldout.plugin import Calibrator, Estimator, Metric, hookimpl
from heldout_multilabel.binding import read_labels
from heldout_multilabel.calibrators import CALIBRATORS
from heldout_multilabel.metrics import METRICS
from heldout_multilabel.rankings import RANKINGS
from heldout_multilabel.task import Multilabel
from heldout_multilabel.training import ESTIMATORS

__all__ = ["read_labels"]


@hookimpl
def heldout_tasks() -> list[Multilabel]:
    return [Multilabel()]


@hookimpl
def heldout_metrics() -> list[Metric]:
    return sorted([*METRICS, *RANKINGS], key=lambda metric: metric.per is not None)


@hookimpl
def heldout_calibrators() -> list[Calibrator]:
    return CALIBRATORS


@hookimpl
def heldout_estimators() -> list[Estimator]:
    return ESTIMATORS
