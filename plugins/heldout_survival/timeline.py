"""Rows in order of time, and the Kaplan–Meier curves that follow from that order."""

from __future__ import annotations

import attrs
import numpy as np

from heldout.plugin import Array, Target, running_total
from heldout_survival.counting import remaining


@attrs.frozen(eq=False)
class Timeline:
    """At equal times, events come before censorings. Every array is in that order."""

    rows: Array
    time: Array
    event: Array
    weight: Array | None

    @classmethod
    def of(cls, target: Target) -> Timeline:
        # Non-negative floats sort as their bits do, and the sign's bit makes room for the status.
        key = target["time"].view(np.uint64) << 1 | ~target["event"]
        rows = key.argsort()
        key.sort()
        weight = None if target.weight is None else target.weight[rows]
        return cls(rows, (key >> 1).view(float), key & 1 == 0, weight)

    def only(self, mask: Array) -> Timeline:
        """The rows in a mask, which is in the target's order."""
        at = np.flatnonzero(mask[self.rows])
        weight = None if self.weight is None else self.weight[at]
        return Timeline(self.rows[at], self.time[at], self.event[at], weight)

    def at_risk(self, counts: Array | None = None) -> Array:
        """The weight from each row to the last, and then 0. `counts` are in the target's order."""
        weight = np.ones(len(self.rows)) if self.weight is None else self.weight
        return remaining(weight if counts is None else counts.take(self.rows, axis=-1) * weight)

    def passed(self, times: Array) -> Array:
        """How many rows have ended by each time."""
        return self.time.searchsorted(times, "right")

    @property
    def survival(self) -> Curve:
        return Curve(self, self.event)

    @property
    def censoring(self) -> Curve:
        """G. Events leave the risk set before the censorings that are tied with them."""
        return Curve(self, ~self.event)

    def event_times_outlived(self) -> Array:
        """A row is comparable with an event exactly when its number here is greater."""
        first = self.event.copy()
        first[1:] &= self.time[1:] != self.time[:-1]
        return np.asarray(first.cumsum(dtype=np.int32) - self.event)


@attrs.frozen(eq=False)
class Curve:
    """A Kaplan–Meier curve with one factor per row, which needs no special care for ties."""

    line: Timeline
    drops: Array
    """The rows at which it falls."""

    def at(self, times: Array) -> Array:
        """Up to and including each time. Past the last row, the curve keeps its last value."""
        return self.steps()[self.line.passed(times)]

    def steps(self, counts: Array | None = None) -> Array:
        """Its value after 0, 1, 2 ... rows, if row i of the target were present counts[i] times."""
        at_risk = self.line.at_risk(counts)
        before, steps = at_risk[..., :-1], np.ones(at_risk.shape)
        factors = np.where(self.drops & (before > 0), at_risk[..., 1:] / before, 1)
        factors.cumprod(axis=-1, out=steps[..., 1:])
        return steps

    def influence(self, slopes: Array) -> Array:
        """Per row of the target, its influence on a statistic by way of this curve.

        `slopes` are the statistic's derivatives by the logarithm of each step.
        """
        inverse = 1 / self.line.at_risk()[:-1]
        by_factor = remaining(slopes)[1:-1] * self.drops
        ordered = running_total(by_factor[:-1] * np.diff(inverse)) - by_factor * inverse
        influence = np.empty(len(ordered))
        influence[self.line.rows] = ordered * (1 if self.line.weight is None else self.line.weight)
        return influence


def timeline(target: Target) -> Timeline:
    return target.cached(Timeline.of)
