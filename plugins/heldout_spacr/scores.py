"""Every number of a spaCR bundle, under spaCR's conventions.

They differ from heldout's: the first class wins a tie, bins are closed below, and a class average
covers the classes that occur in the rows at hand.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import attrs
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from heldout.plugin import Array
from heldout_spacr.layout import column_suffixes

_EPSILON = np.finfo(float).eps


@attrs.frozen(eq=False, kw_only=True)
class Scores:
    classes: Sequence[str]
    truth: Array
    raw: Array
    probabilities: Array
    plates: pa.Array
    bins: int

    @cached_property
    def predicted(self) -> Array:
        return np.asarray(self.probabilities.argmax(axis=1))

    def per_row(self) -> dict[str, Any]:
        names = pa.array(self.classes, pa.string())
        return {
            "true_label": self.truth,
            "true_class": names.take(self.truth),
            "predicted_label": self.predicted,
            "predicted_class": names.take(self.predicted),
            "correct": self.predicted == self.truth,
            "confidence": self.probabilities.max(axis=1),
        }

    def summary(self) -> dict[str, Any]:
        whole = np.zeros(len(self.truth), np.intp)
        values = self._metrics(whole, 1)
        values["raw_expected_calibration_error"] = self._ece(self.raw, whole, 1)
        return {
            **{name: value[0].item() for name, value in values.items()},
            "classes": list(self.classes),
            "n_classes": len(self.classes),
            "probability_column_names": column_suffixes(self.classes),
        }

    def tables(self) -> dict[str, pa.Table]:
        size = len(self.classes)
        counts = _totals(self.truth, size, self.predicted, size)
        shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
        grids = {
            name: pa.table([list(self.classes), *matrix.T], names=["", *self.classes])
            for name, matrix in (("confusion_counts", counts), ("confusion_normalized", shares))
        }
        return {**grids, "per_plate": self._per_plate(), "calibration": self._reliability()}

    def _per_plate(self) -> pa.Table:
        plates = pc.unique(self.plates).sort()
        group = pc.index_in(self.plates, plates).to_numpy().astype(np.intp)
        shown = pc.if_else(pc.equal(plates, ""), "unknown", plates)
        return pa.table({"plate": shown, **self._metrics(group, len(plates))})

    def _metrics(self, group: Array, groups: int) -> dict[str, Array]:
        size, correct = len(self.classes), self.predicted == self.truth
        actual, called, right = (
            _totals(group, groups, labels, size, weight)
            for labels, weight in (
                (self.truth, None),
                (self.predicted, None),
                (self.truth, correct),
            )
        )
        rows, occurring = actual.sum(axis=1), np.count_nonzero(actual + called, axis=1)
        recall, f1 = right / np.maximum(actual, 1), 2 * right / np.maximum(actual + called, 1)
        of_truth = self.probabilities[np.arange(len(group)), self.truth]
        squares = np.einsum("ij,ij->i", self.probabilities, self.probabilities)

        def mean(values: Array) -> Array:
            return np.asarray(np.bincount(group, values, groups) / rows)

        return {
            "n": rows,
            "accuracy": mean(correct),
            "balanced_accuracy": recall.sum(axis=1) / np.count_nonzero(actual, axis=1),
            "f1_macro": f1.sum(axis=1) / occurring,
            "f1_weighted": (f1 * actual).sum(axis=1) / rows,
            "precision_macro": (right / np.maximum(called, 1)).sum(axis=1) / occurring,
            "recall_macro": recall.sum(axis=1) / occurring,
            "log_loss": mean(-np.log(of_truth.clip(_EPSILON, 1 - _EPSILON))),
            "brier_multiclass": mean(squares - 2 * of_truth + 1),
            "expected_calibration_error": self._ece(self.probabilities, group, groups),
            "mean_confidence": mean(self.probabilities.max(axis=1)),
        }

    @cached_property
    def _edges(self) -> Array:
        return np.linspace(0, 1, self.bins + 1)

    def _bin_of(self, values: Array) -> Array:
        return np.asarray(self._edges[1:-1].searchsorted(values, "right"))

    def _ece(self, matrix: Array, group: Array, groups: int) -> Array:
        confidence = matrix.max(axis=1)
        excess = (matrix.argmax(axis=1) == self.truth) - confidence
        gaps = _totals(group, groups, self._bin_of(confidence), self.bins, excess)
        return np.asarray(np.abs(gaps).sum(axis=1) / np.bincount(group, minlength=groups))

    def _reliability(self) -> pa.Table:
        sums = []
        for position, chance in enumerate(self.probabilities.T):
            index, weights = self._bin_of(chance), (None, chance, self.truth == position)
            sums.append([np.bincount(index, weight, self.bins) for weight in weights])
        rows, predicted, observed = np.array(sums).transpose(1, 0, 2)
        filled = of_class, of_bin = rows.nonzero()
        predicted, observed = predicted[filled] / rows[filled], observed[filled] / rows[filled]
        return pa.table(
            {
                "class_index": of_class,
                "class_name": pa.array(self.classes, pa.string()).take(of_class),
                "bin": of_bin + 1,
                "bin_lower": self._edges[of_bin],
                "bin_upper": self._edges[of_bin + 1],
                "n": rows[filled].astype(int),
                "mean_confidence": predicted,
                "observed_frequency": observed,
                "calibration_gap": observed - predicted,
            }
        )


def _totals(down: Array, rows: int, across: Array, columns: int, weight: Any = None) -> Array:
    return np.bincount(down * columns + across, weight, rows * columns).reshape(rows, columns)
