"""The contract of a task type."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeVar

import attrs

from heldout.kernel.estimator import Learning
from heldout.kernel.options import Options
from heldout.kernel.results import Estimate, Finding
from heldout.kernel.target import Target
from heldout.support.arrays import Array

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from heldout.evaluation.result import Evaluation
    from heldout.tables.design import Design
    from heldout.tables.labels import Labels
    from heldout.tables.table import Table

OptionsT = TypeVar("OptionsT", bound=Options)


@attrs.frozen(eq=False)
class Sheet:
    """An extra table of a task, stored in the bundle as NAME.csv."""

    name: str
    build: Callable[..., Mapping[str, Any]]
    """(target, *sums) -> columns. With `sums`, it must read only the target's facts."""
    sums: Callable[[Target], Sequence[Array]] | None = None
    """Arrays that add up over parts of a table. Without them, the sheet needs all rows at once."""
    needs: Sequence[str] = ()
    variants: bool = False
    """Whether variants, such as the uncalibrated predictions, get rows too."""


@attrs.frozen(eq=False)
class Baseline:
    """What a model that ignores its predictors would score on one metric."""

    metric: str
    reference: str
    """In words: "the most common training class"."""
    arrays: Mapping[str, Array] | None = None
    """Its predictions for the test rows, for a paired test. They replace the model's arrays."""
    value: float | None = None
    """Or a fixed chance level, to hold against the model's interval."""
    code: str | None = None
    """The finding that states the verdict, if there is one."""
    tested: bool = True
    """False to show the baseline's value without a test of its own."""


class Task(ABC, Generic[OptionsT]):
    """A kind of prediction problem. Only `name`, `options`, `headline` and `bind` are required.

    The methods are listed in the order in which they are called.
    """

    name: ClassVar[str]
    options: type[OptionsT]
    headline: ClassVar[Sequence[str]]
    """The metrics that best sum up a result, of which the first that was computed is used."""
    extends: ClassVar[str | None] = None
    """Another task, whose metrics and calibrators apply to this one too."""
    sheets: ClassVar[Sequence[Sheet]] = ()
    observed: ClassVar[Sequence[str]] = ("truth",)
    """The arrays that hold what happened. Models are compared only where these agree."""
    in_parts: ClassVar[bool] = False
    """Whether `bind` treats each row on its own, so that a table can be evaluated part by part.
    Each part's targets then have the fact "in_parts": one sample of rows that all parts share."""
    training: ClassVar[Learning | None] = None
    """How a model is trained for this task, where one can be."""

    def reshape(self, table: Table, options: OptionsT) -> Table:
        """Make one row per scored item, where the input has another layout."""
        return table

    @abstractmethod
    def bind(self, table: Table, options: OptionsT, design: Design) -> Sequence[Target]:
        """Read and check the columns that the options name. Targets cover every row."""

    def complete(self, target: Target, options: OptionsT) -> Sequence[Target]:
        """Derive what depends on calibration: labels from probabilities, other units.

        The first target returned is the main one; any others are variants.
        """
        return [target]

    def columns(self, target: Target, options: OptionsT) -> Mapping[str, Any]:
        """Per-row results to store beside the inputs in predictions.parquet."""
        return {}

    def describe(self, targets: Sequence[Target], options: OptionsT) -> Mapping[str, Any]:
        """Plain data for the summary's `details`, from the targets' facts: classes, units."""
        return {}

    def documents(self, targets: Sequence[Target], options: OptionsT) -> Mapping[str, Any]:
        """Instances of registered schema classes, stored in the bundle as NAME.json."""
        return {}

    def classes(self, target: Target) -> Labels | None:
        """The kinds of row that the review counts. The rarest limits what can be learned."""
        return None

    def baselines(self, test: Target, training: Target | None) -> Iterable[Baseline]:
        """Fit baselines on the training rows or, without any, on the test rows, and say which."""
        return ()

    def findings(
        self, test: Target, metrics: Mapping[str, Estimate], options: OptionsT
    ) -> Iterable[Finding]:
        """What the review should add about one target."""
        return ()

    def figures(self, evaluation: Evaluation) -> Mapping[str, Figure]:
        """Figures for the report, by title."""
        return {}
