"""Reconstruction: predicted vectors against the originals, feature by feature."""

from heldout.plugin import Metric, hookimpl
from heldout_reconstruction.metrics import METRICS
from heldout_reconstruction.options import ReconstructionOptions
from heldout_reconstruction.task import Reconstruction

__all__ = ["Reconstruction", "ReconstructionOptions"]


@hookimpl
def heldout_tasks() -> list[Reconstruction[ReconstructionOptions]]:
    return [Reconstruction()]


@hookimpl
def heldout_metrics() -> list[Metric]:
    return METRICS
