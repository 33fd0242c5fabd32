"""Spreadsheets: finds the sheet and the header, and leaves every cell as text."""

import io
from typing import Any

import pyarrow as pa

from heldout.support.errors import InputError, listing
from heldout.tables.layout import (
    SAMPLE_ROWS,
    drop_blank_rows,
    filled,
    find_header,
    header_rows_below,
)


def read_workbook(data: bytes, source: str) -> tuple[list[str], list[Any]]:
    """The header and the columns of the one sheet that holds a table."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        sheets = {name: _rows_of(book, name) for name in book.sheet_names}
    except CalamineError as error:
        raise InputError(
            f"{source} is not a readable workbook ({error}). Save it again or, if it is a zip "
            "archive, unpack it."
        ) from None
    # A sheet of notes has one cell to a row.
    tables = {name: rows for name, rows in sheets.items() if any(filled(row) > 1 for row in rows)}
    tables = tables or {name: rows for name, rows in sheets.items() if rows}
    if len(tables) > 1:
        raise InputError(
            f"{source} has data in the sheets {listing(tables)}. Save the one to use on its own."
        )
    rows = next(iter(tables.values()), [])
    header = find_header(rows[:SAMPLE_ROWS], source)
    del rows[header + 1 : header + 1 + header_rows_below(rows[header + 1 : SAMPLE_ROWS], source)]
    cells = [[_cell_text(cell) for cell in column] for column in zip(*rows[header:], strict=True)]
    columns = drop_blank_rows([pa.array(column[1:], pa.string()) for column in cells])
    return [column[0] for column in cells], columns


def _rows_of(book: Any, name: str) -> list[list[Any]]:
    """A cell that is merged downward, as pandas writes an index, holds for each of its rows."""
    from python_calamine import MergedCellsNotSupported

    try:
        sheet = book.get_sheet_by_name(name, load_merged_cells=True)
    except MergedCellsNotSupported:
        return list(
            book.get_sheet_by_name(name, load_merged_cells=False).to_python(preserve_errors=True)
        )
    rows: list[list[Any]] = sheet.to_python(preserve_errors=True)
    for (top, left), (bottom, right) in sheet.merged_cell_ranges if rows else ():
        top, bottom, column = top - sheet.start[0], bottom - sheet.start[0], left - sheet.start[1]
        if left == right and top >= 0 and 0 <= column < len(rows[0]):
            for row in rows[top + 1 : bottom + 1]:
                row[column] = rows[top][column]
    return rows


def _cell_text(cell: Any) -> str:
    cell = getattr(cell, "value", cell)  # an error, such as #DIV/0!
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)
