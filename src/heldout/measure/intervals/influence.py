"""Each unit's deviation of a ranking, from the influence of its rows."""

from collections.abc import Collection, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np

from heldout.kernel.ranking import Ranking
from heldout.measure.combination import Term, terms_of
from heldout.measure.estimates import Plan
from heldout.measure.formulas import moments_of
from heldout.measure.intervals.spread import Spread, disjoint_folds, scaled
from heldout.measure.quantiles import Quantiles
from heldout.support.arrays import Array
from heldout.support.threads import in_threads

SIDES = 3
"""Neither, 0 and 1."""
_EXACT_UNITS = 30


def choose_method(asked: Collection[str | None], independent: bool, plan: Plan) -> str:
    """`asked` holds the textbook method of each statistic that a value is made of."""
    name = next(iter(asked)) if len(set(asked)) == 1 else None
    suited = name == "woodruff" or (independent and plan.interval == "classical")
    return name if name and suited else plan.jackknife


def inflation(method: str, share: Any, units: Any) -> Any:
    """What turns the influence of a unit with this share of its side into its deviation.

    Leaving a unit out moves the value by its influence over the share that remains.
    """
    remaining = 1 - share
    remaining[remaining < 1e-12] = np.nan
    if method == "infinitesimal_jackknife":
        return np.ones_like(remaining)
    return remaining**-0.5 if method == "delong" else np.sqrt(1 - 1 / units) / remaining


class Deviations:
    """For the rankings of one group, which may share statistics as AUCs and their mean do."""

    def __init__(self, *, lasting: bool = False) -> None:
        """With `lasting`, each statistic keeps its deviations, for its other pairs."""
        self._lasting = lasting
        self._known: dict[tuple[Ranking, str, bool], tuple[Any, Any]] = {}

    def spread(self, ranking: Ranking, plan: Plan, *, exact: bool) -> Spread | None:
        """None where only drawing can tell. With `exact`, a few units are really left out."""
        columns, target = terms_of(ranking), ranking.target
        terms = [term for column in columns for term in column]
        rows = (term.statistic.target for term in terms)
        independent = all(of_term.unit is None and of_term.weight is None for of_term in rows)
        independent &= all(term.lone is None for term in terms)
        method = choose_method([term.statistic.classical for term in terms], independent, plan)
        if isinstance(ranking, Quantiles) and independent:
            return Spread(method, target.units, ranking.variance_of_independent_rows())
        sums = [self._add_up(column, target.units, method, exact) for column in columns]
        if any(moments is None for moments, _ in sums):
            return None
        moments = np.concatenate([x.reshape(3, -1) for x, _ in sums], axis=1)
        rarest = np.array([x for _, x in sums]).ravel()
        averaged = np.array([all(x.averaged for x in column) for column in columns])
        folds = np.array([max(x.folds for x in column) for column in columns])
        apart = np.array([_apart(column, target.units) for column in columns])
        return Spread._make((method, target.units, *moments, rarest, averaged, folds, apart))

    def _add_up(self, terms: Sequence[Term], units: int, method: str, exact: bool) -> Any:
        """One value's moments, and the units of its rarest side."""
        if len(terms) == 1:
            key = terms[0].statistic, method, exact
            if key not in self._known and (sums := _of_independent_rows(terms[0], method)):
                self._known[key] = sums
            if key not in self._known:
                deviations, rarest = self._of(method, exact, terms[0])
                if deviations is not None and key not in self._known:
                    self._known[key] = moments_of(deviations), rarest
            moments, rarest = self._known.get(key, (None, None))
            unchanged = moments is None or terms[0].weight == 1
            return moments if unchanged else scaled(moments, terms[0].weight), rarest
        known = [(x.weight, self._known.get((x.statistic, method, exact))) for x in terms]
        apart = sum(term.statistic.target.units for term in terms) == units
        apart &= len({id(term.statistic.target) for term in terms}) == len(terms)
        if apart and all(sums for _, sums in known):  # moments add where no unit is shared
            pairs = [(scaled(sums[0], weight), sums[1]) for weight, sums in known if sums]
            return sum(x for x, _ in pairs), reduce(np.minimum, (x for _, x in pairs))
        total, rarest = None, np.inf
        size = terms[0].statistic.target.rows * all(term.statistic.threads for term in terms)
        each = in_threads(partial(self._of, method, exact), terms, size)
        for term, (deviations, fewest) in zip(terms, each, strict=True):
            if deviations is None:
                return None, None
            if total is None:
                total = np.zeros((units, *deviations.shape[1:]))
            total[slice(None) if term.units is None else term.units] += term.weight * deviations
            rarest = np.minimum(rarest, fewest)
        return moments_of(total), rarest  # type: ignore[arg-type]

    def _of(self, method: str, exact: bool, term: Term) -> tuple[Array | None, Any]:
        if term.lone is not None:
            return np.array([term.lone]), np.ones(np.shape(term.lone))
        if self._lasting:
            kept = vars(term.statistic).setdefault("_deviations", {})
            if (method, exact) not in kept:
                kept[method, exact] = _deviations(term.statistic, method, exact)
            return kept[method, exact]  # type: ignore[no-any-return]
        deviations, rarest = _deviations(term.statistic, method, exact)
        if deviations is not None:
            self._known[term.statistic, method, exact] = moments_of(deviations), rarest
        return deviations, rarest


