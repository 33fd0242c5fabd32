"""A bundle's CSV tables: safe to open in a spreadsheet, and read back unchanged."""

from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from heldout.bundle.manifest import Column

# A spreadsheet runs text that starts like a formula. A leading apostrophe keeps it text.
_RISKY = r"^(\s*['=+\-@\x{ff1d}\x{ff0b}\x{ff0d}\x{ff20}]|[\t\r\n])"
_TYPES = {"text": pa.string(), "number": pa.float64(), "integer": pa.int64(), "boolean": pa.bool_()}
_KINDS = {
    "number": pa.types.is_floating,
    "integer": pa.types.is_integer,
    "boolean": pa.types.is_boolean,
    "time": pa.types.is_temporal,
    "matrix": pa.types.is_nested,
}
_NULLABLE = {pa.int64(): "Int64", pa.bool_(): "boolean"}
_BLOCK_BYTES = 1 << 22


def guard(texts: Any) -> Any:
    """Put an apostrophe before Arrow `texts` that a spreadsheet would run, or that start with one.

    >>> guard(pa.array(["=1+1", "cat"])).to_pylist()
    ["'=1+1", 'cat']
    """
    return _replaced(texts.cast(pa.string()), _RISKY, r"'\1")


def unguard(texts: Any) -> Any:
    """Undo `guard` on Arrow `texts`.

    >>> unguard(pa.array(["'=1+1"])).to_pylist()
    ['=1+1']
    """
    return _replaced(texts, "^'", "")


def _replaced(texts: Any, pattern: str, replacement: str) -> Any:
    # Most columns hold a few values many times, and need no change.
    if pc.any(pc.match_substring_regex(pc.unique(texts), pattern)).as_py():
        return pc.replace_substring_regex(texts, pattern, replacement, max_replacements=1)
    return texts


def describe_columns(schema: pa.Schema) -> tuple[Column, ...]:
    return tuple(Column(field.name, kind_of(field.type)) for field in schema)


def kind_of(arrow: pa.DataType) -> Any:
    return next((kind for kind, holds in _KINDS.items() if holds(arrow)), "text")


def as_arrow(frame: pd.DataFrame) -> pa.Table:
    columns = [pa.array(values, from_pandas=True) for _, values in frame.items()]
    return pa.table(columns, names=list(map(str, frame.columns)))


def write_csv(table: pa.Table, path: Path | pa.NativeFile) -> None:
    guarded = [guard(x) if kind_of(x.type) == "text" else x for x in table.columns]
    names = guard(pa.array(table.column_names, pa.string())).to_pylist()
    with path.open("wb") if isinstance(path, Path) else nullcontext(path) as file:
        pyarrow.csv.write_csv(pa.table(guarded, names=names), file)


def read_blocks(file: pa.NativeFile, columns: Sequence[Column]) -> Iterator[pa.Table]:
    """A table piece by piece, the first one empty. Text is still guarded; names are not."""
    if not columns and not file.size():
        yield pa.table({})
        return
    written = guard(pa.array([column.name for column in columns], pa.string())).to_pylist()
    types = {n: _TYPES[c.type] for n, c in zip(written, columns, strict=True) if c.type in _TYPES}
    reader = pyarrow.csv.open_csv(
        file,
        pyarrow.csv.ReadOptions(use_threads=False, block_size=_BLOCK_BYTES),
        pyarrow.csv.ParseOptions(newlines_in_values=True, ignore_empty_lines=False),
        pyarrow.csv.ConvertOptions(
            column_types=types,
            null_values=[""],
            strings_can_be_null=True,
            quoted_strings_can_be_null=False,
        ),
    )
    names = [name.removeprefix("'") for name in reader.schema.names]
    yield pa.Table.from_batches([], reader.schema).rename_columns(names)
    for batch in reader:
        yield pa.Table.from_batches([batch]).rename_columns(names)


def read_frame(file: pa.NativeFile, columns: Sequence[Column]) -> pd.DataFrame:
    table = pa.concat_tables(read_blocks(file, columns))
    plain = [unguard(x) if x.type == pa.string() else x for x in table.columns]
    frame: pd.DataFrame = pa.table(plain, names=table.column_names).to_pandas()
    for name, values in zip(table.column_names, plain, strict=True):
        if values.null_count and values.type in _NULLABLE:
            frame[name] = pd.array(values.to_pylist(), dtype=_NULLABLE[values.type])
    return frame
