"""Linear percentiles under any weights, with Woodruff's intervals."""

from collections.abc import Callable, Mapping
from functools import cache, cached_property
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from heldout.kernel.ranking import Ranking
from heldout.kernel.sketch import Sketch
from heldout.kernel.target import Target
from heldout.measure.formulas import critical_value, on_logit_or_log_scale
from heldout.support.arrays import Array


class Sorted:
    """Values sorted once, for any number of percentiles.

    Parameters:
        values: One for each row.
        weight: They are scaled to a mean of 1, so that their total does not matter.
        rows: How many the values stand for, where they are the bins of a histogram.

    >>> Sorted(np.array([4.0, 1.0, 2.0])).at(0.75)
    3.0
    """

    def __init__(self, values: Array, weight: Array | None = None, rows: int = 0) -> None:
        self.values, self.ordered = values, np.sort(values)
        if weight is not None:
            weight = weight * ((rows or len(weight)) / weight.sum())
        self.weight = weight

    @cached_property
    def _order(self) -> Array:
        return np.argsort(self.values)

    @cached_property
    def _own_edges(self) -> Array | None:
        return None if self.weight is None else self.edges(np.ones(len(self.values)))

    def edges(self, counts: Array) -> Array:
        """The cumulative weight before each sorted value, and after the last."""
        weight = counts if self.weight is None else counts * self.weight
        return np.concatenate([[0], weight[self._order].cumsum()])

    def at(self, share: float, edges: Array | None = None) -> float:
        """The mean of the sorted values over one unit of weight: NumPy's linear percentile."""
        edges = self._own_edges if edges is None else edges
        if not 0 <= share <= 1 or (edges is not None and not edges[-1] > 0):
            return np.nan
        if edges is None:
            below, rest = divmod(share * (len(self.ordered) - 1), 1)
            pair = self.ordered[int(below) : int(below) + 2]
            return float(pair[0] + (pair[-1] - pair[0]) * rest)
        start = share * max(edges[-1] - 1, 0)
        first, last = np.searchsorted(edges, start, "right") - 1, np.searchsorted(edges, start + 1)
        inside = np.diff(np.clip(edges[first : last + 1], start, start + 1))
        values = self.ordered[first:last]
        # From the first value, so that the mean of tied values is exactly that value.
        return float(values[0] + inside @ (values - values[0]) / inside.sum())


class Size(NamedTuple):
    """Of the rows behind a statistic."""

    rows: int
    units: int
    effective_units: float
    """How many units of equal weight would be as precise (Kish)."""


class Quantiles(Ranking):
    """A sum of percentiles, with Woodruff's interval.

    Parameters:
        target: The rows.
        values: What each of them holds, sorted.
        terms: The factor of each share: {0.5: 1} is the median, {0.84: 0.5, 0.16: -0.5} a scatter.

    >>> target = Target({"error": np.array([1.0, 2.0, 9.0])})
    >>> Quantiles(target, Sorted(target["error"]), {0.5: 1}).value
    2.0
    """

    classical = "woodruff"
    smooth = False

    def __init__(self, target: Target, values: Sorted, terms: Mapping[float, float]) -> None:
        super().__init__(target)
        self._sorted, self.terms = values, terms
        self.value = self._combine(None)

    def _combine(self, edges: Array | None) -> float:
        return sum(factor * self._sorted.at(p, edges) for p, factor in self.terms.items())

    def under(self, counts: Array) -> float:
        return self._combine(self._sorted.edges(counts))

    @cached_property
    def size(self) -> Size:
        target = self.target
        if isinstance(given := target.facts.get("size"), Size):  # for the bins of a histogram
            return given
        if target.unit is None and target.weight is None:
            return Size(target.rows, target.rows, target.rows)
        weight = self.per_unit(target.weights)
        return Size(target.rows, target.units, weight.sum() ** 2 / (weight**2).sum())

    def percentile(self, share: float) -> float:
        return self._sorted.at(share)

    def around(self, share: float, margin: float) -> tuple[float, float, float]:
        """The percentiles at both ends of a share's interval, and the slope between them."""
        start, stop = map(float, on_logit_or_log_scale(np.float64(share), margin, (0, 1)))
        low, high = self._sorted.at(start), self._sorted.at(stop)
        return low, high, np.float64(high - low) / (stop - start)

    @cached_property
    def slopes(self) -> dict[float, float]:
        """How fast each term grows with its share, over the range in which that share is known."""
        reach = critical_value(0.95, self.size.units - 1) / np.sqrt(self.size.effective_units)
        return {
            p: factor * self.around(p, reach * np.sqrt(p * (1 - p)))[2]
            for p, factor in self.terms.items()
        }

    def influence(self) -> Array:
        weight = self.target.weights
        total = np.zeros(len(weight))
        for p, slope in self.slopes.items():
            below = self._sorted.values <= self._sorted.at(p)
            total -= slope * (below - np.average(below, weights=weight))
        return np.asarray(total * weight / weight.sum())

    def variance_of_independent_rows(self) -> Any:
        """The same as from `influence` but for ties, and without a pass over the rows."""
        pairs = product(self.slopes.items(), repeat=2)
        return sum(a * b * (min(p, q) - p * q) for (p, a), (q, b) in pairs) / self.size.rows


def shift_by_one_row(statistic: Ranking) -> float:
    """How far a percentile moves if one row crosses it; 0 for any other statistic."""
    if not isinstance(statistic, Quantiles):
        return 0.0
    return max(map(abs, statistic.slopes.values())) / statistic.size.rows


def quantile_sketch(values: Callable[[Target], Array], terms: Mapping[float, float]) -> Sketch:
    """The `in_parts` of a `Quantiles` metric.

    Parameters:
        values: (target) -> what each row holds.
        terms: As for Quantiles.

    >>> isinstance(quantile_sketch(lambda target: target["truth"], {0.5: 1}), Sketch)
    True
    """

    def in_order(bins: Target, edge: str) -> Sorted:
        return Sorted(bins[edge], bins.weight, bins["size"].rows)

    def ranking(bins: Target) -> Quantiles:
        return Quantiles(bins, in_order(bins, "value"), terms)

    def bound(bins: Target) -> float:
        low, centre, high = (in_order(bins, edge) for edge in ("low", "value", "high"))
        reach = {p: max(high.at(p) - centre.at(p), centre.at(p) - low.at(p)) for p in terms}
        return sum(abs(factor) * reach[p] for p, factor in terms.items())

    return Sketch(_one_strand(values), ranking, bound)


@cache
def _one_strand(values: Callable[[Target], Array]) -> Callable[[Target], list[tuple[Array, None]]]:
    """The same function for the same values, so that percentiles share a histogram."""
    return lambda target: [(target.cached(values), None)]
