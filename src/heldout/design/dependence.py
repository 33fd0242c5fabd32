"""The ways in which rows depend on one another: units, clusters, time and seeds."""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from heldout.design.clock import Clock
from heldout.support.arrays import Array
from heldout.tables.labels import Labels

_FEWEST_PERIODS = 6


def groupings_of(
    units: Labels | None, clusters: Sequence[Labels], further: Sequence[Labels | None]
) -> tuple[Labels | None, ...]:
    """Each way to group the rows and then, if there are several, the groups that all agree on.

    The first gives the units that are reported: the fewest that were declared, or None for rows.
    """
    declared = sorted([*clusters, *filter(None, [units])], key=len)
    others = [*declared[1:], *(labels for labels in further if labels and len(labels) > 1)]
    if not others:
        return tuple(clusters)
    if not declared:
        return None, *others, None
    return declared[0], *others, reduce(Labels.crossed, others, declared[0])


def periods(clock: Clock, scored: Array) -> Labels:
    """Runs of time that are long enough to be all but independent (batch means)."""
    times = np.unique(clock.times[scored])
    count = min(len(times), max(_FEWEST_PERIODS, round(len(times) ** (1 / 3))))
    place = times.searchsorted(clock.times).clip(0, max(len(times) - 1, 0))
    return Labels.of(place * count // max(len(times), 1))
