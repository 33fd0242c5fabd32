"""Reconstruction: predicted vectors against the originals, feature by feature."""

from heldout.plugin import Metric, hookimpl
from heldout_reconstruction.errors import in_pieces
from heldout_reconstruction.metrics import METRICS, mean_over_fit_rows
from heldout_reconstruction.options import NATIVE, ReconstructionOptions
from heldout_reconstruction.spaces import written_space
from heldout_reconstruction.task import Reconstruction
from heldout_reconstruction.training import ReconstructionLearning

__all__ = [
    "NATIVE",
    "Reconstruction",
    "ReconstructionLearning",
    "ReconstructionOptions",
    "in_pieces",
    "mean_over_fit_rows",
    "written_space",
]


@hookimpl
def heldout_tasks() -> list[Reconstruction[ReconstructionOptions]]:
    return [Reconstruction()]


@hookimpl
def heldout_metrics() -> list[Metric]:
    return METRICS
