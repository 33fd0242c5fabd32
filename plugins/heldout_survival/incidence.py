"""The observed chance of the event by each horizon."""

from typing import Any

import numpy as np

from heldout.plugin import Array, Target, running_total
from heldout_survival.censoring import own_censoring
from heldout_survival.timeline import timeline


class Incidence:
    """Aalen and Johansen's estimate, which is 1 − Kaplan–Meier's where no event competes.

    It equals the mean over all rows of 1 / G for those with the event by then, and 0 for the rest.
    """

    def __init__(self, target: Target) -> None:
        self._censoring, line = target.cached(own_censoring), timeline(target)
        self._order, self._steps = line.rows, line.passed(np.array(target["horizon_times"]))
        self._share = target.weights / target.weights.sum()
        self._added = self._share * np.where(target["event"], self._censoring.cases, 0)
        self.value = running_total(self._added[self._order])[self._steps]

    def under(self, counts: Array) -> Any:
        added = self._added * self._censoring.recounted(counts)[0]
        return running_total(added[self._order])[self._steps] / (counts @ self._share)

    def influence(self, slopes: Array) -> Array:
        """On a statistic that has these derivatives by the value at each horizon."""
        by_place = np.bincount(self._steps, slopes, len(self._order) + 1)
        by_case = np.empty(len(self._order))
        by_case[self._order] = slopes.sum() - by_place.cumsum()[:-1]
        by_case *= self._added
        direct = by_case - self._share * (slopes @ self.value)
        return np.asarray(direct + self._censoring.influence(by_case))
