"""The record of a calibration: calibration.json. It can be applied to new predictions."""

from typing import Any, Literal

import attrs

from heldout.kernel.schema import Schema


@attrs.frozen(kw_only=True)
class FittedRows:
    """Recognises the rows that a calibration was fitted on, without naming them.

    Each text is the Base64 of little-endian 64-bit hashes: of all, or of a sample of very many.
    """

    rows: int
    predictions: str
    """One for each row, of its raw prediction."""
    ids: str | None
    """One for each row, in the same order."""
    units: dict[str, str]
    """By unit key, one for each value."""


@attrs.frozen(kw_only=True)
class TargetCalibration:
    name: str
    facts: dict[str, Any]
    """What new predictions must share, such as the classes."""
    parameters: dict[str, Any]
    """Fitted on all the rows. These apply to new predictions."""
    folds: dict[str, dict[str, Any]]
    """By held-out fold, the parameters that calibrated it."""
    fitted_on: FittedRows


@attrs.frozen(kw_only=True)
class Calibration:
    task: str
    calibrator: str
    scheme: Literal["cross_fitted", "calibration_rows"]
    options: dict[str, Any]
    """Those that travel with the calibration, such as the abstention threshold."""
    targets: tuple[TargetCalibration, ...]
    note: str = "Calibrated confidence does not detect out-of-distribution inputs."


SCHEMAS = [Schema.shipped("calibration", 1, Calibration)]
