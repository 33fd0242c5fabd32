"""Open a file, frame or mapping as a Table."""

import hashlib
import io
import os
import re
import sys
import unicodedata
import zipfile
from collections import Counter
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from heldout.support.arrays import Array
from heldout.support.errors import InputError, listing
from heldout.tables.delimited import read_delimited, to_utf8
from heldout.tables.json_lines import read_json_lines
from heldout.tables.layout import refuse_summary_row
from heldout.tables.table import Column, Table, flattened
from heldout.tables.workbook import read_workbook

_JSON = re.compile(rb"\s*(\[\s*)?\{")


def read_table(source: Any) -> Table:
    """Read a `source`: a path ("-" is standard input), a data frame, an Arrow table or a mapping.

    >>> read_table({"y": [0, 1], "p": [0.2, 0.7]}).names
    ['y', 'p']
    """
    if isinstance(source, Table):
        return source
    if isinstance(source, str | os.PathLike):
        return _read_file(os.fspath(source))
    if isinstance(source, Mapping):
        return _assemble(list(source), [_from_values(values) for values in source.values()])
    if hasattr(source, "iloc") and hasattr(source, "columns"):
        named = [name for name in source.index.names if name and name not in source.columns]
        frame = source.reset_index(level=named) if named else source
        return _assemble(list(frame), [_from_values(values) for _, values in frame.items()])
    if hasattr(source, "__arrow_c_stream__"):
        with suppress(pa.ArrowInvalid):  # a single column is such a stream too
            return _from_arrow(pa.table(source))
    raise InputError(
        f"A {type(source).__name__} is not a table. Give a path, a pandas, polars or Arrow table, "
        "or a mapping from column names to arrays."
    )


def read_array(path: str) -> Array:
    """Read FILE.npy, a FILE.npz that holds one array, or FILE.npz:NAME."""
    file, _, member = path.partition(".npz:")
    try:
        stored = np.load(f"{file}.npz" if member else path, allow_pickle=False)
        if isinstance(stored, np.ndarray):
            return stored
        with stored:
            if member in stored.files or (not member and len(stored.files) == 1):
                return np.asarray(stored[member or stored.files[0]])
            choices = listing(stored.files)
    except (OSError, ValueError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(f"{path} cannot be read as a NumPy array ({error}).") from None
    raise InputError(f"{path} holds the arrays {choices}. Choose one with FILE.npz:NAME.")


def read_bytes(path: str) -> bytes:
    try:
        return sys.stdin.buffer.read() if path == "-" else Path(path).expanduser().read_bytes()
    except (OSError, ValueError, RuntimeError) as error:
        cause = getattr(error, "strerror", error)
        raise InputError(f"{path} cannot be read: {cause}. Check the path.") from None


def _read_file(path: str) -> Table:
    data, source = read_bytes(path), "standard input" if path == "-" else path
    with ThreadPoolExecutor(1) as beside:
        digest = beside.submit(hashlib.sha256, data)
        try:
            table = _parse(data, source)
        except (pa.ArrowException, OSError, zipfile.BadZipFile) as error:
            raise InputError(f"{source} is damaged ({error}). Write it again.") from None
    table.digest = digest.result().hexdigest()
    return table


def _parse(data: bytes, source: str) -> Table:
    """Go by the first bytes, since standard input has no name and names can be wrong."""
    if data.startswith(b"\x1f\x8b"):
        data = pa.input_stream(pa.py_buffer(data), compression="gzip").read()
    if data.startswith(b"PAR1"):
        from pyarrow import parquet

        return _from_arrow(parquet.ParquetFile(pa.BufferReader(data)).read(), source)
    if data.startswith(b"ARROW1"):
        return _from_arrow(pa.ipc.open_file(pa.BufferReader(data)).read_all(), source)
    if source.lower().endswith(".npz"):
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            names = [name.removesuffix(".npy") for name in archive.namelist()]
        return _assemble(names, [_from_values(read_array(f"{source}:{n}")) for n in names], source)
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return _assemble(*read_workbook(data, source), source, typed=False)
    data = to_utf8(data)
    if _JSON.match(data):
        values = read_json_lines(data, source)
        return _assemble(list(values), list(map(_from_values, values.values())), source)
    names, columns, decimal = read_delimited(data, source)
    return _assemble(names, columns, source, typed=False, decimal=decimal)


def _from_arrow(table: pa.Table, source: str = "the table") -> Table:
    columns = [
        column.cast(pa.large_string()) if pa.types.is_string_view(column.type) else column
        for column in table.columns
    ]
    return _assemble(table.column_names, columns, source)


def _from_values(values: Any) -> Column:
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return values
    if not isinstance(values, list | tuple) and np.ndim(values) == 0:
        raise InputError(f"Each column must hold one value per row, but one is {values!r:.40}.")
    dtype = getattr(values, "dtype", None)
    if isinstance(dtype, np.dtype) and dtype.kind in "fiub" and not np.ma.isMaskedArray(values):
        return np.asarray(getattr(values, "values", values))  # asking a Series itself is slow
    if hasattr(values, "to_arrow"):
        return values.to_arrow()
    if hasattr(values, "detach"):
        return _from_values(values.detach().cpu().numpy())
    try:
        return pa.array(values, from_pandas=True)
    except (pa.ArrowException, OverflowError):  # numbers and text in one column
        absent = ("None", "nan", "<NA>", "NaT")
        return pa.array(
            [None if not isinstance(v, str) and str(v) in absent else str(v) for v in values]
        )


def _assemble(
    names: Sequence[Any], columns: Sequence[Column], source: str = "the table", **traits: Any
) -> Table:
    tidy = [unicodedata.normalize("NFC", str(name).strip()) for name in names]
    if repeated := [name for name, count in Counter(tidy).items() if name and count > 1]:
        raise InputError(f"{source} has duplicate column names: {listing(repeated)}. Rename one.")
    # A column without a name is a row index or a trailing separator.
    named = {name: column for name, column in zip(tidy, columns, strict=True) if name}
    lengths = {len(column): name for name, column in named.items()}
    if len(lengths) > 1:
        sizes = ", ".join(f"{name!r} has {rows:,}" for rows, name in lengths.items())
        raise InputError(f"{source}: the columns differ in length ({sizes}). Make them equal.")
    if not any(lengths):
        raise InputError(f"{source} is empty: it has no rows. Give a row per prediction.")
    if not traits.get("typed", True):
        refuse_summary_row(columns, source)
    flat, shapes = flattened(named)
    return Table(flat, source, shapes=shapes, **traits)
