"""Clustering: clusters against known groups, whatever either is called."""

from heldout.plugin import Metric, hookimpl
from heldout_clustering.metrics import MUTUAL_INFORMATION, RAND
from heldout_clustering.task import Clustering


@hookimpl
def heldout_tasks() -> list[Clustering]:
    return [Clustering()]


@hookimpl
def heldout_metrics() -> list[Metric]:
    return [RAND, MUTUAL_INFORMATION]
