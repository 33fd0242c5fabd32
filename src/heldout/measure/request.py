"""What is to be measured, and what comes of it, for rows that are held whole or in parts."""

from __future__ import annotations

from collections.abc import Callable, Generator, Mapping, Sequence
from typing import Any, TypeAlias, TypeVar

import attrs

from heldout.design.design import Design
from heldout.kernel.key import Key
from heldout.kernel.metric import Metric
from heldout.kernel.target import Target
from heldout.measure.clustering import Clustering
from heldout.measure.estimates import Measured, Plan
from heldout.measure.selection import Selection
from heldout.support.arrays import Array

T = TypeVar("T")
Passes: TypeAlias = Generator[Callable[[Any], Any], Any, T]
"""Work in steps. Each yields what to do with every piece of the table, and is sent the sum."""

Select: TypeAlias = Callable[[Any], Selection]
"""Finds some rows in a piece of the table."""

OVERALL, BY_FOLD = -1, -2
"""The columns that are no slices."""


@attrs.frozen(eq=False)
class Request:
    select: Select
    target: Target
    """For the names and facts, which every piece shares."""
    metrics: Sequence[Metric]
    plan: Plan
    by_slice: bool = False
    by_fold: bool = False
    half_sample_gaps: Mapping[Key, Array] = attrs.field(factory=dict)
    """For each halving of the units: the value when trained on one half, less that on the other."""


@attrs.frozen(eq=False)
class Answer:
    """Every Measured here lists the same metrics in the same order."""

    overall: Measured
    slices: Sequence[Measured] = ()
    """One for each of the design's slice columns."""
    folds: Measured | None = None


@attrs.frozen(eq=False)
class Division:
    """A request's rows divided into groups, and each group into units."""

    column: int
    """OVERALL, BY_FOLD, or the number of a slice column."""
    clustering: Clustering
    metrics: Sequence[Metric]
    plan: Plan


def groups_of(selection: Selection, column: int) -> Array | None:
    """Each row's group, or -1 for none. None stands for all rows together."""
    if column == OVERALL:
        return None
    design = selection.design
    return selection.codes(design.folds if column == BY_FOLD else design.slices[column][1])


MeasureDivisions: TypeAlias = Callable[
    [Request, Sequence[Division], Design], Passes[list[Measured] | None]
]
"""Measures each division apart from the others. It gives None where there is no row."""


def together(each: Sequence[Passes[T]]) -> Passes[list[T]]:
    """Run several side by side, so that they share their passes over the table."""
    results: dict[int, T] = {}
    sums: dict[int, Any] = dict.fromkeys(range(len(each)))
    while True:
        waiting = {}
        for number, total in sums.items():
            try:
                waiting[number] = each[number].send(total)
            except StopIteration as stop:
                results[number] = stop.value
        if not waiting:
            return [results[number] for number in range(len(each))]
        sums = yield _Each(waiting)


@attrs.frozen(eq=False)
class _Each:
    works: Mapping[int, Callable[[Any], Any]]

    def __call__(self, piece: Any) -> dict[int, Any]:
        return {number: work(piece) for number, work in self.works.items()}
