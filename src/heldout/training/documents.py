"""The stored records of training: training.json, a saved fit's fit.json, and a ranked pool."""

from typing import Any, Literal

import attrs


@attrs.frozen
class Step:
    name: str
    settings: dict[str, Any]


@attrs.frozen(kw_only=True)
class ImageInputs:
    column: str | None
    """That of their paths. None where they came from a folder or archive."""
    decoding: str
    shape: tuple[int, ...]
    """Height, width and channels."""
    augment: str | None
    as_tensor: bool
    """Whether the model takes images × channels × height × width, and not flat rows."""


@attrs.frozen(kw_only=True)
class Inputs:
    """The features that a model takes."""

    patterns: tuple[str, ...]
    """Those of the user's patterns that must match no further column in new data."""
    columns: tuple[str, ...]
    widths: dict[str, int]
    """Of the columns that hold a matrix."""
    levels: dict[str, tuple[str, ...]]
    """Of the categorical columns."""
    wavelengths: tuple[float, ...] | None
    unit: str | None
    as_frame: bool
    images: ImageInputs | None = None


@attrs.frozen(kw_only=True)
class FoldRecord:
    name: str
    training_rows: int
    """Those with an outcome and a positive weight."""
    test_rows: int
    learner_columns: int
    chosen: dict[str, Any]
    model_sha256: str | None
    """Ties a saved fit to this run."""


@attrs.frozen(kw_only=True)
class TrainingRecord:
    inputs: Inputs
    recipe: tuple[Step, ...]
    model: Step
    candidates: int
    tune_metric: str | None
    tune_on: Literal["inner", "test"]
    final: Literal["refit", "ensemble"]
    early_stopping: bool
    optimistic: bool
    """Whether the scored rows took part in choosing the model."""
    folds: tuple[FoldRecord, ...]
    libraries: dict[str, str]


@attrs.frozen
class FittedCalibrator:
    name: str
    parameters: tuple[dict[str, Any], ...]
    """One set for each target."""


@attrs.frozen
class Identity:
    """How to tell whether a row belongs with those that were held out."""

    id: str | None
    unit: tuple[str, ...]
    identities: str | None


@attrs.frozen(kw_only=True)
class Contract:
    """What a saved fit takes and gives."""

    task: str
    fitted_on: str
    inputs: Inputs
    output_space: str | None
    """The recipe's coordinates, where the outputs are not in those of the input."""
    facts: dict[str, Any]
    calibrator: FittedCalibrator | None
    identity: Identity
    chosen: dict[str, Any]
    libraries: dict[str, str]
    model_sha256: str
    held_out_sha256: str


@attrs.frozen
class Proposal:
    id: str
    entropy: float
    status: Literal["pending_annotation_review"] = "pending_annotation_review"


@attrs.frozen(kw_only=True)
class Annotation:
    """Rows proposed for review, the most uncertain first."""

    proposals: tuple[Proposal, ...]
    pool_rows: int
    held_out_skipped: int
    budget: int
    seed: int
    model_sha256: str
    """Of the fit, or of the probabilities that another tool gave."""
    run_sha256: str
    """Covers the fit, the pool's ids and features, the budget and the seed."""
    labels_acquired: bool = False
