"""Rows in order of time, and the Kaplan–Meier curves that follow from that order."""

from __future__ import annotations

import attrs
import numpy as np

from heldout.plugin import Array, Target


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

    def at_risk(self) -> Array:
        """The weight from each row to the last, and then 0."""
        if self.weight is None:
            return np.arange(len(self.rows), -1, -1, dtype=float)
        return np.append(self.weight[::-1].cumsum()[::-1], 0)

    def passed(self, times: Array) -> Array:
        """How many rows have ended by each time."""
        return self.time.searchsorted(times, "right")

    def survival(self, times: Array) -> Array:
        """The chance of no event up to and including each time."""
        return self._product_limit(self.event, times)

    def uncensored(self, times: Array) -> Array:
        """The censoring curve G. Events leave the risk set before the censorings tied with them."""
        return self._product_limit(~self.event, times)

    def _product_limit(self, ends: Array, times: Array) -> Array:
        # One factor per row: those of tied rows multiply out to the usual one.
        at_risk, curve = self.at_risk(), np.ones(len(self.rows) + 1)
        np.cumprod(np.where(ends, at_risk[1:] / at_risk[:-1], 1), out=curve[1:])
        return np.asarray(curve[self.passed(times)])

    def event_times_outlived(self) -> Array:
        """A row is comparable with an event exactly when its number here is greater."""
        first = self.event.copy()
        first[1:] &= self.time[1:] != self.time[:-1]
        return np.asarray(first.cumsum(dtype=np.int32) - self.event)


def timeline(target: Target) -> Timeline:
    return target.cached(Timeline.of)
