"""Look for stacked models in a table in parts, by bringing the few telling columns together."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import attrs

from heldout.evaluation.parts.divided import Divided
from heldout.evaluation.parts.runner import over_parts
from heldout.evaluation.parts.survey import MOST_ROWS_APART, joined, pieces_of
from heldout.evaluation.stacking import (
    columns_read,
    refuse_stacked,
    row_numbers,
    stackers,
    truth_column,
)
from heldout.kernel.options import Options
from heldout.kernel.results import Finding
from heldout.kernel.task import Task
from heldout.measure.merging import Collected
from heldout.tables.parts import Part
from heldout.tables.read import read_table
from heldout.tables.table import fold_case

_MOST_ROWS_UNNAMED = 2_000_000
"""Where no column's name suggests stacking, and only a repeating truth could."""


def refuse_stacked_parts(source: Divided, task: Task[Any], options: Options) -> list[Finding]:
    table, derived = source.sample.table, source.binder.survey.derived
    names = [name for name in source.columns if name not in derived]
    free = [x for x in stackers(names) if fold_case(x) != fold_case(options.repeat or "")]
    suspects = [x for x, values in source.values_of(free).items() if len(values) > 1]
    suspects += row_numbers(names)
    explained = options.id or options.unit_keys() or options.cluster
    if not suspects and (explained or not truth_column(table, task, options)):
        return []

    columns = columns_read(table, names, task, options)
    over_all = partial(
        over_parts, parts=source.parts, scheduler=source.scheduler, stage="Looking for models"
    )
    if over_all(partial(_count, columns[:1])) > (
        MOST_ROWS_APART if suspects else _MOST_ROWS_UNNAMED
    ):
        message = "Not checked, as it needs all rows at once: whether several models are stacked."
        return [Finding("IN_PARTS", "warning" if suspects else "note", message)]
    gathered = read_table(joined(over_all(partial(_pieces, columns)).items, "Another part"))
    return refuse_stacked(attrs.evolve(gathered, source=table.source), task, options)


def _count(columns: Sequence[str], part: Part) -> int:
    return sum(len(piece) for piece, _ in pieces_of(part, columns))


def _pieces(columns: Sequence[str], part: Part) -> Collected:
    return Collected([piece for piece, _ in pieces_of(part, columns)])
