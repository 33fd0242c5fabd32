"""Spectral reconstruction, recipe steps for spectra, and benchmark protocols."""

from heldout.plugin import Estimator, Metric, Schema, hookimpl
from heldout_spectral.admission import SCHEMAS, Admission, admit
from heldout_spectral.divergence import METRICS
from heldout_spectral.options import SpectralOptions
from heldout_spectral.protocol import Protocol
from heldout_spectral.steps import ESTIMATORS
from heldout_spectral.task import Spectral

__all__ = ["Admission", "Protocol", "Spectral", "SpectralOptions", "admit"]


@hookimpl
def heldout_tasks() -> list[Spectral]:
    return [Spectral()]


@hookimpl
def heldout_metrics() -> list[Metric]:
    return METRICS


@hookimpl
def heldout_estimators() -> list[Estimator]:
    return ESTIMATORS


@hookimpl
def heldout_schemas() -> list[Schema]:
    return SCHEMAS
