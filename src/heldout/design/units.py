"""Link rows into independent units."""

from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from heldout.design.clock import as_floats
from heldout.design.design import Level
from heldout.design.layout import mixed
from heldout.design.options import DesignOptions
from heldout.support.errors import InputError
from heldout.tables.labels import Labels
from heldout.tables.table import Table


def unit_level(table: Table, key: str) -> Labels:
    """One key's values, refusing those that could merge or divide units unnoticed."""
    level = table.ids(key)
    for name in [key] if key in table else key.split("+"):
        table.refuse_case_twins(name)
        if not table.typed and pc.index(table.text(name).values, "NA").as_py() >= 0:
            problem = "NA reads as a missing unit. Fill it in, or rename the unit."
            raise table.error(problem, name, table.text(name).first_row("NA"))
    return level


def declared_levels(table: Table, options: DesignOptions) -> dict[str, Labels]:
    """Each unit key, and the source or its runs of windows."""
    levels = {key: unit_level(table, key) for key in options.unit}
    if options.window and (len(options.window) != 2 or not options.source):
        raise InputError("window takes the start column and the end column, and needs source.")
    if options.source:
        sources = unit_level(table, options.source)
        if options.window:
            levels["window"] = _window_runs(table, sources, *options.window)
        else:
            levels[options.source] = sources
    return levels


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


def linked_units(
    declared: Mapping[str, Labels], implied: Sequence[Level], ids: Labels | None
) -> Labels | None:
    """Linked at every protected level. None where each row is its own unit."""
    protected = (level.labels for level in implied if level.protected and level.labels)
    copies = [labels for labels in protected if np.count_nonzero(labels.codes >= 0) > len(labels)]
    if not declared and not copies:
        return None
    first, *others = declared.values() or [ids or numbered(len(copies[0].codes))]
    joining = (own for own in map(_complete, copies) if mixed(own.codes, first.codes).any())
    return link([first, *others, *joining])


def numbered(rows: int) -> Labels:
    """Ids for rows that have none."""
    return Labels(np.arange(rows), pa.array(np.arange(1, rows + 1)).cast(pa.string()))


def _complete(labels: Labels) -> Labels:
    """Give each row without a value one of its own."""
    alone = labels.codes < 0
    codes = np.where(alone, len(labels) + alone.cumsum() - 1, labels.codes)
    return Labels(codes, pa.nulls(len(labels) + int(alone.sum())))


def link(levels: Sequence[Labels]) -> Labels:
    """Rows that share a value at any level are one unit, transitively.

    A unit is named after the first, in text order, of its values at the first level.
    """
    first = levels[0]
    if len(levels) == 1:
        return first
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    offsets = np.cumsum([len(level) for level in levels])
    others = np.concatenate(
        [level.codes + at for level, at in zip(levels[1:], offsets, strict=False)]
    )
    edges = (np.ones(len(others), bool), (np.tile(first.codes, len(levels) - 1), others))
    _, component = connected_components(coo_array(edges, (offsets[-1],) * 2), directed=False)
    order = pc.sort_indices(first.values).to_numpy()
    _, leaders, ordered = np.unique(component[order], return_index=True, return_inverse=True)
    return first.recoded(ordered[np.argsort(order)], first.values.take(order[leaders]))
