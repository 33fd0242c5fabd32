"""Look at a table, and say which task and options it seems to call for. Nothing is scored."""

import re
from contextlib import suppress
from functools import reduce
from typing import Any

import attrs
import numpy as np

from heldout.design.read import read_roles
from heldout.evaluation.job import gather, read_options
from heldout.evaluation.prepare import prepare
from heldout.evaluation.stacking import row_numbers
from heldout.kernel.registry import registry
from heldout.kernel.results import Suggestion
from heldout.support.errors import HeldoutError, InputError, listing
from heldout.tables.labels import Labels
from heldout.tables.naming import named_as
from heldout.tables.table import Table

_FOLD_VALUE = re.compile(
    r"(?i)(fold|resample|bootstrap|slice)\d+(\.rep\d+)?|validation|train/test split"
)
_REPEAT_VALUE = re.compile(r"(?i)rep(eat)?\d+")
_WEIGHTS = re.compile(r"(?i)\.?(case|sample|instance)_?weights?|weights")
_MOST_GROUPS = 1000


def suggest_options(table: Table) -> tuple[str, Suggestion]:
    """The task, and its options with those of the design."""
    columns = _columns(table)
    kinds = {name: _kind(table, name, labels) for name, labels in columns.items()}
    rest = {
        name: x
        for name, x in table.columns.items()
        if not kinds.get(name) and name not in table.index
    }
    each = [
        (task.name, found)
        for task in registry().all("task")
        if (seen := table.columns if task.suggests_identities else rest)
        if (found := task.suggest(attrs.evolve(table, columns=seen, used={})))
    ]
    if not each:
        raise table.error(
            f"no truth and prediction can be told among {listing(table.names, 20)}. Name the task "
            "and its columns, as in heldout evaluate regression FILE --truth y --prediction mu."
        )
    (task, found), *others = sorted(each, key=lambda pair: -pair[1].strength)
    if rivals := [name for name, own in others if own.strength > found.strength - 0.5]:
        found.unsure.append(f"The task could also be {listing(rivals)}.")
    taken = table.named_by(read_options(task, found.options)[1])
    _add_design(found, {x: own for x, own in columns.items() if x not in taken}, kinds, table)
    for name in (x for x in table.names if _WEIGHTS.fullmatch(x) and x not in taken):
        found.choose("weight", name, "named as sample weights")
    try:
        if found.trial:
            prepare(gather(table, *read_options(task, found.options)))
    except HeldoutError as error:
        found.unsure.append(f"As it stands, this would be refused. {error}")
    return task, found


def _columns(table: Table) -> dict[str, Labels]:
    """Those that may group the rows: named so, or with few values among their first rows."""
    head, columns = table.take(np.arange(min(table.rows, 5 * _MOST_GROUPS))), {}
    for name in table.names:
        with suppress(InputError):
            named = any(named_as(kind, name) for kind in ("case", "identity", "unit"))
            if named or len(head.text(name)) <= _MOST_GROUPS:
                columns[name] = table.text(name)
    return {name: labels for name, labels in columns.items() if labels.first_missing is None}


def _kind(table: Table, name: str, labels: Labels) -> str | None:
    for kind, pattern in (("fold", _FOLD_VALUE), ("repeat", _REPEAT_VALUE)):
        if all(map(pattern.fullmatch, labels.values[:_MOST_GROUPS].to_pylist())):
            return kind
    if named_as("split", name):
        with suppress(InputError):
            read_roles(attrs.evolve(table, used={}), name)
            return "split"
        return "fold" if all(map(str.isdecimal, labels.names)) else None
    if name == "sample" and "row_id" in table:  # OpenML's step of a learning curve
        return "model"
    kinds = ("fold", "repeat", "model", "case", "unit", "identity")
    return next((kind for kind in kinds if named_as(kind, name)), None)


def _add_design(
    found: Suggestion, columns: dict[str, Labels], kinds: dict[str, Any], table: Table
) -> None:
    varying = {name: labels for name, labels in columns.items() if len(labels) > 1}

    def of(*wanted: str) -> list[str]:
        return [name for kind in wanted for name in varying if kinds[name] == kind]

    def count(*names: str) -> int:
        return len(reduce(Labels.crossed, (columns[name] for name in names)))

    for kind in ("fold", "split"):
        for name in of(kind)[:1]:
            found.choose(kind, name, f"it names the {kind} of each row")
    cases = row_numbers(of("case")) or sorted(of("case", "identity"), key=count, reverse=True)
    case = next(
        (name for name in cases if kinds[name] == "case" or count(name) == table.rows), None
    )
    apart = [*of("repeat")[:1], *([found.options["view"]] if "view" in found.options else [])]
    columns = columns | {name: table.text(name) for name in apart}
    stacked = [name for name in of("model") if not case or count(case, name) > count(case)]
    if case:
        stacked += _settings(
            case,
            apart + stacked,
            [x for x in varying if not kinds[x]],
            count,
            table.rows,
            of("fold")[:1],
        )
    units = [
        x
        for x in of("unit", "identity")
        if x != case and count(x) < (count(case) if case else table.rows)
    ]
    for name in of("repeat")[:1] if case or units else ():
        found.choose("repeat", name, "the same cases come again under each of its values")
    if stacked:
        found.choose("by", "+".join(stacked), "models or settings are stacked, so each is a slice")
        found.unsure.append(
            f"To rank the stacked models, use heldout compare with --models {found.options['by']}."
        )
    recurs = case and count(case, *apart) < table.rows
    resampled = (
        case
        and recurs
        and "fold" in found.options
        and count(case, found.options["fold"]) == table.rows
    )
    if case and resampled and not stacked:
        found.choose("id", case, "it names each case")
        found.choose("repeat", found.options["fold"], "the same cases are held out again")
    elif case and recurs:
        units = units or [case]
        folds = [found.options["fold"]] if "fold" in found.options and not apart else []
        if (
            folds
            and stacked
            and count(case, *stacked) < count(case, *stacked, *folds) == table.rows
        ):
            found.choose("repeat", folds[0], "the same cases are held out again")
    elif case:
        found.choose("id", case, "it names each case")
    if units:
        found.choose("unit", min(units, key=count), "rows that share it are not independent")
    else:
        found.unsure.append(
            "No independent unit was found. If rows share a subject, name it with --unit."
        )


def _settings(
    case: str, known: list[str], free: list[str], count: Any, rows: int, fold: list[str]
) -> list[str]:
    """Columns such as a tuned penalty, under each of whose values every case comes again."""
    chosen: list[str] = []
    for name in free:
        have = count(case, *known, *chosen, *fold)
        if (
            have < rows
            and count(case, *known, *chosen, *fold, name) > have
            and count(case, name) == count(case) * count(name)
        ):
            chosen.append(name)
    return chosen
