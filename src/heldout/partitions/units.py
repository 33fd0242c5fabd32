"""Link units and audit leakage across parts, from the distinct identities alone."""

from __future__ import annotations

import attrs
import numpy as np
import pandas as pd

from heldout.audit.design import audit_design
from heldout.audit.document import Leakage
from heldout.kernel.options import Options
from heldout.support.arrays import Array
from heldout.tables.design import read_design
from heldout.tables.read import read_table


@attrs.frozen(eq=False)
class Population:
    rows: int
    units: int
    """Of the scored rows."""
    folds: list[str]
    leakage: Leakage
    unit_of: pd.Series | None
    """The name of the unit that each value of the first unit key belongs to."""

    @classmethod
    def of(cls, identities: pd.DataFrame, options: Options) -> Population:
        """`identities` has a row per combination of unit keys, fold and role."""
        table = read_table(identities.index.to_frame(index=False))
        bare = Options(
            unit=options.unit_keys(),
            fold=options.fold,
            split=options.split,
            allow_leakage=options.allow_leakage,
        )
        design = attrs.evolve(read_design(table, bare), sizes=identities["rows"].to_numpy())
        rows = units = int(identities["scored"].sum())
        unit_of = None
        if design.units is not None:
            units = len(np.unique(design.units.codes[identities["scored"] > 0]))
            unit_of = pd.Series(
                design.units.values.take(design.units.codes).to_numpy(zero_copy_only=False),
                identities.index.get_level_values(0),
            )
            unit_of = unit_of[~unit_of.index.duplicated()]
        folds = design.folds.names if design.folds else []
        return cls(rows, units, folds, audit_design(table, design, bare), unit_of)

    def linked(self, names: Array) -> Array:
        assert self.unit_of is not None
        return self.unit_of.loc[names].to_numpy(object)