def _apart(terms: Sequence[Term], units: int) -> float:
    if terms[0].folds == 1 and terms[0].lone is None:
        return 1
    each = {id(x.statistic.target): x.statistic.target.units for x in terms}
    return float(disjoint_folds(len(each), sum(each.values()), units))


def _of_independent_rows(term: Term, method: str) -> tuple[Array, int] | None:
    """The moments and the rarer side's size, where it does not matter which row is which."""
    statistic, target = term.statistic, term.statistic.target
    if target.unit is not None or term.lone is not None or np.isnan(statistic.value).any():
        return None
    if (sides := statistic.influence_by_side()) is None:
        return None
    factors = inflation(method, 1 / np.array(list(map(len, sides))), target.rows)
    moments = sum(scaled(moments_of(x), factor) for x, factor in zip(sides, factors, strict=True))
    return np.asarray(moments), min(map(len, sides))


def _deviations(statistic: Ranking, method: str, exact: bool) -> tuple[Array | None, Any]:
    """Units × values, whose squares sum to the variance; and the units of the rarer side."""
    target, sides = statistic.target, statistic.sides()
    units, undefined = target.units, np.isnan(statistic.value)
    unbounded = np.inf + undefined
    if undefined.all():
        return np.full((units, *undefined.shape), np.nan), unbounded
    if exact and statistic.smooth and target.unit is not None and units <= _EXACT_UNITS:
        shifts = statistic.value - statistic.draws(1 - np.eye(units, dtype=np.intp))
        return shifts * np.sqrt(1 - 1 / units), unbounded
    if (influence := statistic.influence()) is None:
        return None, None
    if sides is None:
        weight = statistic.per_unit(target.weights)
        factor = inflation(method, weight / weight.sum(), units)
        return (statistic.per_unit(influence).T * factor).T, unbounded
    if influence.ndim == 1:
        return _by_side(statistic, method, influence, sides)
    pairs = zip(influence.T, np.broadcast_to(sides.T, influence.T.shape), strict=True)
    deviations, rarest = zip(*(_by_side(statistic, method, *pair) for pair in pairs), strict=True)
    return np.array(deviations).T, np.array(rarest)


def _by_side(statistic: Ranking, method: str, influence: Array, sides: Array) -> tuple[Array, Any]:
    target, side = statistic.target, np.add(sides, 1, dtype=np.intp)
    if target.unit is None:
        holders = np.array([np.count_nonzero(sides == x) for x in (-1, 0, 1)])
        totals = holders if target.weight is None else np.bincount(side, target.weight, SIDES)
        shares = 1 / totals
        shares[0] = 0
        if target.weight is None:
            factor = inflation(method, shares, target.rows).take(side)
        else:
            factor = inflation(method, shares.take(side) * target.weight, target.units)
        return influence * factor, min(holders[1:])
    cell, size = side, SIDES * target.units
    cell *= target.units
    cell += target.unit
    totals_by_side, weight = (
        np.bincount(cell, x, size).reshape(SIDES, -1) for x in (influence, target.weight)
    )
    shares = weight / weight.sum(axis=1, keepdims=True)
    shares[0] = 0
    deviations = (totals_by_side * inflation(method, shares, target.units)).sum(axis=0)
    return deviations, np.count_nonzero(weight[1:], axis=1).min()
