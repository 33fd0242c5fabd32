"""Delimited text: finds the separator and the header, and leaves every cell as text."""

import csv
import io
import re
from collections import Counter
from collections.abc import Sequence
from itertools import islice
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from heldout.kernel.errors import InputError

_SEPARATORS = "\t;|,"  # a tie goes to the one least likely to stand inside a cell
_SAMPLE_LINES = 40
_DECIMAL_COMMA = re.compile(r"\s*-?\d+,\d+([eE][+-]?\d+)?\s*")


def to_utf8(data: bytes) -> bytes:
    if data.isascii():
        return data
    from bs4 import UnicodeDammit

    text = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"]).unicode_markup
    return (text or "").encode()


def read_delimited(data: bytes, source: str) -> tuple[list[str], list[Any], str]:
    """The header, the columns, and the decimal mark."""
    data = to_utf8(data)
    lines = b"".join(islice(io.BytesIO(data), _SAMPLE_LINES)).splitlines(True)[:_SAMPLE_LINES]
    if b"\0" in data[:4096]:
        raise InputError(f"{source} is not text. Save it as CSV in UTF-8, or as Parquet or .xlsx.")
    try:
        samples = {mark: _split(lines, mark) for mark in _SEPARATORS}
    except csv.Error as error:
        raise InputError(
            f"{source} cannot be read as a table ({error}). Check its quotes."
        ) from None
    separator = max(samples, key=lambda mark: _regularity(samples[mark][0]))
    rows, ends = samples[separator]
    position = find_header(rows, source)
    if any(
        cell.startswith(' "') for cell in rows[position]
    ):  # a space hides a quote from the parser
        tight = re.sub(rb"(%b) +(?=\")" % re.escape(separator.encode()), rb"\1", data)
        if tight != data:
            return read_delimited(tight, source)
    header, body = rows[position], [row for row in rows[position + 1 :] if _filled(row)]
    if not body and len(lines) < _SAMPLE_LINES:
        raise InputError(f"{source} has a header and no rows. Add the predictions below it.")
    header = _fit_header(header, body)
    start = sum(map(len, lines[: ends[position]]))
    columns = _read_body(data, start, separator, len(header), ends[position], source)
    commas = any(_DECIMAL_COMMA.fullmatch(cell) for row in body for cell in row)
    return header, columns, "," if separator == ";" and commas else "."


def _split(lines: list[bytes], separator: str) -> tuple[list[list[str]], list[int]]:
    """The rows, and the count of lines read by the end of each."""
    reader = csv.reader((line.decode() for line in lines), delimiter=separator)
    read = [(row, reader.line_num) for row in reader]
    return [row for row, _ in read], [end for _, end in read]


def _filled(row: Sequence[Any]) -> int:
    return sum(1 for cell in row if cell is not None and str(cell).strip())


def _regularity(rows: list[list[str]]) -> int:
    """How many rows are split at all, and how many of those into the usual number of cells."""
    widths = Counter(len(row) for row in rows if len(row) > 1)
    return widths.total() + max(widths.values(), default=0)


def find_header(rows: Sequence[Sequence[Any]], source: str) -> int:
    """The first row that is as full as the data. Titles and notes above it are shorter."""
    counts = [_filled(row) for row in rows]
    if not any(counts):
        raise InputError(f"{source} is empty. Give a table with a header and a row per prediction.")
    usual = max(Counter(filter(None, counts)).items(), key=lambda pair: pair[::-1])[0]
    for position, count in enumerate(counts):
        remark = (
            count and str(rows[position][0]).startswith("#") and len(str(rows[position][0])) > 1
        )
        below = next((later for later in counts[position + 1 :] if later), 0)
        # Index columns have no name, but a title is never followed by a row as short as the data.
        words = position + 1 < len(rows) and not any(map(_is_number, rows[position + 1]))
        title = count < below and (count <= max(usual // 2, 1) or (words and count < usual - 1))
        if count and not title and not (remark and count != usual) and count * 2 > usual:
            return position
    return counts.index(max(counts))


def _is_number(cell: Any) -> bool:
    return bool(re.fullmatch(r"\s*-?[\d.,]+([eE][+-]?\d+)?\s*", str(cell)))


def _fit_header(header: list[str], body: list[list[str]]) -> list[str]:
    """Allow for trailing separators on only the header, or on only the rows."""
    widths = Counter(map(len, body))
    width = max(widths, key=lambda size: (widths[size], size == len(header)), default=len(header))
    if width > len(header) and not any(_filled(row[len(header) :]) for row in body):
        return header + [""] * (width - len(header))
    return header if _filled(header[width:]) else header[:width]


def _read_body(
    data: bytes, start: int, separator: str, width: int, lines_above: int, source: str
) -> list[Any]:
    names = [str(position) for position in range(width)]
    ragged: list[Any] = []

    def on_odd_row(row: Any) -> str:
        if not row.text.strip(f'{separator} "'):
            return "skip"
        ragged.append(row)
        return "error"

    quoted = data.find(b'"', start) >= 0
    try:
        return list(
            pyarrow.csv.read_csv(
                pa.BufferReader(pa.py_buffer(data)[start:]),
                pyarrow.csv.ReadOptions(column_names=names, block_size=max(1 << 22, width << 12)),
                pyarrow.csv.ParseOptions(
                    delimiter=separator, newlines_in_values=quoted, invalid_row_handler=on_odd_row
                ),
                pyarrow.csv.ConvertOptions(
                    column_types=dict.fromkeys(names, pa.string()), check_utf8=False
                ),
            ).columns
        )
    except pa.ArrowInvalid as error:
        if not ragged:
            raise InputError(f"{source} cannot be read as a table ({error}).") from None
        row = ragged[0]
        offset = data.find(b"\n" + row.text.encode() + b"\n", start - 1)
        offset = offset if offset >= 0 else data.find(row.text.encode(), start) - 1
        line = lines_above + data.count(b"\n", start, offset + 1) + 1
        raise InputError(
            f"{source}, line {line}: this row is ragged, with {row.actual_columns} cells where the "
            f"header has {width} columns: {row.text!r:.80}. Mend or remove the row, and put quotes "
            f"around any cell that holds {separator!r}."
        ) from None


def drop_blank_rows(columns: list[Any]) -> list[Any]:
    blank = None
    for column in columns:
        empty = pc.fill_null(pc.or_(pc.equal(column, ""), pc.utf8_is_space(column)), True)
        blank = empty if blank is None else pc.and_(blank, empty)
        if not pc.any(blank).as_py():
            return columns
    return [column.filter(pc.invert(blank)) for column in columns]
