"""The files of a spaCR bundle, and their columns."""

import re
from collections.abc import Sequence

import pyarrow as pa

FILES = {
    "summary": "summary.json",
    "predictions": "oof_predictions.csv",
    "confusion_counts": "confusion_counts.csv",
    "confusion_normalized": "confusion_normalized.csv",
    "per_plate": "per_plate_metrics.csv",
    "calibration": "calibration.csv",
    "leakage": "leakage.json",
    "manifest": "evaluation_manifest.json",
    "confusion_figure": "confusion_matrix.png",
    "calibration_figure": "calibration.png",
}
EXPORTED = "exported_by_heldout"
"""A key of the manifest. It marks text as guarded for spreadsheets, and identities as declared."""
RAW_RELIABILITY, METHOD = "raw_calibration", "spacr_calibration"
"""The tables in which a loaded result keeps what it knows of spaCR's calibration."""
REPEAT = "repeat"
"""A column that an export adds for repeated cross-validation, and that spaCR passes over."""
LEVELS = ("augmentation_family", "object", "plate", "well", "field")
METRICS = (
    "accuracy",
    "balanced_accuracy",
    "f1_macro",
    "f1_weighted",
    "precision_macro",
    "recall_macro",
    "log_loss",
    "brier_multiclass",
    "expected_calibration_error",
    "mean_confidence",
)
TEXT, WHOLE, NUMBER = pa.string(), pa.int64(), pa.float64()


def column_types(classes: Sequence[str], suffixes: Sequence[str]) -> dict[str, dict[str, object]]:
    """By table, the type of each column."""
    return {
        "predictions": {
            **dict.fromkeys(("fold", "sample", "basename", *LEVELS), TEXT),
            "true_label": WHOLE,
            "true_class": TEXT,
            "predicted_label": WHOLE,
            "predicted_class": TEXT,
            "correct": pa.bool_(),
            "confidence": NUMBER,
            **{f"{kind}_{suffix}": NUMBER for suffix in suffixes for kind in ("raw_prob", "prob")},
        },
        "confusion_counts": {"": TEXT, **dict.fromkeys(classes, WHOLE)},
        "confusion_normalized": {"": TEXT, **dict.fromkeys(classes, NUMBER)},
        "per_plate": {"plate": TEXT, "n": WHOLE, **dict.fromkeys(METRICS, NUMBER)},
        "calibration": {
            "class_index": WHOLE,
            "class_name": TEXT,
            "bin": WHOLE,
            "bin_lower": NUMBER,
            "bin_upper": NUMBER,
            "n": WHOLE,
            **dict.fromkeys(("mean_confidence", "observed_frequency", "calibration_gap"), NUMBER),
        },
    }


def column_suffixes(classes: Sequence[str]) -> list[str]:
    """How each class is spelt in the names of its probability columns."""
    taken: dict[str, None] = {}
    for position, name in enumerate(classes):
        plain = re.sub(r"[^\w.-]+", "_", name, flags=re.ASCII).strip("_") or f"class_{position}"
        candidates = (f"{plain}_{n}" if n > 1 else plain for n in range(1, len(classes) + 1))
        taken[next(candidate for candidate in candidates if candidate not in taken)] = None
    return list(taken)
