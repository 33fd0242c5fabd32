"""One target's measured values, without its rows."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

import attrs

from heldout.kernel.metric import Metric
from heldout.kernel.results import Estimate
from heldout.kernel.target import Target
from heldout.measure.engine import Measured
from heldout.measure.scored import Scored
from heldout.support.arrays import Array


@attrs.frozen(eq=False, kw_only=True)
class Measures:
    """Every Measured here lists the same metrics in the same order."""

    target: Target
    """For its name and facts. It may hold only some of the rows."""
    overall: Measured
    estimates: Mapping[str, Estimate]
    slices: Sequence[tuple[str, Sequence[str], Measured]] = ()
    """Per slice column: its name, the names of all its groups, and what was measured."""
    folds: Measured | None = None
    training: Measures | None = None

    @classmethod
    def of(cls, scored: Scored) -> Measures:
        columns = zip(scored.test.design.slices, scored.slices, strict=False)
        return cls(
            target=scored.test.target,
            overall=scored.overall,
            estimates=scored.estimates,
            slices=[(column, labels.names, measured) for (column, labels), measured in columns],
            folds=scored.folds,
            training=cls.of(scored.training) if scored.training else None,
        )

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
            key: (position, column)
            for position, found in enumerate(self.overall.found)
            for column, key in enumerate(found.keys)
        }

    def metric(self, key: str) -> Metric:
        return self.overall.found[self._places[key][0]].metric

    def across(self, measured: Measured, key: str, field: str = "value") -> Array:
        """One field of a value, for each group of the slices or folds."""
        position, column = self._places[key]
        values: Array = getattr(measured.found[position], field)[:, column]
        return values

    def keys(self, name: str) -> list[str]:
        """What a metric's name, or one of its keys, stands for here."""
        for key in (self.target.key(name), name):
            if key in self.estimates:
                return [key]
        return [key for one in self.overall.found if one.metric.name == name for key in one.keys]

    def leading(self, headline: Sequence[str]) -> Iterator[str]:
        """The keys that could sum up the result: the task's choices, or any with a direction."""
        preferred = [key for key in map(self.target.key, headline) if key in self.estimates]
        for key in preferred or self.estimates:
            if self.estimates[key].value is not None and sense(self.metric(key)):
                yield key


def sense(metric: Metric) -> int:
    """1 if higher is better, -1 if lower is, and otherwise 0."""
    return {"higher": 1, "lower": -1}.get(metric.better, 0)


def plain(value: float) -> float | None:
    """A float for a document, where undefined is None."""
    return float(value) if abs(value) < float("inf") else None
