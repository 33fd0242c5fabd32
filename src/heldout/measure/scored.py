"""Choose a target's usable rows, and measure them under an evaluation's design."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

import attrs
import numpy as np
import pyarrow.compute as pc

from heldout.kernel.metric import Metric
from heldout.kernel.options import Options
from heldout.kernel.results import Estimate
from heldout.kernel.target import Target
from heldout.measure.engine import Measured, measure, measure_folds
from heldout.measure.estimates import Plan
from heldout.support.arrays import Array
from heldout.tables.design import Design
from heldout.tables.labels import Labels, renumber


@attrs.frozen(eq=False)
class Selection:
    """Some rows of a target, with the weights and unit numbers that the engine needs."""

    design: Design
    target: Target
    rows: Array | None
    """Their positions in the table; None for all."""

    @classmethod
    def of(cls, whole: Target, design: Design, mask: Array) -> Selection:
        rows = None if mask.all() else np.flatnonzero(mask)
        unit = None
        if design.units is not None:
            unit, distinct = renumber(design.units.take(rows).codes)
            unit = None if len(distinct) == len(unit) else unit
        weight = design.weight if design.weight is None or rows is None else design.weight[rows]
        return cls(design, attrs.evolve(whole.take(rows), unit=unit, weight=weight), rows)

    def codes(self, labels: Labels | None) -> Array | None:
        """A column of the design, for these rows."""
        return None if labels is None else labels.take(self.rows).codes

    def plan(self, options: Options) -> Plan:
        ranks = self._unit_ranks if self.design.units or self.design.ids else None
        return Plan(options.level, options.interval, options.draws, options.seed, unit_ranks=ranks)

    def ranking_folds(self, options: Options) -> Array | None:
        return None if options.pool_folds else self.codes(self.design.folds)

    def _unit_ranks(self) -> Array:
        labels = self.design.units or self.design.ids
        assert labels is not None
        codes = labels.take(self.rows).codes
        codes = codes if self.target.unit is None else renumber(codes)[1]
        return np.asarray(pc.rank(labels.values.take(codes), tiebreaker="first"), np.intp) - 1


def usable(whole: Target, design: Design, *, predicted: bool = True) -> Array:
    """The rows that have truth, a positive weight and, if asked, a prediction."""
    mask = np.ones(design.rows, bool) if design.weight is None else design.weight > 0
    for known in (whole.has_truth, whole.has_prediction if predicted else None):
        if known is not None:
            mask &= known
    return mask


@attrs.frozen(eq=False)
class Scored:
    """Everything measured on one target."""

    whole: Target
    """All rows of the table, including training rows and those left out."""
    test: Selection
    overall: Measured
    slices: Sequence[Measured] = ()
    """One for each of the design's slice columns."""
    folds: Measured | None = None
    training: Scored | None = None
    """Values on the training rows, where the table has predictions for them."""

    @property
    def metrics(self) -> list[Metric]:
        return [found.metric for found in self.overall.found]

    @cached_property
    def estimates(self) -> dict[str, Estimate]:
        return self.overall.estimates()


def score(
    whole: Target,
    test: Selection,
    metrics: Sequence[Metric],
    options: Options,
    *,
    brief: bool = False,
) -> Scored:
    """Measure the selected rows. When `brief`, without slices or intervals."""
    sliced = not (brief or whole.paired)
    plan = Plan(interval="none") if brief else test.plan(options)
    groupings = [None] + [test.codes(labels) for _, labels in test.design.slices if sliced]
    overall, *slices = measure(test.target, metrics, plan, groupings, test.ranking_folds(options))
    codes = test.codes(test.design.folds)
    folds = None if codes is None else measure_folds(test.target, overall, codes)
    return Scored(whole, test, overall, slices, folds)
