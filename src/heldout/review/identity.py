"""Point at a column that looks like an independent unit, when none was declared."""

import re
from collections.abc import Iterator

import numpy as np

from heldout.kernel.options import Options
from heldout.kernel.results import Finding
from heldout.support.arrays import Array
from heldout.support.errors import InputError
from heldout.tables.design import Design, Role
from heldout.tables.labels import Labels
from heldout.tables.table import Table, fold_case

_UNITS = (
    "subject|subj|patient|participant|person|individual|donor|animal|mouse|rat|specimen|sample|"
    "slide|well|plate|star|user|speaker|household|family|cluster|unit"
)
_IDENTITY = re.compile(
    rf"(.*_)?(({_UNITS})(_?(id|name|code|key|no|nr|num|number|barcode))?|id|uid|uuid|pid|mrn|usubjid)"
)
_NOT_IDENTITY = re.compile(
    r"(^|_)(class|label|category|target|true|truth|pred|predicted|fold|split|per|is|n|num)_"
)
_PROBED_ROWS = 20_000


def identity_findings(table: Table, design: Design, options: Options) -> Iterator[Finding]:
    if design.units is not None:
        return
    sliced = set(map(fold_case, options.by))
    for name in filter(_looks_like_identity, table.columns):
        derived = options.identities and f"{{{name}}}" in options.identities
        if name in table.used and not (derived or fold_case(name) in sliced):
            continue
        if repeats := _repeats(table, name, design):
            yield Finding(
                "UNDECLARED_UNIT",
                "warning",
                f"Column {name!r} looks like an identity, and repeats: {repeats[0]:,} rows share "
                f"{repeats[1]:,} values. Rows were taken as independent, so intervals may be too "
                "narrow, and leakage between its values was not checked.",
                f"If rows with the same value belong together, declare it: --unit {name}",
            )


def _looks_like_identity(name: str) -> bool:
    words = re.sub(r"[\W_]+", "_", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name)).lower().strip("_")
    return bool(_IDENTITY.fullmatch(words)) and not _NOT_IDENTITY.search(words)


def _repeats(table: Table, name: str, design: Design) -> tuple[int, int] | None:
    """The rows and distinct values of a column that repeats without being constant."""
    # Each fold lists its training rows anew, so only test rows can show a repeat there.
    mask = design.having(design.scored) if design.folds else ~design.having(Role.EXCLUDED)
    rows = np.flatnonzero(mask)
    try:
        if len(rows) > _PROBED_ROWS:
            # Encoding a million distinct ids is slow, and a sample shows all but rare repeats.
            drawn = np.random.default_rng(0).choice(rows, _PROBED_ROWS, replace=False)
            known, distinct = _count(table.take(np.sort(drawn), [name]).text(name), None)
            if known == distinct:
                return None
        known, distinct = _count(table.text(name), None if mask.all() else rows)
    except InputError:  # a matrix or a nested column holds no identity
        return None
    return (known, distinct) if 1 < distinct < known else None


def _count(labels: Labels, rows: Array | None) -> tuple[int, int]:
    counts = np.bincount(labels.take(rows).codes + 1)[1:]
    return int(counts.sum()), int(np.count_nonzero(counts))
