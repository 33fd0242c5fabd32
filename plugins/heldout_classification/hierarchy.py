"""Accuracy that weighs classes, then subjects, then acquisitions equally."""

from typing import Any

import numpy as np

from heldout.plugin import Array, Metric, Ranking, Target, renumber
from heldout_classification.label_metrics import absent_reason, correct


class HierarchicalAccuracy(Ranking):
    """A subject lies within one unit, so a unit drawn twice gives two of each subject in it."""

    def __init__(self, target: Target) -> None:
        super().__init__(target)
        classes, subjects = len(target["classes"]), int(target["subject"].max()) + 1
        # A member is one subject's rows of one class; a cell is one acquisition of a member.
        self._member, keys = renumber(target["truth"] * subjects + target["subject"])
        self._class = keys // subjects
        acquisitions = int(target["acquisition"].max()) + 1
        cell, keys = renumber(self._member * acquisitions + target["acquisition"])
        weight = np.ones(target.rows) if target.weight is None else target.weight
        by_cell = np.bincount(cell, weight * target.cached(correct)) / np.bincount(cell, weight)
        self._accuracy = np.bincount(keys // acquisitions, by_cell) / np.bincount(
            keys // acquisitions
        )
        self._rows = np.bincount(self._member)
        self._members = np.bincount(self._class, minlength=classes)
        self._counted = (self._members > 0) | (not target["skip_absent"])
        self.value = self.under(np.ones(target.rows))
        if np.isnan(self.value):
            self.reason = absent_reason(target, self._members)

    def _by_class(self, counts: Array) -> Array:
        copies, size = np.bincount(self._member, counts) / self._rows, len(self._members)
        total = np.bincount(self._class, copies * self._accuracy, size)
        return np.asarray(total / np.bincount(self._class, copies, size))

    def under(self, counts: Array) -> Any:
        return self._by_class(counts)[self._counted].mean()

    def influence(self) -> Array:
        offset = self._accuracy - self._by_class(np.ones(self.target.rows))[self._class]
        per_row = offset / (self._members[self._class] * self._counted.sum() * self._rows)
        return np.asarray(per_row[self._member])


HIERARCHICAL_ACCURACY = Metric.from_ranking(
    "hierarchical_accuracy",
    HierarchicalAccuracy,
    task="classification",
    better="higher",
    range=(0, 1),
    needs=("truth", "prediction", "subject", "acquisition"),
)
