"""Each unit's deviation of a ranking, from the influence of its rows."""

from collections.abc import Collection, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from heldout.kernel.ranking import Ranking
from heldout.measure.combination import Term, terms_of
from heldout.measure.estimates import Plan
from heldout.measure.formulas import moments_of
from heldout.measure.intervals.spread import Spread, disjoint_fold_count, scaled
from heldout.measure.quantiles import Quantiles, shift_by_one_row
from heldout.support.arrays import Array
from heldout.support.threads import in_threads

_SIDES = 3
"""Neither, 0 and 1."""
_EXACT_UNITS = 30


class _Deviations(NamedTuple):
    by_unit: Array
    """Units × values. Their squares sum to the variance."""
    minority_units: Any
    """For each value, the units on the rarer of its two sides."""


def choose_method(asked: Collection[str | None], independent: bool, plan: Plan) -> str:
    """`asked` holds the textbook method of each statistic that a value is made of."""
    name = next(iter(asked)) if len(set(asked)) == 1 else None
    suited = name == "woodruff" or (independent and plan.interval == "classical")
    return name if name and suited else plan.jackknife


def leave_one_out_factor(method: str, share: Any, units: Any) -> Any:
    """Multiplies a unit's influence into its deviation.

    Leaving a unit out moves the value by its influence / (1 − its share). For a two-sample
    statistic, that is its share of the positives or of the negatives.
    """
    remaining = 1 - share
    remaining[remaining < 1e-12] = np.nan
    if method == "infinitesimal_jackknife":
        return np.ones_like(remaining)
    return remaining**-0.5 if method == "delong" else np.sqrt(1 - 1 / units) / remaining


class Spreads:
    """For the rankings of one group, which may share statistics as AUCs and their mean do."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._moments: dict[tuple[Ranking, str, bool], tuple[Array, Any]] = {}

    def of(self, ranking: Ranking, *, exact: bool) -> Spread | None:
        """None where only drawing can tell. With `exact`, a few units are really left out."""
        columns, units = terms_of(ranking), ranking.target.units
        terms = [term for column in columns for term in column]
        independent = all(term.has_independent_rows for term in terms)
        method = choose_method(
            [term.statistic.classical for term in terms], independent, self._plan
        )
        if isinstance(ranking, Quantiles) and independent:
            return Spread(method, units, ranking.variance_of_independent_rows())

        sums = [self._add_up(column, units, method, exact) for column in columns]
        known = [pair for pair in sums if pair is not None]
        if len(known) < len(sums):
            return None
        variance, third, fourth = np.concatenate([x.reshape(3, -1) for x, _ in known], axis=1)
        # Two percentiles differ through the rows that lie below only one, and none may be seen.
        one_row = [max(abs(x.weight) * shift_by_one_row(x.statistic) for x in y) for y in columns]
        unseen = np.array(one_row) * self._plan.differences
        return Spread(
            method,
            units,
            variance,
            third,
            fourth,
            minority_units=np.array([units for _, units in known]).ravel(),
            averaged=np.array([all(x.averaged for x in column) for column in columns]),
            estimated_means=np.array(
                [max(x.estimated_means for x in column) for column in columns]
            ),
            unseen_fall=unseen,
            unseen_rise=unseen,
            disjoint_folds=np.array([_disjoint_folds(column, units) for column in columns]),
        )

    def _add_up(
        self, terms: Sequence[Term], units: int, method: str, exact: bool
    ) -> tuple[Array, Any] | None:
        """The moments of one value's deviations, and the units of its rarer class."""
        on_threads = len(terms) > 1 and all(term.statistic.threads for term in terms)
        size = terms[0].statistic.target.rows if on_threads else 0
        if _share_no_unit(terms, units):  # then their moments simply add
            each = list(in_threads(partial(self._moments_of, method, exact), terms, size))
            known = [
                (scaled(x[0], term.weight), x[1]) for x, term in zip(each, terms, strict=True) if x
            ]
            if len(known) < len(terms):
                return None
            return np.sum([x for x, _ in known], axis=0), np.min([x for _, x in known], axis=0)
        total, minority_units = None, np.inf
        found = in_threads(partial(self._deviations, method, exact), terms, size)
        for term, deviations in zip(terms, found, strict=True):
            if deviations is None:
                return None
            if total is None:
                total = np.zeros((units, *deviations.by_unit.shape[1:]))
            total[slice(None) if term.units is None else term.units] += (
                term.weight * deviations.by_unit
            )
            minority_units = np.minimum(minority_units, deviations.minority_units)
        return None if total is None else (moments_of(total), minority_units)

    def _moments_of(self, method: str, exact: bool, term: Term) -> tuple[Array, Any] | None:
        if known := self._moments.get((term.statistic, method, exact)):
            return known
        if term.has_independent_rows:
            term = term._replace(statistic=term.statistic.in_any_order())
        deviations = self._deviations(method, exact, term._replace(averaged=False))
        return deviations and (moments_of(deviations.by_unit), deviations.minority_units)

    def _deviations(self, method: str, exact: bool, term: Term) -> _Deviations | None:
        if term.single_unit_deviation is not None:
            return _Deviations(
                np.array([term.single_unit_deviation]),
                np.ones(np.shape(term.single_unit_deviation)),
            )
        # In a comparison, a model's statistic keeps its deviations for its other pairs.
        kept = vars(term.statistic).setdefault("_deviations", {}) if self._plan.differences else {}
        if (method, exact) not in kept:
            kept[method, exact] = _deviations(term.statistic, method, exact)
        deviations: _Deviations | None = kept[method, exact]
        if deviations is not None and term.averaged:
            self._moments[term.statistic, method, exact] = (
                moments_of(deviations.by_unit),
                deviations.minority_units,
            )
        return deviations


