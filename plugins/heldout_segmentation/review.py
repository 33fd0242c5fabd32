"""Segmentation's baseline, findings and tables."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from heldout.plugin import Array, Baseline, Estimate, Finding, Sheet, Target
from heldout_segmentation.metrics import any_present, dice, of_cases

_WORST = 12
_QUARTILES = {"lowest": 0, "lower_quartile": 25, "median": 50, "upper_quartile": 75, "highest": 100}


def baselines(test: Target, training: Target | None) -> Iterator[Baseline]:
    everything = test["voxels"][:, None] * (test["true_size"] > 0).any(axis=0)
    arrays = {"predicted_size": everything, "overlap": test["true_size"]}
    reference = "each structure drawn over the whole image"
    yield Baseline("dice", reference, arrays, code="BASELINE_DICE")
    yield Baseline("iou", reference, arrays, tested=False)


def _counts(test: Target) -> dict[str, Array]:
    true, predicted = test["true_size"] > 0, test["predicted_size"] > 0
    kinds = {
        "in_both": true & predicted,
        "missed": true & ~predicted,
        "invented": ~true & predicted,
        "in_neither": ~true & ~predicted,
    }
    return {kind: cases.sum(axis=0) for kind, cases in kinds.items()}


def findings(test: Target, metrics: Mapping[str, Estimate], options: Any) -> Iterator[Finding]:
    counts = test.cached(_counts)

    def where(cases: Array) -> str:
        pairs = [(label, n) for label, n in zip(test["classes"], cases, strict=True) if n]
        shown = ", ".join(f"label {label} in {n:,}" for label, n in pairs[:8])
        return f"{shown}{', ...' * (len(pairs) > 8)} of {test.rows:,} cases"

    penalty = "Each counts with a Dice of 0, and with the image's diagonal as its distances."
    if counts["missed"].any():
        message = f"The prediction lacks a true structure: {where(counts['missed'])}. {penalty}"
        yield Finding("MISSED_STRUCTURES", "warning", message, "Look at the worst cases.")
    if counts["invented"].any():
        message = f"Only the prediction has a structure: {where(counts['invented'])}. {penalty}"
        yield Finding("INVENTED_STRUCTURES", "warning", message, "Look at the worst cases.")
    if counts["in_neither"].any():
        message = f"Left out of the means, as neither mask has it: {where(counts['in_neither'])}."
        yield Finding("ABSENT_STRUCTURES", "note", message)
    if "255" in test["classes"] and len(test["classes"]) > 1 and not options.classes:
        at = test["classes"].index("255")
        if not test["predicted_size"][:, at].any():
            message = "The label 255 is never predicted. It often marks voxels that have no truth."
            yield Finding("POSSIBLE_IGNORE_LABEL", "warning", message, "If so, add --ignore 255.")
    if "hausdorff95" in test and "spacing" not in test:
        message = "No spacing is known, so distances are in voxels, each taken as a cube."
        yield Finding("NO_SPACING", "note", message, "Give a voxel's size with spacing.")


def _structures(test: Target) -> dict[str, Any]:
    each = [values[~np.isnan(values)] for values in dice(test).T]
    spread = {
        f"dice_{name}": [np.percentile(x, level) if len(x) else np.nan for x in each]
        for name, level in _QUARTILES.items()
    }
    return {"label": test["classes"], **test.cached(_counts), **spread}


def _worst_cases(test: Target) -> dict[str, Any]:
    rows, means = np.flatnonzero(any_present(test)), of_cases(dice, test)
    rows = rows[np.lexsort((test["case"][rows].astype(str), means[rows]))][:_WORST]
    each = np.nan_to_num(dice(test)[rows], nan=np.inf)
    return {
        "case": test["case"][rows],
        "dice": means[rows],
        "worst_label": np.array(test["classes"])[each.argmin(axis=1)],
        "worst_dice": each.min(axis=1),
        "picture": test["picture"][rows],
    }


SHEETS = (Sheet("structures", _structures), Sheet("worst_cases", _worst_cases, needs=("case",)))
