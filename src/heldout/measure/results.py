"""The store of one target's measured values. It holds no row."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import chain
from typing import Any

import attrs

from heldout.design.design import Design
from heldout.kernel.key import Key
from heldout.kernel.metric import Metric
from heldout.kernel.results import Estimate
from heldout.kernel.target import Target
from heldout.kernel.task import Task
from heldout.measure.estimates import Measured
from heldout.measure.request import Answer
from heldout.support.arrays import Array


@attrs.frozen(eq=False, kw_only=True)
class Results:
    """Every Measured here lists the same metrics in the same order."""

    target: Target
    """For its name and facts."""
    texts: Mapping[Key, str]
    """How this evaluation spells each key."""
    overall: Measured
    slices: Sequence[tuple[str, Sequence[str], Measured]] = ()
    """Per slice column: its name, the names of all its groups, and what was measured."""
    folds: Measured | None = None
    training: Results | None = None
    ranks_within_folds: bool = False

    @classmethod
    def of(
        cls, target: Target, answer: Answer, design: Design, texts: Mapping[Key, str]
    ) -> Results:
        columns = zip(design.slices, answer.slices, strict=False)
        slices = [(column, labels.names, measured) for (column, labels), measured in columns]
        return cls(
            target=target, texts=texts, overall=answer.overall, slices=slices, folds=answer.folds
        )

    @cached_property
    def estimates(self) -> dict[str, Estimate]:
        return {self.texts[key]: estimate for key, estimate in self.overall.estimates().items()}

    @property
    def rows(self) -> int:
        return int(self.overall.rows[0])

    @property
    def units(self) -> int:
        return int(self.overall.units[0])

    @property
    def resampled(self) -> bool:
        return self.folds is not None and len(self.folds.groups) > 1

    @cached_property
    def _places(self) -> dict[str, tuple[int, int]]:
        return {
            self.texts[key]: (position, column)
            for position, estimates in enumerate(self.overall.metrics)
            for column, key in enumerate(estimates.keys)
        }

    def metric(self, key: str) -> Metric:
        return self.overall.metrics[self._places[key][0]].metric

    def across(self, measured: Measured, key: str, field: str = "value") -> Array:
        """One field of a value, for each group of the slices or folds."""
        position, column = self._places[key]
        values: Array = getattr(measured.metrics[position], field)[:, column]
        return values

    def _named_by(self, task: Task[Any]) -> list[str]:
        named = dict.fromkeys(map(self.target.key, task.leading(self.target)))
        return [key for key in named if key in self.estimates]

    def leading(self, task: Task[Any]) -> Iterator[str]:
        """The keys that could sum up the result: the task's choices, or any with a direction."""
        preferred = sorted(self._named_by(task), key=lambda key: self.estimates[key].low is None)
        for key in preferred or self.estimates:
            if self.estimates[key].value is not None and sense(self.metric(key)):
                yield key

    def headline(self, task: Task[Any]) -> str | None:
        """The one key that the summary and the verdict lead with."""
        named = self._named_by(task)
        candidates = named or list(self.estimates)
        defined = (key for key in candidates if self.estimates[key].value is not None)
        return next(chain(self.leading(task) if named else (), defined, candidates), None)


def sense(metric: Metric) -> int:
    """1 if higher is better, -1 if lower is, and otherwise 0."""
    return {"higher": 1, "lower": -1}.get(metric.better, 0)


def plain(value: float) -> float | None:
    """A float for a document, where undefined is None."""
    return float(value) if abs(value) < float("inf") else None
