"""Where an evaluation's rows come from. The driver asks the same of a whole table as of parts."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from typing import Any, ClassVar, TypeAlias, TypeVar

import attrs
import numpy as np

from heldout.design.design import Design, Subset
from heldout.kernel.inputs import check_shapes
from heldout.kernel.options import Options
from heldout.kernel.target import Target
from heldout.kernel.task import Task
from heldout.measure.intervals.crossed import combine
from heldout.measure.intervals.training import FOLD_EFFECT, mark_folds
from heldout.measure.request import Answer, Request, measure_whole
from heldout.measure.selection import Selection, usable
from heldout.review.identity import Sides, Values, values_of
from heldout.support.arrays import Array
from heldout.support.errors import InputError
from heldout.tables.layout import is_number
from heldout.tables.table import Table

T = TypeVar("T")
Later: TypeAlias = Callable[[], T]
"""Gives a result when called. All that has been asked for by then shares one pass over the rows."""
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
        mask = subset.mask(design) & usable(whole, design, predicted=predicted)
        return Selection.of(whole, design, mask, pooled=self.pooled)

    def entries_of(self, selection: Selection) -> Array:
        rows = np.arange(self.design.rows) if selection.rows is None else selection.rows
        return rows if self.entries is None else np.asarray(self.entries[rows])


@attrs.frozen(eq=False)
class Rows:
    """Some rows of one target, named so that any piece can find them."""

    number: int
    subset: Subset | None = None
    """None for those that are scored."""
    predicted: bool = True
    """Whether they need a prediction, as well as truth."""
    through: Callable[[Target], Target] | None = None
    grouping: int = 0
    """Which of the design's gives the units."""

    def __call__(self, piece: Piece) -> Selection:
        selection = piece.select(self.number, self.subset, self.predicted)
        selection = selection.regrouped(self.grouping) if self.grouping else selection
        if self.through is None or not selection.target.rows:
            return selection
        return attrs.evolve(selection, target=self.through(selection.target))


class Source(ABC):
    """Its `sample` is a piece whose targets have the names and facts of all."""

    design: Design
    """Of the whole table. In parts, an entry of it may stand for many rows."""
    sample: Any
    columns: Sequence[str]
    whole: ClassVar[bool]
    """Whether all rows are in memory. Only then may several threads ask for results at once."""

    @abstractmethod
    def then(self, step: Step) -> Source:
        """The same rows, with targets that have been through a step."""

    @abstractmethod
    def add_up(self, work: Callable[[Any], T]) -> Later[T]:
        """`work` gets each piece. Its results must merge."""

    @abstractmethod
    def measure_once(self, request: Request) -> Later[Answer]:
        """With the units of the request's grouping."""

    def measure(self, request: Request) -> Later[Answer]:
        """With intervals that allow for every way in which the rows depend."""
        if request.plan.interval != "auto" or not self.design.cross_validated:
            return self._measure_crossed(request)
        plan = attrs.evolve(request.plan, design_effect=FOLD_EFFECT)
        later = self._measure_crossed(attrs.evolve(request, plan=plan))

        @cache
        def marked() -> Answer:
            answer = later()
            for measured in (answer.overall, *answer.slices):
                for estimates in measured.metrics:
                    mark_folds(estimates)
            return answer

        return marked

    def _measure_crossed(self, request: Request) -> Later[Answer]:
        first, groupings = self.measure_once(request), self.design.groupings
        if len(groupings) < 2 or request.plan.interval == "none":
            return first
        # Seeds and periods are too few to draw from.
        plan = (
            request.plan if request.plan.by_formula else attrs.evolve(request.plan, interval="auto")
        )
        others = [
            self.measure_once(attrs.evolve(request, grouping=at, by_fold=False, plan=plan))
            if labels
            else first
            for at, labels in enumerate(groupings[1:], 1)
        ]

        @cache
        def crossed() -> Answer:
            answers = [later() for later in (first, *others)]
            for measured in zip(*([x.overall, *x.slices] for x in answers), strict=True):
                for *each, common in zip(*(x.metrics for x in measured), strict=True):
                    combine(each, common, request.plan, nested=groupings[0] is None)
            return answers[0]

        return crossed

    @abstractmethod
    def view(self, rows: Rows, *, gathering: bool = False) -> Target:
        """The rows as one target. In parts, reading an array raises NeedsAllRowsError, unless
        `gathering` lets it bring them together."""

    def expect(self, rows: Rows, sums: Sequence[Any], *, by_fold: bool = False) -> None:  # noqa: B027
        """Say what views of these rows, or of some of their folds, will be asked to sum."""

    def for_each_piece(self, arrays: Mapping[str, Array]) -> Mapping[str, Array]:
        """Arrays for the rows of a view, in a form that broadcasts to those of any piece."""
        return arrays

    @abstractmethod
    def values_of(self, columns: Sequence[str]) -> dict[str, Values]:
        """The distinct values of columns that the task does not read."""


class Whole(Source):
    """A single piece."""

    whole = True

    def __init__(self, design: Design, sample: Any, columns: Sequence[str] = ()) -> None:
        self.design, self.sample, self.columns = design, sample, columns

    def then(self, step: Step) -> Whole:
        targets = step(self.sample.targets, self.design)
        return Whole(self.design, attrs.evolve(self.sample, targets=targets), self.columns)

    def add_up(self, work: Callable[[Any], T]) -> Later[T]:
        return cache(partial(work, self.sample))

    def measure_once(self, request: Request) -> Later[Answer]:
        return self.add_up(partial(measure_whole, request))

    def view(self, rows: Rows, *, gathering: bool = False) -> Target:
        return rows(self.sample).target

    def values_of(self, columns: Sequence[str]) -> dict[str, Values]:
        return values_of(self.sample.table, self.design, Sides.of(self.design), columns)


def bind(task: Task[Any], options: Options, table: Table, design: Design) -> Sequence[Target]:
    targets = task.bind(table, options, design)
    for target in targets:
        check_shapes(target, task.inputs, task.name)
    for text in options.column:
        need, _, name = (part.strip() for part in text.partition("="))
        if not (need and name) or need in task.inputs or any(need in x for x in targets):
            raise InputError(
                f"column: cannot use {text!r:.80}. Give NEED=COLUMN, as in cost=price, with a NEED "
                "that the task does not give itself."
            )
        values = _extra_input(table, name, targets, design)
        targets = [target.with_arrays(**{need: values}) for target in targets]
    return targets


def _extra_input(table: Table, name: str, targets: Sequence[Target], design: Design) -> Array:
    """Numbers, or else text."""
    try:
        missing = np.isnan(values := table.numbers(name))
    except InputError:
        labels = table.ids(name, complete=False)
        if 2 * sum(map(is_number, labels.names)) > len(labels):  # numbers, with a slip among them
            raise
        values, missing = labels.texts(), labels.codes < 0
    missing &= design.having(design.scored) & np.any([usable(x, design) for x in targets], axis=0)
    table.refuse(missing, name, "the value is missing. Fill it in.")
    return values


def refuse_missing_predictions(piece: Piece, options: Options) -> None:
    design = piece.design
    for target in piece.targets:
        if target.has_prediction is not None and not options.drop_missing:
            wanted = design.having(design.scored) & usable(target, design, predicted=False)
            if (missing := wanted & ~target.has_prediction).any():
                raise piece.table.error(
                    f"{target.source} is missing or NaN here ({np.count_nonzero(missing):,} "
                    "in all). Leaving such rows out flatters the model: fill them in, or ask for "
                    "drop_missing (--drop-missing).",
                    row=int(missing.argmax()),
                )
