"""Some rows of a target, with the weights, units and folds that the engine needs."""

from __future__ import annotations

from functools import cached_property

import attrs
import numpy as np
import pyarrow.compute as pc

from heldout.design.design import Design
from heldout.kernel.target import Target
from heldout.support.arrays import Array
from heldout.tables.labels import Labels, renumber


@attrs.frozen(eq=False)
class Selection:
    design: Design
    target: Target
    rows: Array | None
    """Their positions in the design; None for all."""
    units: Array | None = None
    """The design's code for each of the target's units; None where the design has none."""

    @classmethod
    def of(cls, whole: Target, design: Design, mask: Array, *, pooled: bool = True) -> Selection:
        """Unless `pooled`, rankings are averaged over the design's folds."""
        rows = None if mask.all() else np.flatnonzero(mask)
        weight = design.weight if design.weight is None or rows is None else design.weight[rows]
        fold = None if pooled or design.models is None else design.models.take(rows).codes
        unit, units = _numbered(design.sampled(), rows)
        target = attrs.evolve(whole.take(rows), unit=unit, weight=weight, fold=fold)
        return cls(design, target, rows, units)

    def regrouped(self, grouping: int) -> Selection:
        """With the units of another of the design's groupings."""
        unit, units = _numbered(self.design.sampled(grouping), self.rows)
        return Selection(self.design, attrs.evolve(self.target, unit=unit), self.rows, units)

    @cached_property
    def numbered(self) -> Target:
        """The target, with the design's codes for its units."""
        if (units := self.units) is None:
            return self.target
        unit = self.target.unit
        return attrs.evolve(self.target, unit=units if unit is None else units[unit])

    def codes(self, labels: Labels | None) -> Array | None:
        """A column of the design, for these rows."""
        return None if labels is None else labels.take(self.rows).codes


def _numbered(labels: Labels | None, rows: Array | None) -> tuple[Array | None, Array | None]:
    """Each row's unit from 0, or None where each is its own; and the design's code for each."""
    if labels is None:
        return None, None
    unit, units = renumber(codes := labels.take(rows).codes)
    return (None, codes) if len(units) == len(unit) else (unit, units)


def unit_ranks(labels: Labels, codes: Array) -> Array:
    """Each unit's place by name, so that draws do not depend on the order of the rows."""
    return np.asarray(pc.rank(labels.values.take(codes), tiebreaker="first"), np.intp) - 1


def usable(whole: Target, design: Design, *, predicted: bool = True) -> Array:
    """The rows that have truth, a positive weight and, if asked, a prediction."""
    mask = np.ones(design.rows, bool) if design.weight is None else design.weight > 0
    for known in (whole.has_truth, whole.has_prediction if predicted else None):
        if known is not None:
            mask &= known
    return mask
