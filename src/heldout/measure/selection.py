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
    unit_codes: Array | None = None
    """The design's code for each of the target's units; None where rows are independent."""

    @classmethod
    def of(cls, whole: Target, design: Design, mask: Array, *, pooled: bool = True) -> Selection:
        """Unless `pooled`, rankings are averaged over the design's folds or seeds."""
        rows = None if mask.all() else np.flatnonzero(mask)
        weight = design.weight if design.weight is None or rows is None else design.weight[rows]
        models, units = design.fits.models, design.dependence.units
        fold = None if pooled or models is None else models.take(rows).codes
        unit, unit_codes = _numbered(None if units is None else units.take(rows).codes)
        target = attrs.evolve(whole.take(rows), unit=unit, weight=weight, fold=fold)
        return cls(design, target, rows, unit_codes)

    def with_units(self, codes: Array | None) -> Selection:
        """Given a code for each row, or None to make each row its own unit."""
        unit, unit_codes = _numbered(codes)
        return Selection(self.design, attrs.evolve(self.target, unit=unit), self.rows, unit_codes)

    def where(self, mask: Array) -> Selection:
        kept = np.flatnonzero(mask)
        narrowed = Selection(self.design, self.target.take(kept), self.positions[kept])
        return narrowed.with_units(narrowed.codes(self.design.dependence.units))

    @property
    def positions(self) -> Array:
        return np.arange(self.design.rows) if self.rows is None else self.rows

    @cached_property
    def with_design_codes(self) -> Target:
        """The target, with its units numbered as they are in the whole table."""
        if self.unit_codes is None:
            return self.target
        unit = self.target.unit
        return attrs.evolve(
            self.target, unit=self.unit_codes if unit is None else self.unit_codes[unit]
        )

    def codes(self, labels: Labels | None) -> Array | None:
        """A column of the design, for these rows."""
        return None if labels is None else labels.take(self.rows).codes


def _numbered(codes: Array | None) -> tuple[Array | None, Array | None]:
    """Each row's unit from 0, or None where each is its own; and each unit's code."""
    if codes is None:
        return None, None
    unit, unit_codes = renumber(codes)
    return (None, codes) if len(unit_codes) == len(unit) else (unit, unit_codes)


def ranks_by_name(labels: Labels, codes: Array, then: Array | None = None) -> Array:
    """Each unit's place by name, so that draws do not depend on the order of the rows."""
    by_name = np.asarray(pc.rank(labels.values.take(codes), tiebreaker="min"), np.intp)
    return np.lexsort([by_name] if then is None else [then, by_name]).argsort()


def usable(whole: Target, design: Design, *, predicted: bool = True) -> Array:
    """The rows that have truth, a positive weight and, if asked, a prediction."""
    mask = np.ones(design.rows, bool) if design.weight is None else design.weight > 0
    for known in (whole.has_truth, whole.has_prediction if predicted else None):
        if known is not None:
            mask &= known
    return mask
