"""Store a split bound to its table, and refuse one whose table or text has changed."""

import hashlib
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from heldout.design.design import Design
from heldout.design.fits import Role
from heldout.kernel.documents import from_json
from heldout.kernel.splitter import Assignment, SplitOptions
from heldout.splitting.document import SplitDocument, StoredAssignment, StoredRepeat
from heldout.splitting.folds import Division
from heldout.support.errors import BundleError, InputError
from heldout.support.paths import user_path
from heldout.support.structuring import unstructure
from heldout.tables.hashing import text_bytes, text_hashes
from heldout.tables.labels import Labels
from heldout.tables.read import read_bytes
from heldout.tables.table import Table

FROM_SPLIT = "root_from_split"
_REMEDY = "Make the split again with heldout split."


def store(
    divisions: Sequence[Division],
    table: Table,
    design: Design,
    options: SplitOptions,
    beside: Path | None,
) -> SplitDocument:
    """No absolute path is stored: an absolute root becomes one from the folder `beside`."""
    stored = unstructure(options)
    if options.root and user_path(options.root).is_absolute():
        stored["root"] = None
        with suppress(ValueError):  # on another drive
            stored |= (
                {FROM_SPLIT: os.path.relpath(user_path(options.root), beside)} if beside else {}
            )
    return SplitDocument(
        options=stored,
        rows=table.rows,
        bound_to=_binding(table, design, options),
        repeats=tuple(
            StoredRepeat(_stored(outer), tuple(map(_stored, outer.inner))) for outer in divisions
        ),
    )


def read_document(path: Path) -> SplitDocument:
    path = path / "split.json" if path.is_dir() else path
    text = read_bytes(str(path))
    try:
        document = from_json(text, str(path))
    except InputError as error:  # the file was found, so this is a failed check
        raise BundleError(str(error)) from None
    if not isinstance(document, SplitDocument):
        raise InputError(f"{path} is not a split. Name a split.json from heldout split.")
    return document


def restore(
    document: SplitDocument, table: Table, design: Design, options: SplitOptions
) -> list[Division]:
    if document.rows != table.rows:
        raise BundleError(
            f"The split was made for {document.rows:,} rows, and {table.source} has "
            f"{table.rows:,}. {_REMEDY}"
        )
    for name, digest in _binding(table, design, options).items():
        if document.bound_to.get(name) != digest:
            raise BundleError(
                f"The {name} of {table.source}, or their order, changed after the split was made. "
                + _REMEDY
            )
    return outer_divisions(document)


def outer_divisions(document: SplitDocument) -> list[Division]:
    divisions = []
    for number, stored in enumerate(document.repeats, 1):
        repeat = str(number) if len(document.repeats) > 1 else None
        outer = Division(assignment=_assignment(stored.outer, document.rows), repeat=repeat)
        if len(stored.inner) not in (0, len(outer.folds)):
            raise BundleError(f"The split lacks the inner folds of some folds. {_REMEDY}")
        for fold, inner in zip(outer.folds, stored.inner, strict=False):
            assignment = _assignment(inner, len(fold.train))
            outer.inner.append(Division(assignment=assignment, repeat=repeat, outer=fold))
        divisions.append(outer)
    if not divisions:
        raise BundleError(f"The split holds no folds. {_REMEDY}")
    return divisions


def _binding(table: Table, design: Design, options: SplitOptions) -> dict[str, str]:
    clock = design.clock
    bound = {
        "ids": _digest(design.ids),
        "units": _digest(design.units, *design.levels.values()),
        "times": hashlib.sha256(clock.times.astype("<f8").tobytes() if clock else b"").hexdigest(),
    }
    if options.stratify and not options.stratify_bins and not design.ids:
        bound["classes"] = _digest(table.labels(options.stratify))  # all that tells rows apart
    return bound


def _digest(*columns: Labels | None) -> str:
    digest = hashlib.sha256()
    for labels in filter(None, columns):
        hashes = np.append(text_hashes(labels.values), np.uint64(0))
        digest.update(hashes[labels.codes].astype("<u8").tobytes())
    return digest.hexdigest()


def _stored(division: Division) -> StoredAssignment:
    texts, times = [], division.assignment.times
    for line in np.atleast_2d(division.assignment.values if times is None else times):
        words = pc.binary_join_element_wise(pa.array(line).cast(pa.string()), "", " ")
        texts.append(text_bytes(words).decode()[:-1])
    kind = "folds" if division.partitions else "roles" if times is None else "draws"
    return StoredAssignment(kind, tuple(division.assignment.names), tuple(texts))  # type: ignore[arg-type]


def _assignment(stored: StoredAssignment, rows: int) -> Assignment:
    lines, most = (1, len(stored.names) - 1) if stored.kind == "folds" else (len(stored.names), 3)
    try:
        words = pc.split_pattern(pa.array(stored.values, pa.string()), " ").flatten()
        values = words.cast(pa.uint16()).to_numpy().reshape(lines, rows)
        if stored.kind == "draws" and lines == 1:
            return Assignment(np.where(values, Role.TRAIN, Role.TEST), stored.names, values[0])
        if values.max() <= most:
            return Assignment(values[0] if stored.kind == "folds" else values, stored.names)
    except ValueError:
        pass
    raise BundleError(f"The split's folds do not match its rows and names. {_REMEDY}")
