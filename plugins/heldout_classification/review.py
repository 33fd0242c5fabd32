"""Classification's baselines and findings."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from scipy import sparse

from heldout.plugin import (
    Array,
    Baseline,
    Estimate,
    Finding,
    Target,
    critical_value,
    listing,
    number,
    renumber,
)
from heldout_classification.label_metrics import class_totals, correct
from heldout_classification.options import ClassificationOptions
from heldout_classification.probability_metrics import confidence_bin

_NOTABLE_ECE = 0.05
_MOST_UNITS = 2**31 - 1


def baselines(test: Target, training: Target | None) -> Iterator[Baseline]:
    if "truth" not in test:
        return
    classes, binary = test["classes"], not test["multiclass"]
    fitted, side = (test, "test") if training is None else (training, "training")
    instead = ", as no training rows were given" * (training is None)
    (totals,) = fitted.summed(class_totals)
    majority = totals.argmax()
    yield Baseline(
        "accuracy",
        f"the most common {side} class ({classes[majority]!r}{instead})",
        {"prediction": np.broadcast_to(majority, test.rows)},
        code="BASELINE_ACCURACY",
    )
    counted = (
        np.count_nonzero(test.summed(class_totals)[0]) if test["skip_absent"] else len(classes)
    )
    yield Baseline(
        "balanced_accuracy", "chance", value=1 / int(counted), code="BASELINE_BALANCED_ACCURACY"
    )
    yield Baseline("roc_auc", "chance", value=0.5, code="BASELINE_AUC" if binary else None)
    if binary:
        yield Baseline(
            "brier_binary" if "positive" in test else "brier",
            f"the {side} prevalence" + (instead and f" ({instead[2:]})"),
            {"probabilities": np.broadcast_to(totals / totals.sum(), (test.rows, len(classes)))},
            code="BASELINE_BRIER",
        )


def findings(
    test: Target, metrics: Mapping[str, Estimate], options: ClassificationOptions
) -> Iterator[Finding]:
    if "truth" not in test or "prediction" not in test:
        return
    yield from _unused_classes(test)
    ece = metrics.get(test.key("ece"))
    if options.interval != "none" and ece and ece.value and ece.value >= _NOTABLE_ECE:
        yield from _miscalibration(test, ece.value, options.level)


def _predicted_totals(test: Target) -> list[Array]:
    return [np.bincount(test["prediction"], minlength=len(test["classes"]))]


def _unlike_outputs(test: Target) -> list[int]:
    name = "probabilities" if "probabilities" in test else "score"
    return [int((test[name] != test.shared[name][0]).any())]


def _unused_classes(test: Target) -> Iterator[Finding]:
    classes = test["classes"]
    present, chosen = (test.summed(sums)[0] > 0 for sums in (class_totals, _predicted_totals))
    if present.sum() < 2:
        return
    if chosen.sum() == 1:
        varies = test["scores"] and test.summed(_unlike_outputs)[0]
        yield Finding(
            "CONSTANT_PREDICTIONS",
            "warning",
            f"Every test row is predicted as {classes[chosen.argmax()]!r}.",
            "The scores do vary, so choose another decision threshold, on rows other than these."
            if varies
            else "Check that the model was trained, and that its predictors vary.",
        )
    elif len(never := np.flatnonzero(present & ~chosen)):
        yield Finding(
            "CLASS_NEVER_PREDICTED",
            "warning",
            f"The model never predicts {listing(classes[k] for k in never)}, "
            "which the test rows include.",
            "Weight the classes in training, or move the decision threshold.",
        )


def _calibration_gaps(test: Target) -> list[Any]:
    """Per bin and then overall: hits less confidence, and the variance that calibration implies.

    Last come the squared gaps or, where rows share units, each unit's gap.
    """
    bins, confidence, index = test["bins"], test["confidence"], test.cached(confidence_bin)
    gap, implied = test.cached(correct) - confidence, confidence * (1 - confidence)
    if test.weight is not None:
        gap, implied = gap * test.weight, implied * test.weight**2

    def summed(values: Array) -> Array:
        return np.append(totals := np.bincount(index, values, bins), totals.sum())

    if test.unit is None:
        return [summed(gap), summed(implied), summed(gap**2)]
    unit, units = renumber(test.unit)
    cell, cells = renumber(index * len(units) + unit)
    gaps = np.append(np.bincount(cell, gap), np.bincount(unit, gap))
    starts = np.append(cells.searchsorted(np.arange(bins + 1) * len(units)), len(gaps))
    owners = np.append(units[cells % len(units)], units)
    by_unit = sparse.csr_array((gaps, owners, starts), (bins + 1, _MOST_UNITS))
    return [summed(gap), summed(implied), by_unit]


SUMS = (class_totals, _predicted_totals, _calibration_gaps)


def _miscalibration(test: Target, ece: float, level: float) -> Iterator[Finding]:
    """Test whether hits match confidence, over all rows and in each bin (Bonferroni).

    ECE's own interval cannot tell, since ECE is above 0 even for a calibrated model.
    """
    gaps, implied, observed = test.summed(_calibration_gaps)
    if sparse.issparse(observed):
        row = np.repeat(np.arange(len(gaps)), np.diff(observed.indptr))
        observed = np.bincount(row, observed.data**2, len(gaps))
    # The variance that calibration implies is too small where errors are rare or units alike.
    variance = np.maximum(observed, implied)
    margin = critical_value(1 - (1 - level) / int(np.count_nonzero(variance))) * np.sqrt(variance)
    if not len(clear := gaps[np.abs(gaps) > margin]):
        return
    lean = "too high" if (clear < 0).all() else "too low" if (clear > 0).all() else "off both ways"
    yield Finding(
        "MISCALIBRATION",
        "warning",
        f"The model's confidence is {lean}: it misses the observed accuracy by {number(ece)} on "
        "average (ece), which is more than chance explains.",
        "Do not read the probabilities as they stand. "
        + ("Try another calibrator." if test["calibrated"] else "Calibrate them: --calibrate."),
    )
