"""Point at a column that looks like an independent unit, when none was declared."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress

import attrs
import numpy as np
import pyarrow as pa

from heldout.design.design import Design, Role
from heldout.kernel.options import Options
from heldout.kernel.results import Finding
from heldout.support.arrays import Array
from heldout.support.errors import InputError
from heldout.tables.hashing import count_distinct, text_hashes
from heldout.tables.naming import named_as
from heldout.tables.table import Table, fold_case


def suspects(names: Iterable[str], read: Collection[str], options: Options) -> list[str]:
    """The columns that are named like an identity, and that the task does not read."""
    sliced = set(map(fold_case, options.by))
    return [
        name
        for name in (name for name in names if named_as("identity", name))
        if name not in read
        or fold_case(name) in sliced
        or f"{{{name}}}" in (options.identities or "")
    ]


@attrs.frozen(eq=False)
class Values:
    """A column's distinct values. Those of several parts are merged as hashes, to stay small."""

    rows: int
    texts: pa.Array | None
    hashes: tuple[Array, ...] = ()

    def hashed(self) -> "Values":
        return self if self.texts is None else Values(self.rows, None, (text_hashes(self.texts),))

    def __add__(self, other: "Values") -> "Values":
        return Values(self.rows + other.rows, None, self.hashes + other.hashes)

    def __len__(self) -> int:
        return len(self.texts) if self.texts is not None else count_distinct(self.hashes)


def values_of(table: Table, design: Design, names: Iterable[str]) -> dict[str, Values]:
    # Each fold lists its training rows anew, so only test rows can show a repeat there.
    mask = design.having(design.scored) if design.folds else ~design.having(Role.EXCLUDED)
    values = {}
    for name in names:
        with suppress(InputError):  # a matrix or a nested column holds no identity
            labels = table.text(name)
            counts = np.bincount(labels.codes[mask] + 1, minlength=len(labels) + 1)
            values[name] = Values(int(counts[1:].sum()), labels.values.filter(counts[1:] > 0))
    return values


def identity_findings(columns: Mapping[str, Values]) -> Iterator[Finding]:
    for name, values in columns.items():
        if 1 < (distinct := len(values)) < values.rows:
            yield Finding(
                "UNDECLARED_UNIT",
                "warning",
                f"Column {name!r} looks like an identity, and repeats: {values.rows:,} rows share "
                f"{distinct:,} values. Rows were taken as independent, so intervals may be too "
                "narrow, and leakage between its values was not checked.",
                f"If rows with the same value belong together, declare it: --unit {name}",
            )
