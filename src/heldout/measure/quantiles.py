"""Linear percentiles under any weights, with Woodruff's intervals."""

from collections.abc import Callable, Mapping
from functools import cache, cached_property
from itertools import product
from typing import Any

import numpy as np

from heldout.kernel.ranking import Ranking
from heldout.kernel.sketch import Sketch
from heldout.kernel.target import Target
from heldout.measure.intervals import critical_value, on_fitting_scale
from heldout.support.arrays import Array


class Sorted:
    """Values sorted once, for any number of percentiles.

    Whole weights count as repeats. Other weights are scaled to a mean of 1, so that their total
    does not matter.
    """

    def __init__(self, values: Array, weight: Array | None = None) -> None:
        self.values, self.ordered = values, np.sort(values)
        fractional = weight is not None and (weight % 1).any()
        self.weight = weight / weight.mean() if weight is not None and fractional else weight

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


class Quantiles(Ranking):
    """A sum of percentiles: {0.5: 1} is the median, {0.84: 0.5, 0.16: -0.5} a robust scatter."""

    method = "woodruff"

    def __init__(self, target: Target, values: Sorted, terms: Mapping[float, float]) -> None:
        super().__init__(target)
        self._sorted, self._terms = values, terms
        self._independent = target.unit is None and target.weight is None
        self._ends: dict[tuple[float, float], tuple[float, float, float]] = {}
        self.value = self._combine(None)

    def _combine(self, edges: Array | None) -> float:
        return sum(factor * self._sorted.at(p, edges) for p, factor in self._terms.items())

    def under(self, counts: Array) -> float:
        return self._combine(self._sorted.edges(counts))

    @cached_property
    def _share_deviations(self) -> dict[float, Array]:
        """The jackknife of the share of rows at or below each percentile."""
        weight, units = self.target.weight, self.target.units
        size = self.per_unit(np.ones(self.target.rows) if weight is None else weight)
        total, found = size.sum(), {}
        for p in self._terms:
            below = self._sorted.values <= self._sorted.at(p)
            own = self.per_unit(below if weight is None else below * weight)
            found[p] = (own - size * own.sum() / total) / (total - size) * np.sqrt(1 - 1 / units)
        return found

    def _inverted(self, p: float, level: float) -> tuple[float, float, float]:
        """The percentiles at both ends of the share's interval, and the slope between them."""
        if (p, level) not in self._ends:
            self._ends[p, level] = self._invert(p, level)
        return self._ends[p, level]

    def _invert(self, p: float, level: float) -> tuple[float, float, float]:
        variance = p * (1 - p) / self.target.rows
        if not self._independent:
            # Ties, or a few alike units, must not claim more than independent rows would give.
            variance = max(variance, float((self._share_deviations[p] ** 2).sum()))
        margin = critical_value(level, self.freedom) * np.sqrt(variance)
        start, stop = map(float, on_fitting_scale(np.float64(p), margin, (0, 1)))
        low, high = self._sorted.at(start), self._sorted.at(stop)
        return low, high, (high - low) / (stop - start)

    @cached_property
    def _slopes(self) -> dict[float, float]:
        return {p: factor * self._inverted(p, 0.95)[2] for p, factor in self._terms.items()}

    def deviations(self) -> Array:
        return np.asarray(-sum(s * self._share_deviations[p] for p, s in self._slopes.items()))

    def influence(self) -> Array:
        weight = np.ones(self.target.rows) if self.target.weight is None else self.target.weight
        total = np.zeros(len(weight))
        for p, slope in self._slopes.items():
            below = self._sorted.values <= self._sorted.at(p)
            total -= slope * (below - np.average(below, weights=weight))
        return np.asarray(total * weight / weight.sum())

    def error(self) -> Any:
        if not self._independent:
            return super().error()
        pairs = product(self._slopes.items(), repeat=2)
        variance = sum(one * other * (min(p, q) - p * q) for (p, one), (q, other) in pairs)
        return np.sqrt(variance / self.target.rows)

    def bounds(self, level: float) -> tuple[float, float] | None:
        if list(self._terms.values()) != [1]:
            return None
        return self._inverted(next(iter(self._terms)), level)[:2]


def quantile_sketch(values: Callable[[Target], Array], terms: Mapping[float, float]) -> Sketch:
    """The `in_parts` of a `Quantiles` metric."""

    def ranking(bins: Target) -> Quantiles:
        return Quantiles(bins, Sorted(bins["value"], bins.weight), terms)

    def bound(bins: Target) -> float:
        low, centre, high = (Sorted(bins[edge], bins.weight) for edge in ("low", "value", "high"))
        # Fractional weights are scaled by their number, which binning has changed.
        slack = 0 if bins.weight is None or not (bins.weight % 1).any() else 1 / bins.rows
        return sum(
            abs(factor)
            * max(
                high.at(min(p + slack, 1)) - centre.at(p), centre.at(p) - low.at(max(p - slack, 0))
            )
            for p, factor in terms.items()
        )

    return Sketch(_one_strand(values), ranking, bound)


@cache
def _one_strand(values: Callable[[Target], Array]) -> Callable[[Target], list[tuple[Array, None]]]:
    """The same function for the same values, so that percentiles share a histogram."""
    return lambda target: [(target.cached(values), None)]
