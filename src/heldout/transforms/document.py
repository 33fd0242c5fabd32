"""The record of a calibration: calibration.json. It can be applied to new predictions."""

from typing import Any, Literal

import attrs

from heldout.kernel.documents import from_json
from heldout.kernel.schema import Schema
from heldout.support.errors import InputError
from heldout.tables.read import read_bytes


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
class States:
    parameters: dict[str, Any]
    folds: dict[str, dict[str, Any]]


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
    transforms: dict[str, States] = attrs.field(factory=dict)
    """The same for each of the task's own transforms, in their order."""


@attrs.frozen(kw_only=True)
class Calibration:
    task: str
    calibrator: str | None
    scheme: Literal["cross_fitted", "calibration_rows"]
    options: dict[str, Any]
    """Those that travel with the calibration, such as the abstention threshold."""
    targets: tuple[TargetCalibration, ...]
    note: str = "Calibrated confidence does not detect out-of-distribution inputs."


def _add_transforms(old: dict[str, Any]) -> dict[str, Any]:
    return {**old, "targets": [{**target, "transforms": {}} for target in old["targets"]]}


def _names_file(option: str | None) -> bool:
    return str(option).casefold().endswith(".json")


def read_calibration(option: str | None) -> Calibration | None:
    """The frozen calibration that the `calibrate` option names, if it names a file."""
    if option is None or not _names_file(option):
        return None
    document = from_json(read_bytes(option), option)
    if not isinstance(document, Calibration):
        raise InputError(f"{option} is not a calibration. Name a bundle's calibration.json.")
    return document


def frozen_in(documents: dict[str, Any], option: str | None) -> Calibration | None:
    """The frozen calibration that a stored result was made with, if any."""
    return documents.get("calibration") if _names_file(option) else None


SCHEMAS = [
    Schema.shipped("calibration", 1),
    Schema.shipped("calibration", 2, Calibration, _add_transforms),
]
