"""Totals that merge across the parts of a table."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import partial
from typing import Any

import attrs
import numpy as np
import scipy

from heldout.design.design import Design
from heldout.design.fits import Role
from heldout.kernel.tally import Tally
from heldout.kernel.target import Target
from heldout.measure.estimates import Plan
from heldout.measure.grouping import Grouping
from heldout.measure.selection import Selection
from heldout.measure.totals import Matrix, UnitTotals
from heldout.support.arrays import Array
from heldout.support.errors import InputError
from heldout.tables.labels import renumber

MOST_ENTRIES = 100_000_000
UNITS = 1 << 31
"""A cell's key is its group's code times this, plus its unit's."""
_EXTREMES: dict[Hashable, Any] = {"least": (np.minimum, np.inf), "greatest": (np.maximum, -np.inf)}


def merge(one: Any, other: Any) -> Any:
    """Add up what two parts gave: numbers, arrays, or lists and dicts of them.

    None is nothing. A plugin's error stands in for its totals, so that it voids only itself.
    """
    if one is None or isinstance(other, Exception):
        return other
    if other is None or isinstance(one, Exception):
        return one
    if isinstance(one, dict):
        return {key: merge(one.get(key), other.get(key)) for key in one | other}
    if isinstance(one, list | tuple):
        return [merge(*pair) for pair in zip(one, other, strict=True)]
    return one + other


@attrs.frozen(eq=False)
class Collected:
    """Items that merging keeps, in the order of the parts."""

    items: list[Any]

    def __add__(self, other: Collected) -> Collected:
        return Collected(self.items + other.items)


def attempt(work: Callable[[], Any]) -> Any:
    try:
        return work()
    except Exception as error:
        return error


def outcome(attempted: Any) -> Any:
    if isinstance(attempted, Exception):
        raise attempted
    return attempted


@attrs.frozen(eq=False)
class Keyed:
    """Sums by a whole number, of which only those that occur are held, in rising order."""

    keys: Array
    sums: Mapping[Hashable, Matrix]

    @classmethod
    def of(cls, keys: Array, values: Mapping[Hashable, Any]) -> Keyed:
        """Add up the values that have the same key. None counts them.

        Of those that are named "least" or "greatest", that one is kept instead.
        """
        entry, distinct = renumber(keys)

        def add(name: Hashable, column: Any) -> Any:
            if extreme := _EXTREMES.get(name):
                extreme[0].at(extremes := np.full(len(distinct), extreme[1]), entry, column)
                return extremes
            if column is None or (not isinstance(column, Exception) and column.ndim == 1):
                return np.bincount(entry, column, len(distinct))
            adder = (np.ones(len(entry)), entry, np.arange(len(entry) + 1))
            return attempt(lambda: scipy.sparse.csc_array(adder).tocsr() @ outcome(column))

        return cls(distinct, {name: add(name, column) for name, column in values.items()})

    def __getitem__(self, name: Hashable) -> Matrix:
        return outcome(self.sums[name])

    def __add__(self, other: Keyed) -> Keyed:
        if np.array_equal(self.keys, other.keys) and "least" not in self.sums:
            return Keyed(self.keys, merge(dict(self.sums), dict(other.sums)))
        stacked = {name: _stacked(column, other.sums[name]) for name, column in self.sums.items()}
        if sum(getattr(column, "size", 0) for column in stacked.values()) > MOST_ENTRIES:
            raise InputError(
                f"The totals for these units, slices and classes pass the limit of "
                f"{MOST_ENTRIES:,} values. Use coarser units or slices, or name fewer metrics."
            )
        return Keyed.of(np.concatenate([self.keys, other.keys]), stacked)


def allows_for_folds(design: Design, plan: Plan) -> bool:
    """In time, no row trains the model of an earlier one, so the folds' errors do not correlate."""
    cross_validated = design.folds is not None and design.clock is None
    return cross_validated and design.scored == Role.TEST and plan.interval == "auto"


def fold_range(selection: Selection, groups: Array | None, plan: Plan) -> Keyed | None:
    """Each group's first and last fold, where folds that share training rows widen intervals."""
    if (design := selection.design).folds is None or not allows_for_folds(design, plan):
        return None
    folds = design.folds.take(selection.rows).codes.astype(float)
    if groups is None:
        return Keyed(
            np.zeros(1, int),
            {"least": folds.min(keepdims=True), "greatest": folds.max(keepdims=True)},
        )
    return Keyed.of(groups[groups >= 0], dict.fromkeys(("least", "greatest"), folds[groups >= 0]))


def spans_folds(folds: Keyed | None) -> Array | None:
    return None if folds is None else np.asarray(folds["least"] < folds["greatest"])


def _stacked(one: Any, other: Any) -> Any:
    if isinstance(one, Exception) or isinstance(other, Exception):
        return merge(one, other)
    if scipy.sparse.issparse(one) or scipy.sparse.issparse(other):
        return scipy.sparse.vstack(
            [scipy.sparse.csr_array(one), scipy.sparse.csr_array(other)], format="csr"
        )
    return np.concatenate([one, other])


Needs = Sequence[tuple[str, Tally]]
"""A sum is known by its place in this list, which is the same on every worker."""


def add_up(selection: Selection, codes: Array | None, needs: Needs) -> Keyed | None:
    """One part's share. Units may go on in other parts, so each keeps a cell of its own."""
    source = UnitTotals(selection.target, grouping := Grouping.of(selection.target, codes))
    if not len(grouping):
        return None
    if selection.unit_codes is None:
        sums = {at: attempt(partial(source.summed, *need)) for at, need in enumerate(needs)}
        return Keyed(grouping.present, {"rows": grouping.rows, **sums})  # type: ignore[dict-item]
    places = {tally: at for at, (_, tally) in enumerate(needs)}
    cells: Any = {at: attempt(partial(source.cells, tally)) for tally, at in places.items()}
    cells["rows"] = None if grouping.cell is None else np.bincount(grouping.cell)
    units = (
        selection.unit_codes
        if grouping.cell_unit is None
        else selection.unit_codes[grouping.cell_unit]
    )
    return Keyed.of(grouping.present[grouping.cell_group] * UNITS + units, cells)


class MergedTotals(UnitTotals):
    """Answers the engine from what `add_up` gave for all parts."""

    unit_codes: Array | None = None

    def __init__(
        self,
        target: Target,
        merged: Keyed,
        needs: Needs,
        *,
        has_units: bool,
        weighted: bool,
        spans_folds: Array | None = None,
    ) -> None:
        if has_units:
            group, present = renumber(merged.keys // UNITS)
            rows = np.bincount(group, merged["rows"]).astype(int)
            cell_unit, self.unit_codes = renumber(merged.keys % UNITS)
            cells = np.arange(len(group)), cell_unit
            grouping = Grouping(present, rows, np.bincount(group), None, *cells, spans_folds)
        else:
            rows = merged["rows"].astype(int)
            grouping = Grouping(merged.keys, rows, rows, None, None, None, spans_folds)
        super().__init__(target, grouping)
        self.weighted, self.has_cells, self._merged = weighted, has_units, merged
        self._places: dict[Any, int] = {need: at for at, need in enumerate(needs)}
        self._places |= {tally: at for at, (_, tally) in enumerate(needs)}

    def cells(self, tally: Tally) -> Matrix:
        return self._merged[self._places[tally]]

    def summed(self, kind: str, tally: Tally) -> Array:
        if self.has_cells:
            return super().summed(kind, tally)
        return np.asarray(self._merged[self._places[kind, tally]])
