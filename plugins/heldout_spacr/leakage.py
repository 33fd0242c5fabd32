"""Hold a spaCR bundle's leakage record against its predictions."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from heldout.plugin import Array, Labels, Problem, data_differences, listing
from heldout_spacr.layout import FILES, LEVELS
from heldout_spacr.names import are_crops
from heldout_spacr.reading import Bundle


def protected_level(bundle: Bundle) -> str:
    """The level by which the folds were meant to be grouped."""
    reports = bundle.documents["leakage"]["folds"]
    declared = reports[0]["group_by"] if reports else "well"
    return str(declared) if declared in ("plate", "well", "field") else "object"


def record_problems(bundle: Bundle) -> Iterator[Problem]:
    file, record = bundle.file("leakage"), bundle.documents["leakage"]
    if bundle.manifest["leakage_passed"] != record["passed"]:
        yield Problem(FILES["manifest"], "$.leakage_passed", f"{file} says otherwise.")
    for at, report in enumerate(record["folds"]):
        if report["passed"] == bool(report["critical_levels"]):
            yield Problem(file, f"$.folds[{at}].passed", "critical_levels says otherwise.")
    if not record["folds"]:
        claim = "a pass is recorded with no audit" if record["passed"] else "there was no audit"
        yield Problem(file, "$.passed", f"{claim}: leakage is unchecked.", "warning")
    elif record["passed"] != all(report["passed"] for report in record["folds"]):
        yield Problem(file, "$.passed", "the reports in folds say otherwise.")
    elif not record["passed"]:
        yield Problem(file, "$.passed", "the audit found leakage.", "warning")


def missed_leaks(bundle: Bundle) -> Iterator[Problem]:
    """A leak that the record passed is an error, since the record is false."""
    file, record = bundle.file("leakage"), bundle.documents["leakage"]
    identities, misread = bundle.identities()
    if misread:
        message = (
            f"{misread:,} five-token crop names (plate_well_field_time_object) were read one level "
            "off: what is stored as a plate is a well, and as a well a field."
        )
        yield Problem(bundle.file("predictions"), "column 'well'", message, "warning")
    crops = are_crops(identities["object"])
    if record["folds"] and not crops and not bundle.exported:
        message = "not every name spells out a well and field, so leakage there is unchecked."
        yield Problem(bundle.file("predictions"), "column 'sample'", message, "warning")
    if bundle.exported:  # its audit covered the declared units, and repeats that this format hides
        return
    folds = Labels.of(bundle.column("fold"))
    for level in dict.fromkeys((protected_level(bundle), "object")):
        labels = Labels.of(identities[level])
        if (shared := _in_several(labels, folds.codes)).any():
            cause = ", which spaCR misses in five-token crop names" if misread else ""
            message = (
                f"{level}s leak across folds{cause}: {shared.sum():,} in all, such as "
                f"{listing(labels.values.filter(shared)[:4].to_pylist(), 3)}. Split by {level}."
            )
            falsely = record["passed"] and (crops or level == "object")
            yield Problem(file, "$.passed", message, "error" if falsely else "warning")


def recounted(bundle: Bundle) -> Iterator[Problem]:
    """Count the overlaps of the whole cross-validation and of each outer fold again."""
    file, reports = bundle.file("leakage"), bundle.documents["leakage"]["folds"]
    folds = Labels.of(bundle.column("fold"))
    levels = {level: Labels.of(bundle.column(level)) for level in LEVELS}
    shared = {level: _in_several(labels, folds.codes) for level, labels in levels.items()}
    stored, counted = [], []
    for report in reports:
        inside = None if bundle.exported else _scored_rows(report, folds)
        counts = {
            level: int(np.count_nonzero(shared[level] & _occurs(levels[level], inside)))
            for level in LEVELS
            if inside is not None
        }
        counted.append({"overlap_counts": counts})
        stored.append({"overlap_counts": {x: report["overlap_counts"].get(x) for x in counts}})
    yield from data_differences(file, {"folds": stored}, {"folds": counted})
    left = [
        x["split_name"] for x, y in zip(reports, counted, strict=True) if not y["overlap_counts"]
    ]
    if left:
        message = f"{listing(left, 3)}, since the bundle does not store the rows of these splits."
        yield Problem(file, "$.folds", message, "not_recomputed")
    if len(left) < len(reports):
        message = "the levels exact and content_sha256, which need the image files."
        yield Problem(file, "$.folds", message, "not_recomputed")


def _scored_rows(report: Mapping[str, Any], folds: Labels) -> Array | None:
    """The rows that a report held out, if it covered just the stored rows."""
    rows, fold = len(folds.codes), report["split_name"].removeprefix("outer_")
    if report.get("n_samples") == rows and report.get("n_folds") == len(folds):
        return np.ones(rows, bool)
    if fold in folds.names:
        inside: Array = folds.codes == folds.names.index(fold)
        sizes = report.get("validation_samples"), report.get("train_samples")
        return inside if sizes == (inside.sum(), rows - inside.sum()) else None
    return None


def _occurs(labels: Labels, rows: Array | None) -> Array:
    return np.bincount(labels.codes[rows].ravel() + 1, minlength=len(labels) + 1)[1:] > 0


def _in_several(labels: Labels, folds: Array) -> Array:
    """Per identity, whether it is held out in more than one fold."""
    some_fold = np.empty(len(labels) + 1, folds.dtype)
    some_fold[labels.codes] = folds
    return _occurs(labels, some_fold[labels.codes] != folds)
