"""Options that hold a column's values in place of its name."""

from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any, get_args, get_type_hints

import attrs
import numpy as np
import pandas as pd

from heldout.support.errors import InputError
from heldout.tables.read import read_table, refuse_other_indexes
from heldout.tables.table import Table, fold_case

_NO_COLUMNS = (
    "positive",
    "identities",
    "calibrate",
    "encoding",
    "decoding",
    "method",
    "root",
    "against",
)


def with_arrays(source: Any, options: dict[str, Any], *classes: type) -> Any:
    """The table with those values as columns. The options are changed to name them.

    Without any, it is the `source` as it was given, which may then still be read in parts.
    """
    kinds = {name: kind for own in classes for name, kind in _column_options(own).items()}
    held = {
        name: value
        for name, value in options.items()
        if name in kinds and _holds_values(value, source is not None, kinds[name])
    }
    if isinstance(extra := options.get("column"), Mapping) and any(map(_is_many, extra.values())):
        held["column"] = extra
    if not held:
        if source is None:
            raise InputError(
                "There is no table. Give one first, or give the values themselves, as in truth=y."
            )
        return source
    columns = _Columns(None if source is None else read_table(source, options.get("encoding")))
    for name, value in sorted(held.items(), key=lambda pair: pair[0] != "truth"):
        if name == "column":
            options[name] = [f"{need}={columns.one(need, x)}" for need, x in value.items()]
        else:
            options[name] = (
                list(columns.several(name, value)) if kinds[name] else columns.one(name, value)
            )
    refuse_other_indexes({"the table": source, **columns.given})
    if not columns.added:
        return columns.table
    added = attrs.evolve(read_table(columns.added), source="the arrays")
    if columns.table is None:
        return added
    if added.rows != columns.table.rows:
        raise InputError(
            f"{added.names[0]} has {added.rows:,} values, but {columns.table.source} has "
            f"{columns.table.rows:,} rows. Give one for each row, or name a column."
        )
    table = columns.table.with_columns(added.columns)
    return attrs.evolve(table, shapes={**table.shapes, **added.shapes})


@cache
def _column_options(options: type) -> dict[str, bool]:
    """Those that may name a column, each with whether it is repeatable."""
    hints = get_type_hints(options)
    return {
        field.name: bool(field.metadata.get("columns"))
        for field in attrs.fields(options)
        if field.name not in _NO_COLUMNS
        if field.metadata.get("columns")
        or hints[field.name] is str
        or {str, type(None)} <= set(get_args(hints[field.name]))
    }


def _is_many(value: Any) -> bool:
    sized = isinstance(value, list | tuple | range) or hasattr(value, "__arrow_c_stream__")
    return sized or hasattr(value, "__arrow_c_array__") or bool(getattr(value, "shape", ()))


def _holds_values(value: Any, has_table: bool, repeatable: bool) -> bool:
    if isinstance(value, Mapping):
        return repeatable
    if isinstance(value, list | tuple):  # beside a table, texts are its columns' names
        return bool(value) and not (has_table and all(isinstance(x, str) for x in value))
    return _is_many(value)


@attrs.define
class _Columns:
    table: Table | None
    added: dict[str, Any] = attrs.field(factory=dict)
    given: dict[str, Any] = attrs.field(factory=dict)
    """As the caller gave them, with any index."""

    def _free(self, name: str, *, prefix: bool = False) -> str:
        taken = [*map(fold_case, [*(self.table.names if self.table else ()), *self.added])]
        while any(x.startswith(fold_case(name)) if prefix else x == fold_case(name) for x in taken):
            name = f"given_{name}"
        return name

    def one(self, option: str, value: Any) -> str:
        """A frame becomes a pattern, whose * is the name of each of its columns. So does a matrix
        beside a frame of true values."""
        if isinstance(value, str):
            return value
        heads = list(map(str, getattr(self.given.get("truth"), "columns", ())))
        if (
            getattr(value, "shape", ())[1:] == (len(heads),)
            and not hasattr(value, "columns")
            and "truth" not in self.added
            and heads[1:]
        ):
            value = pd.DataFrame(
                np.asarray(value),
                self.given["truth"].index if hasattr(self.given["truth"], "iloc") else None,
                pd.Index(heads),
            )
        if not hasattr(value, "columns"):
            name = self._free(option)
            self.added[name] = self.given[name] = value
            return name
        self.given[option], frame = value, _own_columns(value)
        if len(frame) == 1 or list(frame) == list(map(str, range(len(frame)))):
            return self.one(
                option, next(iter(frame.values())) if len(frame) == 1 else value.to_numpy()
            )
        prefix = self._free(f"{option}_", prefix=True)
        self.added |= {prefix + name: column for name, column in frame.items()}
        return f"{prefix}*"

    def several(self, option: str, value: Any) -> Iterator[str]:
        """A column keeps the name of its Series, frame or mapping."""
        if hasattr(value, "columns"):
            self.given[option], value = value, _own_columns(value)
        if isinstance(value, Mapping):
            yield from (self.one(str(name), column) for name, column in value.items())
        elif isinstance(value, list | tuple) and self._lists_columns(value):
            yield from (name for entry in value for name in self.several(option, entry))
        elif self._are_names(value):
            yield from [value] if isinstance(value, str) else map(str, value)
        else:
            name = getattr(value, "name", None)
            yield self.one(name if name and isinstance(name, str) else option, value)

    def _lists_columns(self, entries: Any) -> bool:
        """Nested lists are the rows of a matrix."""
        return any(map(_is_many, entries)) and not all(isinstance(x, list | tuple) for x in entries)

    def _are_names(self, value: Any) -> bool:
        """As in features=frame.columns[:5]."""
        if isinstance(value, str) or self.table is None:
            return isinstance(value, str)
        return all(isinstance(x, str) and x in self.table for x in value)


def _own_columns(frame: Any) -> dict[str, Any]:
    table = read_table(frame)
    return {name: x for name, x in table.columns.items() if name not in table.index}
