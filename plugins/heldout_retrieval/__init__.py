"""Ranked lists of items, scored query by query."""

from heldout.plugin import Metric, hookimpl
from heldout_retrieval.metrics import METRICS
from heldout_retrieval.options import RetrievalOptions
from heldout_retrieval.task import Retrieval

__all__ = ["Retrieval", "RetrievalOptions"]


@hookimpl
def heldout_tasks() -> list[Retrieval]:
    return [Retrieval()]


@hookimpl
def heldout_metrics() -> list[Metric]:
    return METRICS
