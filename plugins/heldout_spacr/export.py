"""Write a classification result as a spaCR bundle, for spaCR's workbench."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

import heldout
from heldout.plugin import Array, Design, Evaluation, InputError, Labels, Table, Target, guard
from heldout_spacr.layout import EXPORTED, FILES, METHOD, REPEAT, column_suffixes
from heldout_spacr.names import Columns, are_crops, as_spacr_reads, corrected
from heldout_spacr.scores import Scores


def export(evaluation: Evaluation, folder: Path) -> list[str]:
    prepared = evaluation.prepared()
    main = prepared.targets[0]
    if not all(name in main for name in ("truth", "probabilities", "classes")):
        raise InputError(
            f"spaCR's format needs true classes and probabilities, and this {evaluation.task} "
            "result lacks them. Export a classification made with probabilities or logits."
        )
    test = prepared.select(main)
    rows = np.arange(main.rows) if test.rows is None else test.rows
    raw = next((prepared.select(x) for x in prepared.targets if x.variant == "raw"), test).target
    names, notes = _identities(prepared.table, prepared.design)
    names = {column: guard(values.take(rows)) for column, values in names.items()}
    scores = Scores(
        classes=guard(pa.array(main["classes"])).to_pylist(),
        truth=test.target["truth"].astype(np.int64),
        raw=_loaded_raw(evaluation, main)[rows]
        if METHOD in evaluation.tables
        else raw["probabilities"],
        probabilities=test.target["probabilities"],
        plates=names["plate"],
        bins=max(main["bins"], 2),
    )
    numbers = _fold_numbers(prepared.design.folds)
    folds = (
        np.zeros(main.rows, int) if prepared.design.folds is None else prepared.design.folds.codes
    )
    predictions = {"fold": np.array([*numbers.values()] or [0])[folds[rows]], **names}
    predictions |= scores.per_row()
    predictions["correct"] = pc.if_else(predictions["correct"], "True", "False")
    for k, suffix in enumerate(column_suffixes(scores.classes)):
        predictions[f"raw_prob_{suffix}"] = scores.raw[:, k]
        predictions[f"prob_{suffix}"] = scores.probabilities[:, k]
    if prepared.design.repeats is not None:
        predictions[REPEAT] = guard(prepared.design.repeats.to_arrow().take(rows))
        notes.append("spaCR has no repeats, so it counts each row once for every repeat.")
    for key, table in {"predictions": pa.table(predictions), **scores.tables()}.items():
        with (folder / FILES[key]).open("wb") as file:
            pyarrow.csv.write_csv(table, file)
    notes += _losses(evaluation, test.target, scores, names)
    summary, leakage = scores.summary() | _calibration(evaluation, numbers), _leakage(evaluation)
    manifest = {
        "schema_version": 1,
        "files": FILES,
        "summary": summary,
        "leakage_passed": leakage["passed"],
        "warnings": notes,
        EXPORTED: heldout.__version__,
    }
    for key, data in (("summary", summary), ("leakage", leakage), ("manifest", manifest)):
        (folder / FILES[key]).write_text(json.dumps(data, indent=2, sort_keys=True))
    return notes


def _loaded_raw(evaluation: Evaluation, main: Target) -> Array:
    """A result that came from spaCR keeps its raw probabilities beside its inputs."""
    stored = evaluation.stored["predictions"]
    return np.array([stored[f"raw_prob_{name}"].to_numpy() for name in main["classes"]]).T


def _identities(table: Table, design: Design) -> tuple[Columns, list[str]]:
    """Each level from its own column, else from crop names, else from the design."""

    def texts(labels: Labels) -> pa.Array:
        return labels.to_arrow().cast(pa.string()).fill_null("")

    numbered = pa.array(np.arange(1, design.rows + 1)).cast(pa.string())
    samples = numbered if design.ids is None else texts(design.ids)
    names, notes = {"sample": samples, **corrected(as_spacr_reads(samples))[0]}, []
    crops, blank = are_crops(names["object"]), pa.repeat("", design.rows)
    if not crops:
        names |= {"plate": blank, "well": blank, "field": blank}
        names |= {"augmentation_family": samples, "object": samples}
        if "plate" not in table and design.slices:
            names["plate"] = texts(design.slices[0][1])
            notes.append(f"The slices by {design.slices[0][0]} are written as plates.")
        if "well" not in table and design.units is not None:
            names["well"] = texts(design.units)
            notes.append("The units are written as wells.")
    above = blank
    for level in ("plate", "well", "field"):
        if level in table:
            own = texts(table.text(level))
            # Well A01 is on every plate, so it takes its plate's name.
            local = len(Labels.of(own)) < len(Labels.of(_joined(above, own)))
            names[level] = _joined(above, own) if local else own
        above = names[level] if level in table or crops else above
    return names, notes


def _joined(above: pa.Array, names: pa.Array) -> pa.Array:
    return pc.if_else(pc.equal(names, ""), "", pc.binary_join_element_wise(above, names, "_"))


def _fold_numbers(folds: Labels | None) -> dict[str, int]:
    names = [] if folds is None else folds.names
    if all(name.isdecimal() and len(name) < 10 and name == str(int(name)) for name in names):
        return {name: int(name) for name in names}
    return {name: number for number, name in enumerate(names, 1)}


def _calibration(evaluation: Evaluation, numbers: dict[str, int]) -> dict[str, Any]:
    method, fitted = "none", dict[str, float]()
    if document := evaluation.documents.get("calibration"):
        method, folds = document.calibrator, document.targets[0].folds
        fitted = {fold: x["temperature"] for fold, x in folds.items() if "temperature" in x}
    elif METHOD in evaluation.tables:
        table = evaluation.tables[METHOD]
        method = table["method"].iloc[0]
        fitted = dict(zip(table["fold"], table["temperature"].tolist(), strict=True))
    return {
        "calibration_method": method,
        "calibration_warnings": [],
        "temperatures_by_held_out_fold": {
            str(numbers[fold]): value for fold, value in fitted.items() if fold in numbers
        },
    }


def _group_by(evaluation: Evaluation) -> str:
    units = list(evaluation.config.options.get("unit") or ())
    return "cell" if not units else units[0] if units[0] in ("plate", "field") else "well"


def _leakage(evaluation: Evaluation) -> dict[str, Any]:
    """What was not checked is not written as a pass."""
    reports = []
    for split in evaluation.leakage.splits if evaluation.leakage.status != "unchecked" else ():
        critical = [x.level for x in split.checks if x.status in ("failed", "allowed")]
        counted = [check for check in split.checks if check.count is not None]
        reports.append(
            {
                "split_name": split.name,
                "group_by": _group_by(evaluation),
                "passed": not critical,
                "critical_levels": critical,
                "overlap_counts": {check.level: check.count for check in counted},
                "examples": {check.level: list(check.examples) for check in counted},
                "warnings": [f"{x.level}: {x.note}" for x in split.checks if x.note],
                "unverifiable_counts": {},
                "hash_errors": [],
                "train_samples": split.training_rows or 0,
                "validation_samples": split.test_rows,
            }
        )
    return {"passed": bool(reports) and all(x["passed"] for x in reports), "folds": reports}


def _losses(evaluation: Evaluation, test: Target, scores: Scores, names: Columns) -> Iterator[str]:
    if changed := np.count_nonzero(test["prediction"] != scores.predicted):
        yield f"spaCR predicts the likeliest class, which changes {changed:,} of the decisions."
    if test.weight is not None:
        yield "spaCR has no weights, so every row counts alike."
    level = _group_by(evaluation)
    if level != "cell" and len(Labels.of(names[level])) != evaluation.units:
        yield f"spaCR's {level}s are not this result's units, which the format cannot hold."
    if evaluation.leakage.status == "unchecked":
        yield "Leakage was not checked, so it is recorded as not passed."
    if scores.classes != list(test["classes"]):
        yield "Class names that a spreadsheet would run as formulas start with an apostrophe."
