"""One way to gather scored rows into units, named so that any piece of a table can find its own."""

from __future__ import annotations

import attrs
import numpy as np

from heldout.design.dependence import Dependence
from heldout.design.design import Design
from heldout.measure.selection import Selection, ranks_by_name
from heldout.support.arrays import Array
from heldout.tables.labels import Labels, renumber

_FEWEST_PERIODS = 6
_TIMES = 1 << 32
"""A time's key is one more than its group's code, times this, plus its place among all times."""


def time_keys(selection: Selection, groups: Array | None) -> Array:
    """For each row, a number that stands for its group and its time."""
    times = selection.design.dependence.times
    assert times is not None
    return times[selection.positions] + (0 if groups is None else (groups + 1) * _TIMES)


@attrs.frozen(eq=False)
class Periods:
    """Each group's own times, cut into runs that are long enough to be all but independent."""

    keys: Array
    """The distinct `time_keys`, in rising order."""
    period: Array

    @classmethod
    def of(cls, keys: Array) -> Periods:
        group = renumber(keys // _TIMES)[0]
        times = np.bincount(group)
        periods = np.minimum(times, np.maximum(_FEWEST_PERIODS, np.round(np.cbrt(times)))).astype(
            int
        )
        place = np.arange(len(keys)) - (times.cumsum() - times)[group]
        return cls(keys, place * periods[group] // times[group])

    def of_rows(self, selection: Selection, groups: Array | None) -> Array:
        return np.asarray(self.period[self.keys.searchsorted(time_keys(selection, groups))])


@attrs.frozen(eq=False, kw_only=True)
class Clustering:
    """Rows are one unit where they agree on all that is named here. With nothing, each is its own."""

    declared: int | None = None
    """One of the design's clusterings."""
    all_declared: bool = False
    seeds: bool = False
    periods: Periods | None = None
    finer: bool = False
    """Whether these refer to the design's finer dependence."""

    def dependence(self, design: Design) -> Dependence:
        return (self.finer and design.dependence.finer) or design.dependence

    def labels(self, design: Design) -> Labels | None:
        """Its declared part."""
        dependence = self.dependence(design)
        if self.declared is not None:
            return dependence.clusterings[self.declared]
        return dependence.cells if self.all_declared else None

    def is_of_rows(self, design: Design) -> bool:
        return self.labels(design) is None and not self.seeds and self.periods is None

    def ranks(self, design: Design, unit_codes: Array | None) -> Array | None:
        """Orders the units by name. Seeds and periods are in order as they are."""
        labels = self.labels(design)
        if labels is None or unit_codes is None:
            return None if unit_codes is None else unit_codes.argsort().argsort()
        further = self._seed_count(design) * self._period_count
        return ranks_by_name(labels, unit_codes // further, unit_codes % further)

    def _seed_count(self, design: Design) -> int:
        return len(design.dependence.seeds or ()) if self.seeds else 1

    @property
    def _period_count(self) -> int:
        return 1 if self.periods is None else int(self.periods.period.max()) + 1

    def apply(self, selection: Selection, groups: Array | None) -> Selection:
        """The same rows in these units. `groups` holds each row's slice."""
        design = selection.design
        labels, seeds = self.labels(design), design.dependence.seeds
        if labels is design.dependence.units and not self.seeds and self.periods is None:
            return selection
        if self.is_of_rows(design):
            return selection.with_units(None)
        codes = (
            np.zeros(selection.target.rows, np.intp)
            if labels is None
            else labels.take(selection.rows).codes
        )
        if self.seeds and seeds is not None:
            codes = codes * len(seeds) + seeds.take(selection.rows).codes
        if self.periods is not None:
            codes = codes * self._period_count + self.periods.of_rows(selection, groups)
        return selection.with_units(codes)
