"""Find, in a table with a row per item and view, the row of each pair."""

import re

import attrs
import numpy as np

from heldout.plugin import Array, InputError, Labels, Table, canonical, listing, suggest
from heldout_tta.options import TtaOptions

MOST_VIEWS = 100
_SELF_EVIDENT = re.compile(r"orig(inal)?|id(entity)?|none|(r|rot|rotate)?[_-]?0+", re.IGNORECASE)


@attrs.frozen(eq=False)
class Layout:
    rows: Array
    """Views × items. Items are in the order of their original views' rows."""
    views: list[str]
    """The original comes first."""
    assumed: bool
    """Whether the original was taken from the order of the rows, for want of a better sign."""


def find_layout(table: Table, options: TtaOptions) -> Layout:
    """Refuses an item that lacks a view or has one twice."""
    items = _items(table, options)
    views = table.labels(options.view, most=MOST_VIEWS)
    if views.first_missing is not None:
        raise table.error("the view is missing. Fill it in.", options.view, views.first_missing)
    rows = _rows(table, items, views)
    original, assumed = _original(views, options)
    order = [original, *(view for view in range(len(views)) if view != original)]
    if original:
        rows = rows[order]
    if (rows[0, 1:] < rows[0, :-1]).any():
        rows = rows.take(rows[0].argsort(), axis=1)
    return Layout(rows, [views.names[view] for view in order], assumed)


def _items(table: Table, options: TtaOptions) -> Labels:
    if not options.id:
        raise InputError(
            "Name the column that tells which item a row is a view of, with id (--id)."
        )
    items = table.ids(options.id)
    # An id recurs in each repetition, and in each fold that is a split of its own.
    for column in filter(None, (options.repeat, options.split and options.fold)):
        items = items.crossed(table.ids(column))
    return items


def _rows(table: Table, items: Labels, views: Labels) -> Array:
    """Views × items, or a refusal."""
    shape = (len(views), len(items))
    counts_fit = shape[0] * shape[1] == table.rows
    if counts_fit and _item_by_item(items, views):
        return np.add.outer(views.codes[: shape[0]].argsort(), np.arange(0, table.rows, shape[0]))
    cells = views.codes * len(items)
    cells += items.codes
    if counts_fit:
        rows = np.full(table.rows, -1)
        rows[cells] = np.arange(table.rows)
        if rows.min() >= 0:
            return rows.reshape(shape)
    raise _incomplete(table, items, views, cells)


def _item_by_item(items: Labels, views: Labels) -> bool:
    """Whether each item's rows are together, with its views in one order, as is usual."""
    each = len(views)
    runs = items.codes.reshape(-1, each)
    return np.array_equal(views.codes[each:], views.codes[:-each]) and bool(
        (runs == runs[:, :1]).all()
    )


def _incomplete(table: Table, items: Labels, views: Labels, cells: Array) -> InputError:
    order = cells.argsort(kind="stable")
    if len(again := order[1:][np.diff(cells[order]) == 0]):
        row = int(again.min())
        item, view = items.values[items.codes[row]].as_py(), views.names[views.codes[row]]
        return table.error(
            f"the view {view!r} of item {item!r} is repeated. Keep one row per item and view.",
            row=row,
        )
    short = np.bincount(items.codes) < len(views)
    row = int(short[items.codes].argmax())
    absent = np.setdiff1d(np.arange(len(views)), views.codes[items.codes == items.codes[row]])
    return table.error(
        f"item {items.values[items.codes[row]].as_py()!r} is missing the view "
        f"{listing(views.names[view] for view in absent)} (incomplete items in all: "
        f"{np.count_nonzero(short):,}). Give every item the same views.",
        row=row,
    )


def _original(views: Labels, options: TtaOptions) -> tuple[int, bool]:
    names = views.names
    if options.original is not None:
        wanted = canonical(options.original)
        alike = [name for name in names if name.casefold() == wanted.casefold()]
        if wanted not in names and len(alike) != 1:
            raise InputError(f"original: there is no view {wanted!r}. {suggest(wanted, names)}")
        return names.index(wanted if wanted in names else alike[0]), False
    evident = [position for position, name in enumerate(names) if _SELF_EVIDENT.fullmatch(name)]
    if len(evident) == 1:
        return evident[0], False
    if len({re.sub(r"\d+", "0", name) for name in names}) == 1:  # numbered, and in natural order
        return 0, False
    return int(views.codes[0]), True
