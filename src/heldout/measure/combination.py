"""Rankings made of others: the mean over folds, and the difference between two models."""

from collections.abc import Sequence
from functools import reduce
from typing import Any

import attrs
import numpy as np

from heldout.kernel.ranking import Ranking
from heldout.kernel.target import Target
from heldout.support.arrays import Array


@attrs.frozen(eq=False)
class Part:
    ranking: Ranking
    rows: Array | None = None
    units: Array | None = None
    """Its rows and units in the whole; None when it has them all."""


class Combination(Ranking):
    """A weighted sum."""

    def __init__(self, target: Target, parts: Sequence[Part], weights: Sequence[float]) -> None:
        super().__init__(target)
        self.parts, self._weights = parts, weights
        rankings = [part.ranking for part in parts]
        self.value = self._sum([ranking.value for ranking in rankings])
        self.reason = next((ranking.reason for ranking in rankings if ranking.reason), None)
        self.threads = all(ranking.threads for ranking in rankings)
        if len({ranking.method for ranking in rankings}) == 1:
            self.method = rankings[0].method
        self.freedom = reduce(np.minimum, (ranking.freedom for ranking in rankings))

    def _sum(self, values: Sequence[Any]) -> Any:
        return sum(weight * value for weight, value in zip(self._weights, values, strict=True))

    def under(self, counts: Array) -> Any:
        own = [counts if part.rows is None else counts[part.rows] for part in self.parts]
        return self._sum([part.ranking.under(c) for part, c in zip(self.parts, own, strict=True)])

    def expect_draws(self, draws: int) -> None:
        for part in self.parts:
            part.ranking.expect_draws(draws)

    def draws(self, counts: Array) -> Array:
        own = (counts if part.units is None else counts[:, part.units] for part in self.parts)
        return np.asarray(
            self._sum([p.ranking.draws(c) for p, c in zip(self.parts, own, strict=True)])
        )

    def _deviations_of(self, part: Part) -> Array | None:
        return part.ranking.deviations()

    def deviations(self) -> Array | None:
        total = np.zeros((self.target.units, *np.shape(self.value)))
        for part, weight in zip(self.parts, self._weights, strict=True):
            if (own := self._deviations_of(part)) is None:
                return None
            total[slice(None) if part.units is None else part.units] += weight * own
        return total


class FoldMean(Combination):
    """The plain mean of within-fold values."""

    def __init__(self, target: Target, parts: Sequence[Part]) -> None:
        super().__init__(target, parts, [1 / len(parts)] * len(parts))
        lone = sum(part.ranking.target.units == 1 for part in parts)
        if not np.isinf(self.freedom).all() or lone:
            self.method = "jackknife"
            self.freedom = max(target.units - len(parts) + lone - bool(lone), 1)
        if self.reason:
            self.reason = f"in some fold, {self.reason}; pool_folds ranks all folds together"

    def _deviations_of(self, part: Part) -> Array | None:
        if part.ranking.target.units > 1:
            return part.ranking.deviations()
        # Leaving out a fold's only unit leaves out the fold.
        folds = np.float64(len(self.parts))
        return np.array([(part.ranking.value - self.value) * np.sqrt(folds / (folds - 1))])

    def error(self) -> Any:
        sizes = [part.ranking.target.units for part in self.parts]
        if sum(sizes) > self.target.units or min(sizes) == 1:
            return super().error()
        errors = [part.ranking.error() for part in self.parts]  # no unit is in two folds
        if any(error is None for error in errors):
            return None
        return np.sqrt(sum(error**2 for error in errors)) / len(errors)
