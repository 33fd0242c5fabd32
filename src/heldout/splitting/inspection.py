"""Audit a split that was made elsewhere: columns, a stored split, index pairs or two folders."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from heldout.audit.checks import audit
from heldout.audit.design import layout_of
from heldout.audit.document import Leakage
from heldout.audit.layout import Layout
from heldout.audit.levels import Level
from heldout.kernel.options import Options
from heldout.kernel.splitter import IdentityOptions
from heldout.splitting.linking import read_identities
from heldout.splitting.make import restore_split
from heldout.splitting.split import Split
from heldout.support.arrays import Array
from heldout.support.errors import InputError, listing
from heldout.support.option import option
from heldout.tables.design import Role, read_design
from heldout.tables.read import read_table
from heldout.tables.table import Table

_SIDES = ("train", "val", "valid", "validation", "test")


@attrs.frozen(kw_only=True)
class AuditOptions(IdentityOptions):
    fold: str | None = option("Column of the cross-validation fold.", None)
    repeat: str | None = option("Column of the repetition, in repeated cross-validation.", None)
    split: str | None = option("Column of train, calibration, test or excluded.", None)
    stored: str | None = option("A split.json from heldout split, or its folder.", None, file=True)
    truth: str | None = option("Column of classes, on which copies should agree.", None)
    features: tuple[str, ...] = option("Column or pattern, such as x_*, to find equal rows by.", ())


def inspect(source: Any, options: AuditOptions, cv: Any = None) -> Leakage:
    """Records a failure, and raises none."""
    if isinstance(source, str | Path) and Path(source).is_dir():
        source, options = _dataset(Path(source), options)
    table = attrs.evolve(read_table(source), used={})
    if [bool(options.fold or options.split), bool(options.stored), cv is not None].count(True) != 1:
        raise InputError(
            "Say in one way where the split is: the columns fold (--fold) or split (--split), "
            "or a stored split (--stored)."
        )
    features = _features(table, options.features) if options.features else None
    labels = table.labels(options.truth) if options.truth else None
    if options.stored:
        return _restored(table, options).audit(features, labels)
    identities = read_identities(table, options)
    if cv is None:
        columns = {name: getattr(options, name) for name in ("id", "fold", "repeat", "split")}
        design = read_design(identities.table, Options(unit=options.unit, **columns))
        if design.scored != Role.TEST:
            raise table.error("no row is held out. Mark some as test.", options.split)
        return audit([layout_of(design)], identities.evidence(features, labels, identities.ids))
    evidence = identities.evidence(features, labels, identities.row_ids)
    if isinstance(cv, Split):
        cv.split(range(table.rows))  # refuses another number of rows
        return audit((division.layout() for division in cv.all_divisions), evidence)
    levels = [*evidence.levels, *([] if options.id else [Level("row", identities.row_ids)])]
    return audit([_of_pairs(cv, table.rows)], attrs.evolve(evidence, levels=levels, may_recur=True))


def _restored(table: Table, options: AuditOptions) -> Split:
    fixed = [x.name for x in attrs.fields(IdentityOptions) if getattr(options, x.name)]
    if fixed := [name for name in fixed if name != "root"]:
        raise InputError(f"A stored split brings its own {listing(fixed)}. Leave that out.")
    return restore_split(str(options.stored), table, options.root)


def _features(table: Table, specs: Iterable[str]) -> Array:
    named = [[x] if x in table or "*" not in x else table.match(x).values() for x in specs]
    names = [name for group in named for name in group]
    return table.matrix(names[0] if len(names) == 1 else names)


def _of_pairs(cv: Iterable[tuple[Any, Any]], rows: int) -> Layout:
    try:
        sides = [np.asarray(side) for train, test in cv for side in (train, test)]
    except (TypeError, ValueError):
        sides = []
    if not sides or not all(
        x.ndim == 1 and x.dtype.kind in "iu" and len(x) and x.min() >= 0 and x.max() < rows
        for x in sides
    ):
        raise InputError(
            "cv must give pairs of training and test positions, none empty, from 0 to "
            f"{rows - 1:,}, as in cv=GroupKFold().split(X, y, groups)."
        )
    side = np.arange(len(sides)).repeat([len(x) for x in sides])
    return Layout(
        names=[f"fold {number + 1}" for number in range(len(sides) // 2)],
        split=side // 2,
        rows=np.concatenate(sides, dtype=np.intp),
        roles=np.where(side % 2, Role.TEST, Role.TRAIN),
        covering=len(sides) > 2,
    )


def _dataset(folder: Path, options: AuditOptions) -> tuple[Table, AuditOptions]:
    """The files under train/ and test/, each labelled by the folder that it lies in there."""
    sides = [x for x in sorted(folder.iterdir()) if x.name.casefold() in _SIDES and x.is_dir()]
    files = [
        path.relative_to(folder)
        for side in sides
        for path in sorted(side.rglob("*"))
        if path.is_file() and not path.name.startswith(".")
    ]
    if len({path.parts[0] for path in files}) < 2:
        raise InputError(f"{folder} must hold files in train/ and in test/. Or name a table.")
    table = read_table(
        {
            "path": [path.as_posix() for path in files],
            "split": [path.parts[0] for path in files],
            "label": [path.parts[1] if len(path.parts) > 2 else None for path in files],
        }
    )
    table.source = str(folder)
    columns = {"id": "path", "content": "path", "split": "split", "truth": "label"}
    return table, attrs.evolve(options, root=str(folder), **columns)  # type: ignore[arg-type]
