"""The ways in which rows depend on one another: units, clusters, time and seeds."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce

import attrs
import numpy as np
import pyarrow as pa

from heldout.support.arrays import Array
from heldout.tables.labels import Labels


@attrs.frozen(eq=False)
class Dependence:
    """What intervals must allow for. With nothing here, rows are independent."""

    clusterings: Sequence[Labels] = ()
    """The units, and each `cluster`."""
    cells: Labels | None = None
    """The groups of rows that are together in every clustering."""
    times: Array | None = None
    """Each row's place among the table's distinct times."""
    seeds: Labels | None = None
    finer: Dependence | None = None
    """What is left inside a slice that holds all the clusterings fixed."""

    @classmethod
    def of(
        cls, clusterings: Sequence[Labels], times: Array | None = None, seeds: Labels | None = None
    ) -> Dependence:
        cells = reduce(Labels.crossed, clusterings) if clusterings else None
        return cls(clusterings, cells, times, seeds)

    @property
    def units(self) -> Labels | None:
        """The first clustering, which a Target's `unit` holds."""
        return self.clusterings[0] if self.clusterings else None

    def take(self, rows: Array) -> Dependence:
        times = None if self.times is None else self.times[rows]
        return self._changed(lambda labels: labels.take(rows), times)

    def unnamed(self) -> Dependence:
        """The same codes without their names, which workers do not need."""
        return self._changed(lambda labels: Labels(labels.codes, pa.nulls(len(labels))), self.times)

    def _changed(self, change: Callable[[Labels], Labels], times: Array | None) -> Dependence:
        clusterings = [change(labels) for labels in self.clusterings]
        cells = (
            change(self.cells) if self.cells and clusterings[1:] else next(iter(clusterings), None)
        )
        seeds = self.seeds and change(self.seeds)
        return Dependence(
            clusterings, cells, times, seeds, self.finer and self.finer._changed(change, times)
        )


def time_ranks(times: Array) -> Array:
    return np.unique(times, return_inverse=True)[1]
