"""What is done with each piece of the table, wherever that runs."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import attrs
import numpy as np
import pandas as pd
import pyarrow as pa

from heldout.audit.document import Leakage
from heldout.evaluation.job import Job
from heldout.evaluation.pipeline import sheets_of
from heldout.evaluation.prepare import Prepared, prepare
from heldout.kernel.metric import Metric
from heldout.kernel.options import Options
from heldout.kernel.target import Target
from heldout.kernel.task import Task
from heldout.measure.scored import Selection, usable
from heldout.partitions.book import Added, Book
from heldout.partitions.runner import merged
from heldout.partitions.sketches import OVERALL_BITS, SLICE_BITS, Lookup, histograms_needed
from heldout.partitions.tallies import merge_books, open_book, sums_needed
from heldout.support import limits
from heldout.support.arrays import Array
from heldout.support.errors import InputError
from heldout.tables.labels import Labels, renumber
from heldout.tables.parts import Part
from heldout.tables.read import read_table

OVERALL, FOLDS = -1, -2
"""The groupings that are not slice columns, which are numbered from 0."""


@attrs.frozen(eq=False)
class Totals:
    """All that is kept of some pieces. Books are keyed by their use, target and grouping."""

    books: dict[tuple[str, int, int], Book] = attrs.field(factory=dict)
    sums: dict[tuple[int, str], list[Array]] = attrs.field(factory=dict)
    """The sheets' sums and the counts of rows, by target."""
    identities: pd.DataFrame | None = None
    """Each combination of unit keys, fold and role, with its rows and its scored rows."""
    witnesses: pa.Table | None = None
    """Rows that showed labels which the shared sample lacks. The work must then start again."""

    def __add__(self, other: Totals) -> Totals:
        if self.witnesses or other.witnesses:
            found = [one.witnesses for one in (self, other) if one.witnesses]
            return Totals(witnesses=concatenated(found))
        identities = None
        if self.identities is not None and other.identities is not None:
            identities = _tally_identities(pd.concat([self.identities, other.identities]))
        sums = _joined(self.sums, other.sums, lambda a, b: list(map(np.add, a, b)))
        return Totals(_joined(self.books, other.books, merge_books), sums, identities)


def _joined(one: dict[Any, Any], other: dict[Any, Any], add: Callable[..., Any]) -> dict[Any, Any]:
    return one | other | {key: add(one[key], other[key]) for key in one.keys() & other.keys()}


def _tally_identities(frame: pd.DataFrame) -> pd.DataFrame:
    summed = frame.groupby(level=list(range(frame.index.nlevels)), observed=True).sum()
    return summed.set_axis(pd.MultiIndex.from_frame(summed.index.to_frame()))


def concatenated(tables: Sequence[pa.Table]) -> pa.Table:
    """Files written apart may differ in their integer widths, or in whether text is coded."""
    if len({table.schema for table in tables}) > 1:
        tables = [pa.table({n: _decoded(table[n]) for n in table.column_names}) for table in tables]
    return pa.concat_tables(tables, promote_options="permissive")


def _decoded(column: pa.ChunkedArray) -> pa.ChunkedArray:
    return column.cast(column.type.value_type) if pa.types.is_dictionary(column.type) else column


