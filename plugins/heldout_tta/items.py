"""Turn a table with a row per item and view into one with a row per item."""

from collections.abc import Callable, Iterator
from typing import Any

import attrs
import numpy as np

from heldout.plugin import Array, InputError, Table, Target, canonical, in_threads
from heldout_classification import bind_classifier, is_one_column
from heldout_tta.layout import Layout, find_layout
from heldout_tta.options import TtaOptions


@attrs.define(eq=False, kw_only=True)
class Items(Table):
    """The columns that describe items, with the model's outputs for their views."""

    outputs: Target
    """A row per row of the source."""
    layout: Layout

    def error(self, message: str, column: str | None = None, row: int | None = None) -> InputError:
        """Point at the source's row: the item's first view without output, or else its original."""
        if row is not None:
            rows, known = self.layout.rows[:, row], self.outputs.has_prediction
            row = int(rows[0 if known is None else known[rows].argmin()])
        return Table.error(self, message, column, row)


def read_items(table: Table, options: TtaOptions) -> Items:
    steps: list[Callable[[Table, TtaOptions], Any]] = [_read_outputs, find_layout]
    outputs, layout = in_threads(lambda step: step(table, options), steps, table.rows)
    of_views = set(table.used) - set(_parts(table, options.id))
    for name, values in _item_columns(table, options, outputs):
        _refuse_varying(table, name, values, layout)
        of_views.discard(name)
    kept = [name for name in table.names if name not in of_views]
    taken = table.with_columns(table.used).take(layout.rows[0], kept)
    return Items(
        taken.columns, table.source, table.typed, table.decimal, outputs=outputs, layout=layout
    )


def _read_outputs(table: Table, options: TtaOptions) -> Target:
    spec = options.probabilities or options.logits
    if options.prediction or options.score or options.confidence or not spec:
        raise InputError(
            "Views are combined by their probabilities, which predicted classes and scores do not "
            "give. Name the model's output with probabilities or logits alone."
        )
    if is_one_column(table, spec) and not options.truth and not options.classes:
        options = attrs.evolve(options, classes=_two_classes(canonical(options.positive or "1")))
    return bind_classifier(table, options)


def _two_classes(positive: str) -> tuple[str, str]:
    """Without truth, nothing names the class that a lone column is not about."""
    pairs = (("0", "1"), ("false", "true"))
    return next((pair for pair in pairs if positive in pair), (f"not {positive}", positive))


def _parts(table: Table, key: str | None) -> list[str]:
    """A key's columns, less any that are yet to be derived from the id."""
    names = [] if not key else [key] if key in table else key.split("+")
    return [table.find(name) for name in names if name in table]


def _item_columns(
    table: Table, options: TtaOptions, outputs: Target
) -> Iterator[tuple[str, Array]]:
    """Read what must hold for a whole item, each column in the way that the design will."""
    linking = (*options.unit_keys(), *options.cluster, *filter(None, [options.source]))
    for key in (*linking, *options.hierarchy, *options.by):
        if "*" in key and key not in table:
            yield from ((name, table.flags(name)) for name in table.match(key).values())
        for name in _parts(table, key):
            yield name, table.ids(name, complete=False).codes
        for name in _parts(table, key.rpartition(":")[0]) if key not in table else ():  # binned
            yield name, table.numbers(name)
    for column in (options.fold, options.repeat, options.split):
        for name in _parts(table, column):
            yield name, table.labels(name, most=table.rows).codes
    for name in _parts(table, options.weight):
        yield name, table.numbers(name)
    for name in _parts(table, options.truth):
        yield name, table.labels(name, outputs["classes"]).codes


def _refuse_varying(table: Table, name: str, values: Array, layout: Layout) -> None:
    first = values[layout.rows[0]]
    for rows in layout.rows[1:]:
        other = values[rows]
        if not np.array_equal(first, other, equal_nan=values.dtype.kind == "f"):
            item = int(((first != other) & ~(np.isnan(first) & np.isnan(other))).argmax())
            raise table.error(
                f"this differs from row {layout.rows[0, item] + 1}, which is another view of the "
                "same item. Give all views of an item the same value here.",
                name,
                int(rows[item]),
            )
