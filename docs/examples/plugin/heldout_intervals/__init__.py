"""An example plugin: two more metrics for regression, and a task for prediction intervals."""

from pathlib import Path

import numpy as np

from heldout.plugin import Metric, Schema, hookimpl
from heldout_intervals.task import METRICS, Claim, Intervals


@hookimpl
def heldout_metrics() -> list[Metric]:
    return [
        Metric.from_function(
            "median_error", lambda y, p: np.median(abs(p - y)), task="regression", better="lower"
        ),
        Metric.mean_of("quartic", lambda y, p: (p - y) ** 4, task="regression", better="lower"),
        *METRICS,
    ]


@hookimpl
def heldout_tasks() -> list[Intervals]:
    return [Intervals()]


@hookimpl
def heldout_schemas() -> list[Schema]:
    return [Schema("interval_claim", 1, Claim, Path(__file__).parent / "interval_claim-1.json")]