@attrs.frozen(eq=False)
class Work:
    task: Task[Any]
    options: Options
    sample: pa.Table
    """Bound with every piece, so that all pieces find the same classes. It is never scored."""
    metrics: Sequence[Metric] = ()
    shared: Sequence[Target] = ()
    """The sample's scored rows, for each target."""
    roles: frozenset[str] = frozenset()

    def bind(self, piece: pa.Table | None, name: str) -> Prepared:
        try:
            rows = self.sample if piece is None else concatenated([piece, self.sample])
        except pa.ArrowException as error:
            raise InputError(
                f"{name} has other column types than the first part ({error}). "
                "Write every part with the same types."
            ) from None
        table = attrs.evolve(read_table(rows), source=name)
        job = Job(task=self.task, options=self.options, table=table, leakage=Leakage("unchecked"))
        return prepare(job, whole=False)

    def tally_metrics(self, number: int) -> list[Metric]:
        return [m for m in self.metrics if m.finish and m.applies_to(self.shared[number])]

    def sketch_metrics(self, number: int) -> list[Metric]:
        return [m for m in self.metrics if m.in_parts and m.applies_to(self.shared[number])]

    def first_pass(self, part: Part) -> Totals | None:
        return self._over_pieces(part, self._count)

    def second_pass(
        self, lookups: Mapping[tuple[int, int, int], Lookup], part: Part
    ) -> Totals | None:
        return self._over_pieces(part, partial(self._look_up, lookups))

    def _over_pieces(
        self, part: Part, work: Callable[[pa.Table, Prepared], Totals]
    ) -> Totals | None:
        def results() -> Iterator[Totals]:
            start = 0
            for piece in filter(None, part.pieces(self.sample.column_names)):
                if lacking := set(self.sample.column_names) - set(piece.column_names):
                    raise InputError(f"{part.name} lacks the column {min(lacking)!r}. Add it.")
                name = f"{part.name}, counting after {start:,} rows" if start else part.name
                yield work(piece, self.bind(piece, name))
                start += piece.num_rows

        with np.errstate(all="ignore"):
            return merged(Totals.__add__, results())

    def _selections(self, ready: Prepared, rows: int) -> Iterator[tuple[int, Selection, Target]]:
        design = ready.design
        scored = design.having(design.scored) & (np.arange(design.rows) < rows)
        for number, whole in enumerate(ready.targets):
            test = Selection.of(whole, design, scored & usable(whole, design))
            target = test.target
            if target.rows == rows:  # a view of the piece's own rows, not a copy
                target = attrs.evolve(whole.take(slice(rows)), weight=target.weight)
            facts = {**whole.facts, "in_parts": self.shared[number]}
            yield number, test, attrs.evolve(target, facts=facts, unit=None)

    def _count(self, piece: pa.Table, ready: Prepared) -> Totals:
        selections = list(self._selections(ready, piece.num_rows)) if self._is_alike(ready) else []
        if not selections or any(
            rows.rows and not self.shared[n].rows for n, _, rows in selections
        ):
            return Totals(witnesses=_witnesses(piece, ready))
        design, auto = ready.design, self.options.interval == "auto"
        totals, seen = Totals(), np.zeros(design.rows, bool)
        for number, test, target in selections:
            counts = ready.counts(ready.targets[number], test, piece.num_rows)
            totals.sums[number, ""] = [np.array(attrs.astuple(counts))]
            if not target.rows:
                continue
            seen[test.rows] = True
            for sheet in sheets_of(ready, target):
                if sheet.sums:
                    totals.sums[number, sheet.name] = list(sheet.sums(target))
            units, folds = _first_level(test), _folds(test, self.options)
            for key, groups in groupings(test):
                apart = key != FOLDS  # folds get no intervals
                added = sums_needed(
                    target, self.tally_metrics(number), moments=apart and auto and not units
                )
                totals.books["tally", number, key] = open_book(
                    groups, units, added, exact=apart and auto
                )
                if sketched := self.sketch_metrics(number):
                    added = histograms_needed(target, sketched, bits_for(key))
                    totals.books["sketch", number, key] = open_book(
                        groups, folds, added, exact=False
                    )
        return attrs.evolve(totals, identities=_identities(ready, seen, piece.num_rows))

    def _look_up(
        self, lookups: Mapping[tuple[int, int, int], Lookup], piece: pa.Table, ready: Prepared
    ) -> Totals:
        totals = Totals()
        for number, test, target in self._selections(ready, piece.num_rows):
            units, folds = _first_level(test), _folds(test, self.options)
            for key, groups in groupings(test) if target.rows else ():
                weight = np.ones(target.rows) if target.weight is None else target.weight
                added: dict[Hashable, Callable[[], Added]] = {"weight": weight.view}
                for place, metric in enumerate(self.sketch_metrics(number)):
                    if lookup := lookups.get((number, key, place)):
                        rows = partial(lookup.rows, target, metric, groups, folds)
                        added |= {place: rows} if units else {("squares", place): _squared(rows)}
                if len(added) > 1:
                    totals.books["influence", number, key] = open_book(
                        groups, units, added, exact=False
                    )
        return totals

    def _is_alike(self, ready: Prepared) -> bool:
        """Whether this piece, with the sample, means the same as the sample alone."""
        return (
            len(ready.targets) == len(self.shared)
            and all(map(_same_facts, ready.targets, self.shared))
            and roles_in(ready) <= self.roles
        )


