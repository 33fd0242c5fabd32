"""Point at a column that looks like an independent unit, and was not declared."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import NamedTuple

import attrs
import numpy as np
import pyarrow as pa

from heldout.design.design import Design, Role
from heldout.design.layout import mixed
from heldout.design.names import family_names
from heldout.design.options import DesignOptions, IdentityOptions
from heldout.kernel.linking import derived_fields
from heldout.kernel.options import Options
from heldout.kernel.registry import registry
from heldout.kernel.results import Finding
from heldout.support.arrays import Array
from heldout.support.errors import InputError
from heldout.tables.hashing import count_distinct, text_bytes, text_hashes
from heldout.tables.labels import Labels, renumber
from heldout.tables.naming import named_as
from heldout.tables.table import Table, fold_case

_NAMES_TRIED = 20
_SCATTER = np.uint64(0x9E3779B97F4A7C15)


def suspects(names: Iterable[str], table: Table, options: Options) -> list[str]:
    """The columns that are named like an identity, and that no option has read as one."""
    sliced, design = set(map(fold_case, options.by)), DesignOptions.of(options)
    declared = {fold_case(key) for key in (*design.unit, *design.cluster)}
    # Beside a unit, the audit reports on each derived field itself.
    derived = derived_fields(options)
    return [
        name
        for name in (x for x in names if named_as("identity", x) and fold_case(x) not in declared)
        if (
            not declared if name in derived else name not in table.used or fold_case(name) in sliced
        )
    ]


class Sides(NamedTuple):
    """How a whole table's rows are divided, in a form that suits any part of it."""

    by_role: bool
    repeat_of_folds: Array

    @classmethod
    def of(cls, design: Design) -> "Sides":
        return cls(design.lists_training, design.repeat_of_folds)

    def places(self, design: Design) -> tuple[Array, Array]:
        """The rows that lie on some side; and for each, its division and its side, as 2 × rows."""
        fold = design.folds.codes if design.folds else np.zeros(design.rows, np.intp)
        if self.by_role:
            rows, places = ~design.having(Role.EXCLUDED), [fold, design.having(Role.TEST)]
        else:
            rows, places = design.having(design.scored), [self.repeat_of_folds[fold], fold]
        return rows, np.array(places)[:, rows]


@attrs.frozen(eq=False)
class Values:
    """A column's distinct values. Those of several parts are merged as hashes, to stay small."""

    rows: int
    texts: pa.Array | None
    hashes: tuple[Array, ...] = ()
    placed: tuple[Array, ...] = ()
    """Hashes of each value with its division, and then with its side too, as 2 × pairs."""

    def hashed(self) -> "Values":
        if self.texts is None:
            return self
        return Values(self.rows, None, (text_hashes(self.texts),), self.placed)

    def __add__(self, other: "Values") -> "Values":
        return Values(
            self.rows + other.rows, None, self.hashes + other.hashes, self.placed + other.placed
        )

    def __len__(self) -> int:
        return len(self.texts) if self.texts is not None else count_distinct(self.hashes)

    @property
    def crosses(self) -> bool:
        counts = [count_distinct([own[at] for own in self.placed]) for at in (0, 1) if self.placed]
        return len(set(counts)) > 1


def values_of(
    table: Table, design: Design, sides: Sides, names: Iterable[str]
) -> dict[str, Values]:
    # Each fold lists its training rows anew, so only test rows can show a repeat there.
    mask = design.having(design.scored) if design.folds else ~design.having(Role.EXCLUDED)
    watched = design.units is not None and (design.folds is not None or sides.by_role)
    values = {}
    for name in names:
        with suppress(InputError):  # a matrix or a nested column holds no identity
            labels = table.text(name)
            counts = np.bincount(labels.codes[mask] + 1, minlength=len(labels) + 1)
            may_recur = design.is_part or len(labels) < design.rows
            placed = (_placed(labels, *sides.places(design)),) if watched and may_recur else ()
            values[name] = Values(
                int(counts[1:].sum()), labels.values.filter(counts[1:] > 0), (), placed
            )
    return values


def _placed(labels: Labels, rows: Array, places: Array) -> Array:
    codes = labels.codes[rows]
    known, sizes = codes >= 0, (len(labels), *(places.max(axis=1, initial=0) + 1))
    distinct = renumber(np.ravel_multi_index((codes[known], *places[:, known]), sizes))[1]
    value, division, side = np.unravel_index(distinct, sizes)
    within = (text_hashes(labels.values)[value] + division.astype(np.uint64)) * _SCATTER
    return np.array([within, within + side.astype(np.uint64)])


def cases_scored(design: Design) -> float:
    """Where repetitions list each case again, how many different ones there are."""
    if not (design.repeats and design.ids):
        return np.inf
    return int(np.count_nonzero(np.bincount(design.ids.codes[design.having(design.scored)])))


def identity_findings(
    columns: Mapping[str, Values], options: Options, declared: bool, cases: float
) -> Iterator[Finding]:
    for name, values in columns.items():
        if declared and len(values) > 1 and values.crosses:
            yield crossing(name, sliced=fold_case(name) in map(fold_case, options.by))
        elif not declared and 1 < (distinct := len(values)) < min(values.rows, cases):
            yield Finding(
                "UNDECLARED_UNIT",
                "warning",
                f"Column {name!r} looks like an identity, and repeats: {values.rows:,} rows share "
                f"{distinct:,} values. Rows were taken as independent, so intervals may be too "
                "narrow, and leakage between its values was not checked.",
                f"If rows with the same value belong together, declare it: --unit {name}",
            )


def crossing(name: str, *, sliced: bool = False) -> Finding:
    return Finding(
        "IDENTITY_CROSSES",
        "note" if sliced else "warning",
        f"Column {name!r} looks like an identity, and some of its values lie on both sides of a "
        "split. The result says nothing about new ones.",
        f"If it should, add --unit {name}. If not, --cluster {name} lets intervals allow for it.",
    )


def file_name_findings(table: Table, design: Design, options: IdentityOptions) -> Iterator[Finding]:
    """Where the ids show units that the declared ones divide."""
    if options.identities or not options.id or options.id not in table:
        return
    suffixes, head = (
        registry().all("augmentation"),
        table.take(np.arange(min(table.rows, _NAMES_TRIED)), [options.id]),
    )
    if b"_" not in text_bytes(names := head.text(options.id).values):
        return
    for naming in registry().all("naming"):
        if naming.derive(family_names(names, suffixes))[0].null_count:
            continue
        ids = table.text(options.id)
        units = ids.merged(
            naming.derive(family_names(ids.values, suffixes))[naming.fields.index(naming.unit)]
        )
        own = design.units or ids
        if (mixed(units.codes + 1, own.codes) & (units.codes >= 0)).any():
            yield Finding(
                "UNDECLARED_UNIT",
                "warning",
                f"The ids look like {naming.name}'s file names, and rows share a {naming.unit}. "
                f"Those were taken as independent, and leakage between them was not checked.",
                f"Add --identities {naming.name}, which makes the {naming.unit} the unit.",
            )
