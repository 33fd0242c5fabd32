"""Where rows come from. The same is asked of a table in memory as of one in parts."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any, ClassVar, TypeAlias, TypeVar

import attrs
import numpy as np

from heldout.design.design import Design
from heldout.design.fits import Subset
from heldout.design.identities import Sides, Values, values_of
from heldout.kernel.target import Target
from heldout.measure.answering import answer
from heldout.measure.clustering import Clustering
from heldout.measure.engine import measure_in_memory
from heldout.measure.request import Answer, MeasureDivisions, Passes, Request
from heldout.measure.selection import Selection, usable
from heldout.support.arrays import Array
from heldout.tables.table import Table

T = TypeVar("T")
Later: TypeAlias = Callable[[], T]
"""Work that has been registered, and is done when it is first called.

In memory each runs alone. In parts, all that are waiting by then share their passes over the rows.
"""
Step: TypeAlias = Callable[[Sequence[Target], Design], Sequence[Target]]


@attrs.frozen(eq=False)
class Piece:
    """Rows that are in memory together, bound to targets."""

    table: Table
    design: Design
    targets: Sequence[Target]
    pooled: bool
    entries: Array | None = None
    """Each row's place in the design of the whole table; None where this is the whole."""
    kept: dict[Any, Any] = attrs.field(factory=dict, init=False)
    """Rows that were picked out, so that all who ask for them share what is cached there."""

    def select(
        self, number: int, subset: Subset | None = None, predicted: bool = True
    ) -> Selection:
        """A target's usable rows: by default, those that are scored."""
        if subset is None:
            if number not in self.kept:
                self.kept[number] = self.select(number, Subset(self.design.scored))
            return self.kept[number]  # type: ignore[no-any-return]
        whole, design = self.targets[number], self.design
        mask = design.fits.mask(subset) & usable(whole, design, predicted=predicted)
        return Selection.of(whole, design, mask, pooled=self.pooled)

    def entries_of(self, selection: Selection) -> Array:
        rows = selection.positions
        return rows if self.entries is None else np.asarray(self.entries[rows])


@attrs.frozen(eq=False)
class TargetRows:
    """Some rows of one target, named so that any piece can find them."""

    number: int
    subset: Subset | None = None
    """None for those that are scored."""
    predicted: bool = True
    """Whether they need a prediction, as well as truth."""
    through: Callable[[Target], Target] | None = None
    clustering: Clustering | None = None
    """In place of the design's units."""
    narrowed: Callable[[Selection], Selection] | None = None

    def __call__(self, piece: Piece) -> Selection:
        selection = piece.select(self.number, self.subset, self.predicted)
        if self.narrowed and selection.target.rows:
            selection = self.narrowed(selection)
        if self.clustering and selection.target.rows:
            selection = self.clustering.apply(selection, None)
        if self.through and selection.target.rows:
            selection = attrs.evolve(selection, target=self.through(selection.target))
        return selection


class Source(ABC):
    """Its `sample` is a piece whose targets have the names and facts of all."""

    design: Design
    """Of the whole table. In parts, an entry of it may stand for many rows."""
    sample: Any
    columns: Sequence[str]
    in_memory: ClassVar[bool]
    """Only then may several threads ask for results at once."""
    _measure_divisions: ClassVar[MeasureDivisions]

    @abstractmethod
    def then(self, step: Step) -> Source:
        """The same rows, with targets that have been through a step."""

    @abstractmethod
    def run(self, passes: Passes[T]) -> Later[T]:
        """Do work that takes any number of passes over the rows."""

    def add_up(self, work: Callable[[Any], T]) -> Later[T]:
        """`work` gets each piece. Its results must merge."""

        def one_pass() -> Passes[T]:
            return (yield work)  # type: ignore[no-any-return]

        return self.run(one_pass())

    def measure(self, request: Request, design: Design | None = None) -> Later[Answer]:
        """With intervals that allow for every way in which the rows depend.

        `design` is that of the request's rows, where it is not the source's own.
        """
        return self.run(answer(request, design or self.design, type(self)._measure_divisions))

    @abstractmethod
    def view(self, rows: TargetRows, *, gathering: bool = False) -> Target:
        """The rows as one target. In parts, reading an array raises NeedsAllRowsError, unless
        `gathering` lets it bring them together."""

    def expect(self, rows: TargetRows, sums: Sequence[Any], *, by_model: bool = False) -> None:  # noqa: B027
        """Say what views of these rows, or of some models' among them, will be asked to sum."""

    def for_each_piece(self, arrays: Mapping[str, Array]) -> Mapping[str, Array]:
        """Arrays for the rows of a view, in a form that broadcasts to those of any piece."""
        return arrays

    @abstractmethod
    def values_of(self, columns: Sequence[str]) -> dict[str, Values]:
        """The distinct values of columns that the task does not read."""


class InMemory(Source):
    """A single piece."""

    in_memory = True
    _measure_divisions = measure_in_memory

    def __init__(self, design: Design, sample: Any, columns: Sequence[str] = ()) -> None:
        self.design, self.sample, self.columns = design, sample, columns

    def then(self, step: Step) -> InMemory:
        targets = step(self.sample.targets, self.design)
        return InMemory(self.design, attrs.evolve(self.sample, targets=targets), self.columns)

    def run(self, passes: Passes[T]) -> Later[T]:
        @cache
        def result() -> T:
            total = None
            while True:
                try:
                    work = passes.send(total)
                except StopIteration as stop:
                    return stop.value  # type: ignore[no-any-return]
                total = work(self.sample)

        return result

    def view(self, rows: TargetRows, *, gathering: bool = False) -> Target:
        return rows(self.sample).target

    def values_of(self, columns: Sequence[str]) -> dict[str, Values]:
        return values_of(self.sample.table, self.design, Sides.of(self.design), columns)