def _squared(rows: Callable[[], Array]) -> Callable[[], Array]:
    return lambda: rows() ** 2


def _same_facts(one: Target, other: Target) -> bool:
    names = one.facts.keys()
    return names == other.facts.keys() and all(np.array_equal(one[n], other[n]) for n in names)


def roles_in(ready: Prepared) -> frozenset[str]:
    split = ready.options.split
    return frozenset(ready.table.labels(split).names if split else ())


def bits_for(grouping: int) -> int:
    return SLICE_BITS if grouping >= 0 else OVERALL_BITS


def _everything(rows: int) -> Labels:
    return Labels(np.zeros(rows, np.intp), pa.array([""]))


def groupings(test: Selection) -> Iterator[tuple[int, Labels]]:
    design = test.design
    yield OVERALL, _everything(test.target.rows)
    columns = [*enumerate(labels for _, labels in design.slices), (FOLDS, design.folds)]
    for key, labels in columns:
        if labels and (own := labels.take(test.rows)).codes.max() >= 0:
            yield key, own


def _first_level(test: Selection) -> Labels | None:
    """Units are linked only once every part has been seen."""
    return next((level.take(test.rows) for level in test.design.levels.values()), None)


def _folds(test: Selection, options: Options) -> Labels:
    folds = None if options.pool_folds else test.design.folds
    return folds.take(test.rows) if folds else _everything(test.target.rows)


def _identities(ready: Prepared, scored: Array, rows: int) -> pd.DataFrame:
    design, options = ready.design, ready.options
    levels = dict(design.levels)
    levels |= {options.fold: design.folds} if options.fold and design.folds else {}
    levels |= {options.split: ready.table.labels(options.split)} if options.split else {}
    levels = levels or {"all": _everything(rows)}
    combination = np.zeros(rows, np.intp)
    for level in levels.values():
        combination, _ = renumber(combination * len(level) + level.codes[:rows])
    example = np.empty(combination.max() + 1, np.intp)
    example[combination] = np.arange(rows)
    names = [level.values.take(level.codes[example]).to_pandas() for level in levels.values()]
    sizes = {"rows": np.bincount(combination), "scored": np.bincount(combination, scored[:rows])}
    return pd.DataFrame(sizes, pd.MultiIndex.from_arrays(names, names=list(levels)))


def _witnesses(piece: pa.Table, ready: Prepared) -> pa.Table:
    """A few scored rows, and the first with each label that the task or the split reads."""
    options, scored = ready.options, ready.design.having(ready.design.scored)
    masks = (scored & usable(target, ready.design) for target in ready.targets)
    rows = [np.zeros(1, np.intp), *(np.flatnonzero(mask[: piece.num_rows])[:100] for mask in masks)]
    skipped = {options.id, *options.by, *(n for key in options.unit_keys() for n in key.split("+"))}
    for name, column in ready.table.used.items():
        if isinstance(column, Labels) and len(column) <= limits.CLASSES and name not in skipped:
            rows.append(np.unique(column.codes[: piece.num_rows], return_index=True)[1])
    return piece.take(np.unique(np.concatenate(rows)))
