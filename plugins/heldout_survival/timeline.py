"""Rows in order of time, and the Kaplan–Meier curves that follow from that order."""

from __future__ import annotations

import attrs
import numpy as np

from heldout.plugin import Array, Target, running_total
from heldout_survival.counting import remaining


@attrs.frozen(eq=False)
class Timeline:
    """At equal times, events come before censorings. Every array is in that order.

    An event here is one of any cause.
    """

    rows: Array
    time: Array
    event: Array
    weight: Array | None

    @classmethod
    def of(cls, target: Target) -> Timeline:
        return cls.sorted(target["time"], ended(target), target.weight)

    @classmethod
    def sorted(cls, time: Array, event: Array, weight: Array | None) -> Timeline:
        # Non-negative floats sort as their bits do, and the sign's bit makes room for the status.
        key = time.view(np.uint64) << 1 | ~event
        rows = key.argsort()
        key.sort()
        weight = None if weight is None else weight[rows]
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

    def before(self, times: Array) -> Array:
        return self.steps()[self.line.time.searchsorted(times, "left")]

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


def ended(target: Target) -> Array:
    """The rows that had an event of any cause."""
    event: Array = target["event"]
    return event | target["competing"] if "competing" in target else event


def timeline(target: Target) -> Timeline:
    return target.cached(Timeline.of)


def timeline_of_pairs(target: Target) -> Timeline:
    """A row with a competing event never has the one of interest, and so outlasts all that do."""
    if "competing" not in target:
        return timeline(target)
    time = np.where(target["competing"], np.finfo(float).max, target["time"])
    return Timeline.sorted(time, target["event"], target.weight)


def cumulative_incidence(target: Target, line: Timeline, times: Array) -> Array:
    """Aalen and Johansen's estimate, from some or all of a target's rows."""
    share = target["event"][line.rows] * (1 if line.weight is None else line.weight)
    added = line.survival.steps()[:-1] * share / line.at_risk()[:-1]
    return running_total(added)[line.passed(times)]
