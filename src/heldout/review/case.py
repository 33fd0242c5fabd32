"""What the review is given."""

from collections.abc import Mapping, Sequence
from typing import Any

import attrs

from heldout.audit.document import Leakage
from heldout.kernel.options import Options
from heldout.kernel.results import Difference, Finding
from heldout.kernel.task import Task
from heldout.measure.scored import Scored
from heldout.tables.design import Design
from heldout.tables.table import Table


@attrs.frozen
class Searched:
    """One tuned numeric setting."""

    name: str
    values: tuple[float, ...]
    chosen: tuple[float, ...]
    """One per outer fold."""
    lowest: float | None = None
    highest: float | None = None
    """The setting's own limits, where known."""


@attrs.frozen(kw_only=True)
class Fitting:
    """What a training run knows about its model, and a table of predictions cannot show."""

    algorithm: str
    predictors: int
    learner_columns: tuple[int, ...]
    """Per outer fold, the columns that the learner received after the recipe."""
    suits_wide_data: bool = True
    """False for a learner that is unfit for more columns than cases."""
    searched: tuple[Searched, ...] = ()
    tuned_on_test: bool = False


@attrs.frozen(eq=False, kw_only=True)
class Case:
    task: Task[Any]
    options: Options
    table: Table
    design: Design
    leakage: Leakage
    scored: Sequence[Scored]
    """Main targets and their variants."""
    differences: Mapping[str, Difference]
    """Main target minus each paired variant."""
    fitting: Fitting | None
    findings: Sequence[Finding]
    """Those raised before the review, such as rows left out."""
