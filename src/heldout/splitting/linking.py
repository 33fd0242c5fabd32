"""Gather what makes rows the same, and link them into units before anything is assigned."""

from collections.abc import Mapping, Sequence
from functools import cached_property

import attrs
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from heldout.audit.checks import Evidence
from heldout.audit.copies import content_level, feature_level
from heldout.audit.levels import Level, name_levels, unit_levels
from heldout.kernel.splitter import Clock, IdentityOptions
from heldout.splitting.clock import as_floats, read_clock
from heldout.support.arrays import Array
from heldout.support.errors import InputError
from heldout.tables.identities import with_identities
from heldout.tables.labels import Labels
from heldout.tables.table import Table
from heldout.tables.units import link, unit_level


@attrs.frozen(eq=False, kw_only=True)
class Identities:
    table: Table
    """With the columns that a template derives."""
    ids: Labels | None
    declared: Mapping[str, Labels]
    """Each unit key, and the source or its runs of windows."""
    implied: Sequence[Level]
    """What the ids and the files' contents tell."""
    clock: Clock | None
    allow_leakage: bool

    @cached_property
    def row_ids(self) -> Labels:
        rows = np.arange(self.table.rows)
        return self.ids or Labels(rows, pa.array(rows + 1).cast(pa.string()))

    @cached_property
    def units(self) -> Labels | None:
        """Linked at every protected level. None where each row is its own unit."""
        copies = [
            level.labels
            for level in self.implied
            if level.protected and level.labels and _repeats(level.labels)
        ]
        if not self.declared and not copies:
            return None
        return link([*(self.declared.values() or [self.row_ids]), *map(_complete, copies)])

    def ranked_units(self) -> Labels:
        """Numbered by name, so that the order of the rows changes no assignment."""
        units = self.units or self.ids
        if units is None:
            return self.row_ids
        order = pc.sort_indices(units.values).to_numpy()
        rank = np.empty(len(order), np.intp)
        rank[order] = np.arange(len(order))
        return units.recoded(rank, units.values.take(order))

    def evidence(
        self, features: Array | None, labels: Labels | None, ids: Labels | None
    ) -> Evidence:
        levels = [*unit_levels(self.declared, self.units), *self.implied, feature_level(features)]
        return Evidence(
            levels=levels,
            ids=ids,
            has_unit=bool(self.declared),
            labels=labels,
            clock=self.clock,
            allow_leakage=self.allow_leakage,
        )


def read_identities(table: Table, options: IdentityOptions) -> Identities:
    table = with_identities(attrs.evolve(table, used={}), options.id, options.identities)
    ids = table.ids(options.id) if options.id else None
    declared = {key: unit_level(table, key) for key in options.unit}
    if options.window and (len(options.window) != 2 or not options.source):
        raise InputError("window takes the start column and the end column, and needs source.")
    if options.source:
        sources = unit_level(table, options.source)
        if options.window:
            declared["window"] = _window_runs(table, sources, *options.window)
        else:
            declared[options.source] = sources
    if options.root and not options.content:
        raise InputError("root is the folder of the files in content. Name that column too.")
    implied = [
        *name_levels(table, ids, options.identities, declared),
        content_level(table, options.content, options.root),
    ]
    return Identities(
        table=table,
        ids=ids,
        declared=declared,
        implied=implied,
        clock=read_clock(table, options),
        allow_leakage=options.allow_leakage,
    )


def _window_runs(table: Table, sources: Labels, start: str, end: str) -> Labels:
    """One label for each run of a source's windows that overlap or touch."""
    starts, ends = table.times(start), table.times(end)
    if starts.dtype != ends.dtype:
        raise table.error(f"{start!r} and {end!r} must both hold numbers, or both dates.")
    table.refuse(starts > ends, start, "the window starts at {}, after its end. Correct it.")
    moments, ranks = np.unique(as_floats(np.concatenate([starts, ends])), return_inverse=True)
    # Each source gets a stretch of its own on one axis, so one running maximum serves all.
    opens, closes = ranks.reshape(2, -1) + sources.codes * len(moments)
    order = np.argsort(opens)
    first = np.append(True, opens[order][1:] > np.maximum.accumulate(closes[order])[:-1])
    run = first.cumsum()
    new_source = np.append(True, np.diff(sources.codes[order]) > 0)
    numbers = np.empty(table.rows, np.intp)
    numbers[order] = run - np.maximum.accumulate(run * new_source) + 1
    return sources.crossed(Labels.of(numbers))


def _repeats(labels: Labels) -> bool:
    return bool(np.count_nonzero(labels.codes >= 0) > len(labels))


def _complete(labels: Labels) -> Labels:
    """Give each row without a value one of its own."""
    alone = labels.codes < 0
    codes = np.where(alone, len(labels) + alone.cumsum() - 1, labels.codes)
    return Labels(codes, pa.nulls(len(labels) + int(alone.sum())))
