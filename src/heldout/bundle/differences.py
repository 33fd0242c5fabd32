"""Name each place where stored values differ from those they should equal."""

import math
from collections.abc import Collection, Iterator, Sequence
from itertools import islice, takewhile
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from heldout.bundle.sheets import kind_of
from heldout.support.json_text import json_path
from heldout.support.problem import Problem

# Wide enough for another machine's rounding and optimiser.
RELATIVE, ABSOLUTE = 1e-6, 1e-9
_MOST_PER_COLUMN = 100
_RECOMPUTED = "recomputing gives"
_NOTHING: Any = object()


def data_differences(
    file: str, stored: Any, right: Any, *, origin: str = _RECOMPUTED, skip: Collection[str] = ()
) -> Iterator[Problem]:
    """The problems between two pieces of plain data. Rounding is no difference.

    Parameters:
        file: The name that the problems carry.
        stored, right: What it holds, and what it should.
        origin: The words that lead up to the right value.
        skip: Keys to pass over, at any depth.

    >>> [x.path for x in data_differences("own.json", {"a": 1, "b": 2}, {"a": 1, "b": 3})]
    ['$.b']
    """

    def walk(one: Any, other: Any, steps: tuple[str | int, ...]) -> Iterator[Problem]:
        if one == other:
            return
        if isinstance(one, dict) and isinstance(other, dict):
            for key in (key for key in {**one, **other} if key not in skip):
                yield from walk(one.get(key, _NOTHING), other.get(key, _NOTHING), (*steps, key))
        elif isinstance(one, list | tuple) and isinstance(other, list | tuple):
            for at in range(max(len(one), len(other))):
                pair = (side[at] if at < len(side) else _NOTHING for side in (one, other))
                yield from walk(next(pair), next(pair), (*steps, at))
        elif not _close(one, other):
            yield Problem(file, json_path(steps), _contrast(one, other, origin))

    return walk(stored, right, ())


def table_differences(
    file: str,
    stored: pa.Table,
    right: pa.Table,
    *,
    keys: Sequence[str] = (),
    origin: str = _RECOMPUTED,
) -> Iterator[Problem]:
    """The problems between two Arrow tables. Rounding is no difference.

    Parameters:
        file, stored, right, origin: As for `data_differences`.
        keys: The columns that name a row. Without any, rows are matched by position.

    >>> len(list(table_differences("own.csv", pa.table({"a": [1.0]}), pa.table({"a": [2.0]}))))
    1
    """
    if absent := [name for name in right.column_names if name not in stored.column_names]:
        yield from (Problem(file, f"column {x!r}", f"missing, but {origin} it.") for x in absent)
        if set(absent) & set(keys):
            return
    labels = None
    if keys and not stored.select(keys).equals(right.select(keys)):
        ours, theirs = _row_labels(stored, keys), _row_labels(right, keys)
        for some, others, message in (
            (ours, theirs, f"{origin} no such row."),
            (theirs, ours, f"missing, but {origin} it."),
        ):
            lone = some.filter(pc.invert(pc.is_in(some, others)))
            problems = (Problem(file, f"row {label}", message) for label in lone)
            yield from _first_few(problems, len(lone), file, "")
        if pc.count_distinct(ours).as_py() < len(ours):
            yield Problem(file, "", "this gives a row twice.")
        at = pc.index_in(ours, theirs)
        stored, right = stored.filter(at.is_valid()), right.take(at.drop_null())
    elif len(stored) != len(right):
        yield Problem(file, "", f"this has {len(stored):,} rows, but {origin} {len(right):,}.")
        return
    for name in (name for name in right.column_names if name not in absent):
        one, other = stored[name], right[name]
        rows = np.flatnonzero(_unequal(one, other)).tolist()
        if rows and keys and labels is None:
            labels = _row_labels(stored, keys)
        problems = (
            Problem(
                file,
                f"column {name!r}, row {row + 1 if labels is None else labels[row]}",
                _contrast(one[row].as_py(), other[row].as_py(), origin),
            )
            for row in rows
        )
        yield from _first_few(problems, len(rows), file, f"column {name!r}")


def _first_few(problems: Iterator[Problem], count: int, file: str, path: str) -> Iterator[Problem]:
    yield from islice(problems, _MOST_PER_COLUMN)
    if count > _MOST_PER_COLUMN:
        yield Problem(file, path, f"{count - _MOST_PER_COLUMN:,} more rows differ.")


def _row_labels(table: pa.Table, keys: Sequence[str]) -> pa.Array:
    texts = [table[key].cast(pa.string()).combine_chunks() for key in keys]
    return pc.binary_join_element_wise(*texts, "/", null_handling="replace", null_replacement="-")


def _unequal(one: pa.ChunkedArray, other: pa.ChunkedArray) -> Any:
    if one.equals(other):
        return np.zeros(len(one), bool)
    kinds = {kind_of(side.type) for side in (one, other) if side.null_count < len(side)}
    if "number" in kinds and kinds <= {"number", "integer"}:
        a, b = (side.cast(pa.float64(), safe=False).to_numpy() for side in (one, other))
        return ~np.isclose(a, b, RELATIVE, ABSOLUTE, equal_nan=True)
    if "matrix" in kinds:
        flat = [pc.list_flatten(x) for x in (one, other) if pa.types.is_fixed_size_list(x.type)]
        if len(flat) == 2 and len(flat[0]) == len(flat[1]) == len(one) * one.type.list_size:
            return _unequal(*flat).reshape(len(one), -1).any(axis=1)
        pairs = zip(one.to_pylist(), other.to_pylist(), strict=True)
        return np.array([any(data_differences("", *pair)) for pair in pairs], bool)
    if kinds == {"time"}:
        one = one.cast(other.type, safe=False)
    a, b = one.cast(pa.large_string()), other.cast(pa.large_string())
    return pc.coalesce(pc.not_equal(a, b), pc.xor(a.is_null(), b.is_null())).to_numpy()


def _close(one: Any, other: Any) -> bool:
    numbers = all(isinstance(x, int | float) and abs(x) < 1e308 for x in (one, other))
    if not numbers or (isinstance(one, int) and isinstance(other, int)):
        return False
    return math.isclose(one, other, rel_tol=RELATIVE, abs_tol=ABSOLUTE)


def _contrast(one: Any, other: Any, origin: str) -> str:
    if isinstance(one, str) and isinstance(other, str):
        alike = sum(takewhile(bool, map(str.__eq__, one, other)))
        if alike > 100:  # or both would be cut before they differ
            one, other = (f"…{text[alike - 30 :]}" for text in (one, other))
    shown = ["nothing" if x is _NOTHING else f"{x!r:.160}" for x in (one, other)]
    return f"this has {shown[0]}, but {origin} {shown[1]}."
