"""Rankings made of others: one per class, a mean over classes or folds, a difference."""

from collections.abc import Callable, Sequence
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from heldout.kernel.metric import Metric
from heldout.kernel.ranking import Ranking
from heldout.kernel.target import Target
from heldout.measure.grouping import Grouping
from heldout.support.arrays import Array


class Part(NamedTuple):
    ranking: Ranking
    rows: Array | None = None
    units: Array | None = None
    """Its rows and units in the whole; None when it has them all."""


class Combination(Ranking):
    """A weighted sum of rankings or, without weights, their values side by side.

    Parameters:
        target: The rows, which are those of each ranking.
        rankings: Any that other metrics use too are worked out only once.
        weights: One for each.

    >>> target = Target({"truth": np.array([0, 1, 2, 0])})
    >>> scores = np.array([[0.6, 0.3, 0.5, 0.4], [0.3, 0.4, 0.2, 0.1]])
    >>> each = [Auc(target, Contest(scores[k], target["truth"] == k)) for k in (0, 1)]
    >>> Combination(target, each).value, float(Combination(target, each, [0.5, 0.5]).value)
    (array([0.75, 1.  ]), 0.875)
    """

    def __init__(
        self,
        target: Target,
        rankings: Sequence[Ranking | Part],
        weights: Sequence[float] | None = None,
    ) -> None:
        super().__init__(target)
        self.parts = [x if isinstance(x, Part) else Part(x) for x in rankings]
        self.weights = weights
        self.value = self._combine(lambda part: part.ranking.value)
        self.reason = next(filter(None, (part.ranking.reason for part in self.parts)), None)
        self.threads = all(part.ranking.threads for part in self.parts)

    def _combine(self, of: Callable[[Part], Any]) -> Any:
        if self.weights is None:
            return np.array([of(part) for part in self.parts]).T
        return sum(weight * of(x) for weight, x in zip(self.weights, self.parts, strict=True))

    def under(self, counts: Array) -> Any:
        return self._combine(
            lambda x: x.ranking.under(counts if x.rows is None else counts[x.rows])
        )

    def expect_draws(self, draws: int) -> None:
        for part in self.parts:
            part.ranking.expect_draws(draws)

    def draws(self, counts: Array) -> Array:
        def of(part: Part) -> Array:
            return part.ranking.draws(counts if part.units is None else counts[:, part.units])

        return np.asarray(self._combine(of))


class FoldMean(Combination):
    """The plain mean of within-fold values."""

    def __init__(self, target: Target, parts: Sequence[Part]) -> None:
        super().__init__(target, parts, [1 / len(parts)] * len(parts))
        if self.reason:
            self.reason = in_some_fold(self.reason)


def in_some_fold(reason: str) -> str:
    return f"in some fold, {reason}; pool_folds ranks all folds together"


def rank(metric: Metric, target: Target, *, lenient: bool = False) -> Ranking:
    """A metric's statistic for these rows: within their folds, if it asks for that.

    With `lenient`, each value is the mean over those folds that define it.
    """
    assert metric.ranking is not None
    pooled = not metric.within_folds or target.fold is None
    if pooled or len(folds := target.cached(_folds)) == 1:
        return metric.ranking(target)
    parts = [Part(metric.ranking(of_fold), *place) for of_fold, *place in folds]
    if not (lenient and any(np.isnan(part.ranking.value).any() for part in parts)):
        return FoldMean(target, parts)
    if not all(isinstance(x.ranking, Combination) and x.ranking.weights is None for x in parts):
        return _where_defined(target, parts)
    columns = zip(*(_side_by_side(part) for part in parts), strict=True)
    return Combination(target, [_where_defined(target, column) for column in columns])


def _side_by_side(whole: Any) -> list[Part]:
    return [whole._replace(ranking=part.ranking) for part in whole.ranking.parts]


def _where_defined(target: Target, parts: Sequence[Part]) -> FoldMean:
    """Values that no fold defines do not count against a fold."""
    undefined = np.array([np.isnan(np.ravel(part.ranking.value)) for part in parts])
    kept = ~(undefined & ~undefined.all(axis=0)).any(axis=1)
    return FoldMean(target, list(compress(parts, kept)) or parts)


def _folds(target: Target) -> list[tuple[Target, Array | None, Array | None]]:
    grouping = Grouping.of(target, target.fold)
    return [grouping.subset(target, fold) for fold in range(len(grouping))]


class Term(NamedTuple):
    """One statistic's part in a value."""

    statistic: Ranking
    weight: float = 1.0
    units: Array | None = None
    averaged: bool = False
    """Whether it enters through a mean over classes or folds."""
    folds: int = 1
    lone: Any = None
    """The deviation of a fold's only unit."""


def lone_deviation(value: Any, mean: Any, folds: Any) -> Any:
    """Leaving out a fold's only unit leaves out the fold."""
    return (value - mean) * np.sqrt(np.divide(folds, folds - 1))


def own_means(folds: Any, lone: Any) -> Any:
    """From how many means the deviations are taken. Folds of a single unit share one."""
    return folds - lone + (lone > 0)


def terms_of(ranking: Ranking) -> list[list[Term]]:
    """The terms of each of the values that stand side by side."""
    if not isinstance(ranking, Combination):
        return [[Term(ranking)]]
    inner = [terms_of(part.ranking) for part in ranking.parts]
    if ranking.weights is None:
        return [column for columns in inner for column in columns]
    averaged = len(inner) > 1 and min(ranking.weights) > 0
    several = isinstance(ranking, FoldMean) and len(inner) > 1
    is_lone = [several and part.ranking.target.units == 1 for part in ranking.parts]
    folds = own_means(len(inner), sum(is_lone)) if isinstance(ranking, FoldMean) else 1
    merged: list[list[Term]] = [[] for _ in inner[0]]
    for part, weight, own, lone in zip(ranking.parts, ranking.weights, inner, is_lone, strict=True):
        if lone:
            deviation = lone_deviation(part.ranking.value, ranking.value, len(inner))
            shifts = deviation if len(own) > 1 else [deviation]
            own = [[Term(part.ranking, lone=shift)] for shift in shifts]
        for column, terms in zip(merged, own, strict=True):
            column += (
                Term(
                    x.statistic,
                    weight * x.weight,
                    x.units if part.units is None else part.units[_all_if_none(x.units)],
                    averaged or x.averaged,
                    max(folds, x.folds),
                    x.lone,
                )
                for x in terms
            )
    return merged


def _all_if_none(units: Array | None) -> Array | slice:
    return slice(None) if units is None else units
