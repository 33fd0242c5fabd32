"""JSON Lines: one object to a line."""

import json
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from heldout.support.errors import InputError

_EXACT_WHOLE = 2.0**53


def read_json_lines(data: bytes, source: str) -> dict[str, Any]:
    """Each key's values, as an Arrow array or a list."""
    import pyarrow.json

    try:
        table = pyarrow.json.read_json(pa.BufferReader(data))
    except pa.ArrowInvalid:  # Python's NaN, a key with both numbers and text, or a broken line
        return _line_by_line(data, source)
    if any(map(_is_altered, table.columns)):
        return _line_by_line(data, source)
    return dict(zip(table.column_names, table.columns, strict=True))


def _is_altered(column: Any) -> bool:
    """Arrow rounds long ids to floats, and turns text that looks like a date into a time."""
    if pa.types.is_floating(column.type):
        return bool(pc.any(pc.greater_equal(pc.abs(column), _EXACT_WHOLE)).as_py())
    return bool(pa.types.is_timestamp(column.type))


def _line_by_line(data: bytes, source: str) -> dict[str, list[Any]]:
    records = []
    for number, line in enumerate(data.splitlines(), 1):
        try:
            record = json.loads(line) if line.strip() else None
        except (ValueError, RecursionError) as error:
            record = error
        if isinstance(record, dict):
            records.append(record)
        elif record is not None:
            raise InputError(
                f"{source}, line {number}: this is not one whole JSON object: "
                f"{line.decode()!r:.80}. Write JSON Lines, with each row as an object on one line."
            )
    names = dict.fromkeys(name for record in records for name in record)
    return {name: [record.get(name) for record in records] for name in names}
