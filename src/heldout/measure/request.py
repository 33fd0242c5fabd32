"""What is to be measured, and what comes of it, for rows that are held whole or in parts."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import attrs
import numpy as np

from heldout.kernel.metric import Metric
from heldout.kernel.target import Target
from heldout.measure.engine import Measured, measure, measure_folds
from heldout.measure.estimates import Plan
from heldout.measure.grouping import Grouping
from heldout.measure.selection import Selection, unit_ranks
from heldout.support.arrays import Array


@attrs.frozen(eq=False)
class Request:
    select: Callable[[Any], Selection]
    """Finds its rows in a piece of the table."""
    target: Target
    """For the names and facts, which every piece shares."""
    metrics: Sequence[Metric]
    plan: Plan
    by_slice: bool = False
    by_fold: bool = False
    grouping: int = 0
    """Which of the design's gives the units."""

    def selection(self, piece: Any) -> Selection:
        selection = self.select(piece)
        return selection.regrouped(self.grouping) if self.grouping else selection

    def groupings(self, selection: Selection) -> list[Array | None]:
        """Each row's group: overall, and then in each slice column."""
        slices = selection.design.slices if self.by_slice else ()
        return [None, *(selection.codes(labels) for _, labels in slices)]

    def nothing(self) -> Answer:
        zero = np.zeros(1, int)
        blank = Measured.blank(self.target, self.metrics, Grouping(zero, zero, zero, *[None] * 3))
        for estimates in blank.metrics:
            estimates.reason.fill("no row has both truth and a prediction")
        return Answer(blank)


@attrs.frozen(eq=False)
class Answer:
    """Every Measured here lists the same metrics in the same order."""

    overall: Measured
    slices: Sequence[Measured] = ()
    """One for each of the design's slice columns."""
    folds: Measured | None = None


def measure_whole(request: Request, piece: Any) -> Answer:
    """Where the piece holds every row."""
    selection, plan = request.selection(piece), request.plan
    design, target = selection.design, selection.target
    if not target.rows:
        return request.nothing()
    if (labels := design.sampled(request.grouping)) and selection.units is not None:
        plan = attrs.evolve(plan, unit_ranks=partial(unit_ranks, labels, selection.units))
    elif (ids := design.ids) is not None:
        plan = attrs.evolve(
            plan, unit_ranks=lambda: unit_ranks(ids, ids.take(selection.rows).codes)
        )
    overall, *slices = measure(target, request.metrics, plan, request.groupings(selection))
    folds = selection.codes(design.folds) if request.by_fold else None
    return Answer(overall, slices, None if folds is None else measure_folds(target, overall, folds))
