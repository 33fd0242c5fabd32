"""Classification: labels, probabilities, logits or scores against true classes."""

import attrs

from heldout.plugin import Calibrator, Estimator, Metric, hookimpl
from heldout_classification.agreement import AGREEMENT_METRICS
from heldout_classification.binding import bind_classifier
from heldout_classification.calibrators import CALIBRATORS
from heldout_classification.columns import is_one_column
from heldout_classification.decisions import bin_of, decide, pick
from heldout_classification.descriptions import DESCRIPTIONS
from heldout_classification.hierarchy import HIERARCHICAL_ACCURACY
from heldout_classification.label_metrics import LABEL_METRICS, correct
from heldout_classification.operating_points import OPERATING_POINTS
from heldout_classification.options import ClassificationOptions
from heldout_classification.probability_metrics import PROBABILITY_METRICS
from heldout_classification.ranking_metrics import RANKING_METRICS
from heldout_classification.risk_metrics import RISK_METRICS
from heldout_classification.task import Classification
from heldout_classification.training import ESTIMATORS

__all__ = [
    "Classification",
    "ClassificationOptions",
    "bin_of",
    "bind_classifier",
    "correct",
    "decide",
    "is_one_column",
    "pick",
]


@hookimpl
def heldout_tasks() -> list[Classification]:
    return [Classification()]


@hookimpl
def heldout_metrics() -> list[Metric]:
    metrics = [*LABEL_METRICS, *PROBABILITY_METRICS, *RANKING_METRICS, HIERARCHICAL_ACCURACY]
    metrics += [*AGREEMENT_METRICS, *OPERATING_POINTS, *RISK_METRICS]
    metrics = [attrs.evolve(x, description=x.description or DESCRIPTIONS[x.name]) for x in metrics]
    return sorted(metrics, key=lambda metric: metric.per is not None)


@hookimpl
def heldout_calibrators() -> list[Calibrator]:
    return CALIBRATORS


@hookimpl
def heldout_estimators() -> list[Estimator]:
    return ESTIMATORS
