"""A bundle's CSV tables: safe to open in a spreadsheet, and read back unchanged."""

import re
from collections.abc import Sequence

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from heldout.bundle.manifest import Column

# A spreadsheet runs text that starts like a formula. A leading apostrophe keeps it text.
_RISKY = r"^(['=+\-@\t\r])"
_TYPES = {"text": pa.string(), "number": pa.float64(), "integer": pa.int64(), "boolean": pa.bool_()}


def describe_columns(schema: pa.Schema) -> tuple[Column, ...]:
    return tuple(Column(field.name, _kind(field.type)) for field in schema)  # type: ignore[arg-type]


def _kind(arrow: pa.DataType) -> str:
    kinds = {
        "number": pa.types.is_floating,
        "integer": pa.types.is_integer,
        "boolean": pa.types.is_boolean,
        "time": pa.types.is_temporal,
        "matrix": pa.types.is_nested,
    }
    return next((kind for kind, holds in kinds.items() if holds(arrow)), "text")


def to_csv(frame: pd.DataFrame) -> tuple[bytes, tuple[Column, ...]]:
    table = pa.Table.from_pandas(frame, preserve_index=False)
    columns = describe_columns(table.schema)
    guarded = [
        pc.replace_substring_regex(values.cast(pa.string()), _RISKY, r"'\1")
        if column.type == "text"
        else values
        for column, values in zip(columns, table.columns, strict=True)
    ]
    sink = pa.BufferOutputStream()
    names = [re.sub(_RISKY, r"'\1", column.name) for column in columns]
    pyarrow.csv.write_csv(pa.table(guarded, names=names), sink)
    return sink.getvalue().to_pybytes(), columns


def from_csv(data: bytes, columns: Sequence[Column]) -> pd.DataFrame:
    names = [column.name for column in columns]
    table = pyarrow.csv.read_csv(
        pa.BufferReader(data),
        pyarrow.csv.ReadOptions(column_names=names, skip_rows_after_names=1),
        pyarrow.csv.ParseOptions(newlines_in_values=True),
        pyarrow.csv.ConvertOptions(
            column_types={column.name: _TYPES[column.type] for column in columns},
            null_values=[""],
            strings_can_be_null=True,
            quoted_strings_can_be_null=False,
        ),
    )
    plain = [
        pc.replace_substring_regex(values, "^'", "") if column.type == "text" else values
        for column, values in zip(columns, table.columns, strict=True)
    ]
    frame: pd.DataFrame = pa.table(plain, names=names).to_pandas()
    return frame