def _share_no_unit(terms: Sequence[Term], units: int) -> bool:
    held = [term.units for term in terms if term.units is not None]
    if len(held) < len(terms) or sum(map(len, held)) > units:
        return len(terms) == 1
    return bool(np.bincount(np.concatenate(held)).max() == 1)


def _disjoint_folds(terms: Sequence[Term], units: int) -> float:
    if terms[0].estimated_means == 1 and terms[0].single_unit_deviation is None:
        return 1
    units_by_fold = {id(x.statistic.target): x.statistic.target.units for x in terms}
    return float(disjoint_fold_count(len(units_by_fold), sum(units_by_fold.values()), units))


def _deviations(statistic: Ranking, method: str, exact: bool) -> _Deviations | None:
    target, sides = statistic.target, statistic.sides()
    units, undefined = target.units, np.isnan(statistic.value)
    no_sides = np.inf + undefined
    if undefined.all():
        return _Deviations(np.full((units, *undefined.shape), np.nan), no_sides)
    if exact and statistic.smooth and target.unit is not None and units <= _EXACT_UNITS:
        shifts = statistic.value - statistic.draws(1 - np.eye(units, dtype=np.intp))
        return _Deviations(shifts * np.sqrt(1 - 1 / units), no_sides)
    if (influence := statistic.influence()) is None:
        return None
    if sides is None:
        weight = statistic.per_unit(target.weights)
        factor = leave_one_out_factor(method, weight / weight.sum(), units)
        return _Deviations((statistic.per_unit(influence).T * factor).T, no_sides)
    if influence.ndim == 1:
        return _by_side(statistic, method, influence, sides)
    pairs = zip(influence.T, np.broadcast_to(sides.T, influence.T.shape), strict=True)
    by_unit, minority_units = zip(
        *(_by_side(statistic, method, *pair) for pair in pairs), strict=True
    )
    return _Deviations(np.array(by_unit).T, np.array(minority_units))


def _by_side(statistic: Ranking, method: str, influence: Array, sides: Array) -> _Deviations:
    """A unit's share is taken among the positives and among the negatives apart."""
    target = statistic.target
    if target.unit is None:
        rows = np.array([np.count_nonzero(sides == x) for x in (0, 1, -1)])  # as `sides` indexes
        weight = target.weight
        shares = 1 / (rows if weight is None else np.bincount(sides % _SIDES, weight, _SIDES))
        shares[-1] = 0
        if weight is None:
            deviations = leave_one_out_factor(method, shares, target.rows)[sides]
        else:
            deviations = leave_one_out_factor(method, shares[sides] * weight, target.units)
        deviations *= influence
        return _Deviations(deviations, min(rows[:2]))
    cell = np.add(sides, 1, dtype=np.intp) * target.units + target.unit
    influence_by_side, weight = (
        np.bincount(cell, x, _SIDES * target.units).reshape(_SIDES, -1)
        for x in (influence, target.weight)
    )
    shares = weight / weight.sum(axis=1, keepdims=True)
    shares[0] = 0
    by_unit = (influence_by_side * leave_one_out_factor(method, shares, target.units)).sum(axis=0)
    return _Deviations(by_unit, np.count_nonzero(weight[1:], axis=1).min())
