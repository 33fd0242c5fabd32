"""Audit the folds or the split that a table's columns declare."""

from collections.abc import Sequence

import attrs
import numpy as np
import pyarrow as pa

from heldout.audit.checks import Evidence, audit, enforce
from heldout.audit.copies import content_level, feature_level
from heldout.audit.document import Leakage
from heldout.audit.layout import Layout
from heldout.audit.levels import name_levels, unit_levels
from heldout.kernel.options import Options
from heldout.kernel.target import Target
from heldout.support.arrays import Array
from heldout.tables.design import Design, Role
from heldout.tables.labels import Labels
from heldout.tables.table import Table


def audit_design(
    table: Table, design: Design, options: Options, targets: Sequence[Target] = ()
) -> Leakage:
    """Raises LeakageError on protected overlap, unless the options allow it."""
    if (design.folds is None and design.roles is None) or design.scored == Role.TRAIN:
        return Leakage("unchecked")
    # With repeats and no unit, the id stands in for one. That says nothing about subjects.
    stand_in = not options.unit and list(design.levels) == [options.id]
    declared = {} if stand_in else design.levels
    evidence = Evidence(
        levels=[
            *unit_levels(declared, design.units),
            *name_levels(table, design.ids, options.identities, declared),
            content_level(table, None, None),
            feature_level(None),
        ],
        ids=design.ids,
        has_unit=bool(declared),
        labels=_true_labels(targets),
        allow_leakage=options.allow_leakage,
    )
    return enforce(audit([attrs.evolve(layout_of(design), sizes=design.sizes)], evidence))


def layout_of(design: Design) -> Layout:
    folds, roles = design.folds, design.roles
    if folds is None:
        rows = np.flatnonzero(~design.having(Role.EXCLUDED))
        split = np.zeros(len(rows), np.intp)
        sides = split if roles is None else roles[rows]
        return Layout(names=["the split"], split=split, rows=rows, roles=sides, covering=False)
    names, repeat = [f"fold {name}" for name in folds.names], repeat_of_folds(design)
    if roles is None:
        return Layout(names=names, split=folds.codes, repeat=repeat)
    if not design.having(Role.TRAIN).any():
        rows = np.flatnonzero(design.having(Role.TEST))
        return Layout(names=names, split=folds.codes[rows], rows=rows, repeat=repeat)
    rows = np.flatnonzero(roles != Role.EXCLUDED)
    # A fold's calibration rows may be inner out-of-fold predictions of its own training rows.
    sides = np.where(roles[rows] == Role.TEST, Role.TEST, Role.TRAIN)
    covering = len(folds) > (1 if design.repeats is None else len(design.repeats))
    return Layout(
        names=names,
        split=folds.codes[rows],
        rows=rows,
        roles=sides,
        repeat=repeat,
        covering=covering,
    )


def repeat_of_folds(design: Design) -> Array | None:
    if design.folds is None or design.repeats is None:
        return None
    repeat = np.zeros(len(design.folds), np.intp)
    repeat[design.folds.codes] = design.repeats.codes
    return repeat


def _true_labels(targets: Sequence[Target]) -> Labels | None:
    for target in targets:
        if target.labels is not None and "truth" in target:
            codes = target["truth"]
            known = codes if target.has_truth is None else np.where(target.has_truth, codes, -1)
            return Labels(known, pa.array(target.labels.astype(str)))
    return None
