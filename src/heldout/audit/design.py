"""Audit the folds or the split of a predictions table."""

import numpy as np

from heldout.audit.document import Check, Leakage, SplitAudit
from heldout.kernel.errors import LeakageError, listing
from heldout.kernel.options import Options
from heldout.tables.design import Design
from heldout.tables.table import Table


def audit_design(table: Table, design: Design, options: Options) -> Leakage:
    """Raises LeakageError on protected overlap, unless the options allow it."""
    sides = design.folds.codes if design.folds else design.roles
    if sides is None or design.units is None:
        return Leakage("unchecked")
    seen = np.empty(len(design.units), int)
    seen[design.units.codes] = sides
    shared = np.unique(design.units.codes[seen[design.units.codes] != sides])
    examples = tuple(design.units.values.take(shared[:10]).to_pylist())
    if len(shared) and not options.allow_leakage:
        raise LeakageError(f"Leakage: units on both sides: {listing(examples)}. Split by unit.")
    status = "allowed" if len(shared) else "passed"
    check = Check("unit", status, len(shared), examples)
    return Leakage(status, (SplitAudit("all", None, design.rows, (check,)),))
