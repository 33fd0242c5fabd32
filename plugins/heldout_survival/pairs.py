"""Comparable pairs: an event, and a row that is known to have lasted longer."""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple

import numpy as np

from heldout.plugin import Array, Target, running_total
from heldout_survival.counting import greater_before, remaining
from heldout_survival.ties import Windows, exact_runs
from heldout_survival.timeline import timeline_of_pairs


class Partners(NamedTuple):
    """Per row, the weight of the rows at a higher level."""

    lower: Array
    """Of those with a lower risk."""
    tied: Array
    every: Array

    @property
    def won(self) -> Array:
        return np.asarray(self.lower + self.tied / 2)


class Ladder:
    """Rows sorted by risk, then by level."""

    def __init__(self, level: Array, same_risk: Array, windows: Windows) -> None:
        """`same_risk` tells, for each row but the last, whether the next one ties with it."""
        self.level, self._same_risk, self._windows = level, same_risk, windows
        self._tied = tied = _in_runs(same_risk)
        run_ends = ~np.append(same_risk, False)[tied]
        level_ends = run_ends | (np.diff(level[tied], append=-1) != 0)
        self._after_run, self._after_level = _after(run_ends), _after(level_ends)

    def mirrored(self) -> Ladder:
        """In reverse order, a row's partners are those at a lower level, with a higher risk."""
        windows = self._windows.mirrored(len(self.level))
        return Ladder(self.level.max() - self.level[::-1], self._same_risk[::-1], windows)

    def partners(self, weight: Array | None) -> Partners:
        lower = greater_before(self.level, weight)
        tied = np.zeros(lower.shape)
        if weight is None:
            tied[self._tied] = self._after_run - self._after_level
            per_level = np.bincount(self.level)
        else:
            total = running_total(weight[..., self._tied])
            tied[..., self._tied] = total[..., self._after_run] - total[..., self._after_level]
            per_level = np.apply_along_axis(lambda row: np.bincount(self.level, row), -1, weight)
        if len(at := self._windows.at):
            before, tied[..., at] = self._windows.tied(weight)
            lower[..., at] -= before
        above = remaining(per_level)[..., 1:].astype(float)
        return Partners(lower, tied, above.take(self.level, axis=-1))


def _in_runs(same: Array) -> Array:
    """The positions that equal a neighbour."""
    return np.flatnonzero(np.append(same, False) | np.append(False, same))


def _after(ends: Array) -> Array:
    """For each position, the one after the end of its run."""
    stops = np.flatnonzero(ends) + 1
    return np.repeat(stops, np.diff(stops, prepend=0))


class Pairs:
    """One sort of a target, shared by both concordances and the counts.

    Its arrays are in the ladder's order, and `rows` gives their places in the target.
    """

    def __init__(self, target: Target, state: Array | None = None) -> None:
        """`state` is twice each row's level, plus 1 for an event. By default, time sets it."""
        if state is None:
            line, state = target.cached(timeline_of_pairs), np.empty(target.rows, np.int32)
            state[line.rows] = line.event_times_outlived() << 1 | line.event
        risk = target["risk"]
        rows, ordered = risk.argsort(), np.sort(risk)
        same, wide = exact_runs(ordered)
        if len(tied := _in_runs(same)):
            run = np.append(True, ~same)[tied].cumsum()
            rows[tied] = rows[tied][np.argsort(run << 32 | state[rows[tied]])]
        state = state.take(rows)
        self.rows = rows
        self.weight = None if target.weight is None else target.weight[rows]
        self.event_weight = state & 1 if self.weight is None else (state & 1) * self.weight
        self.ladder = Ladder(state >> 1, same, Windows(wide, ordered[wide], state[wide] >> 1))

    @cached_property
    def later(self) -> Partners:
        """Each row's partners, were it an event."""
        return self.ladder.partners(self.weight)

    def earlier(self, event_weight: Array) -> Partners:
        """The events that each row outlasted. `lower` holds those with a higher risk."""
        partners = self.ladder.mirrored().partners(np.ascontiguousarray(event_weight[::-1]))
        return Partners(*(side[::-1] for side in partners))
