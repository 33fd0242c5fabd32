"""A table too large for memory, as parts that can be read one at a time, here or on a worker."""

import hashlib
import os
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import attrs
import numpy as np
import pandas as pd
import pyarrow as pa

from heldout.support.errors import InputError, listing
from heldout.support.paths import user_path
from heldout.tables.folders import parquet_files
from heldout.tables.table import to_arrow
from heldout.tables.values import as_column

ROWS_AT_ONCE = 500_000
CELLS_AT_ONCE = 10_000_000
_ROWS_PER_PART = 4_000_000
_NULL_FOLDER = "__HIVE_DEFAULT_PARTITION__"


@attrs.frozen(eq=False)
class Part:
    name: str
    content: Any
    """What `read` gets. A Dask partition is computed first, wherever the work runs."""
    read: Callable[[Any, Sequence[str] | None], Iterator[pa.Table]]
    """Gives all columns, or those named, in pieces of bounded size."""
    file: Path | None = None
    known: Any = None
    """What an earlier pass found out about its pieces."""

    def pieces(self, columns: Sequence[str] | None = None) -> Iterator[pa.Table]:
        return self.read(self.computed(), columns)

    def computed(self) -> Any:
        return self.content.compute() if self.is_lazy else self.content

    @property
    def is_lazy(self) -> bool:
        return hasattr(self.content, "__dask_graph__")


def find_parts(source: Any, *, always: bool = False) -> list[Part] | None:
    """The parts of a folder of Parquet files or of a Dask DataFrame; None for any other table.

    With `always`, a single Parquet file is divided too.
    """
    if hasattr(type(source), "to_delayed"):
        partitions = enumerate(source.to_delayed(), 1)
        return [
            Part(f"partition {number}", partition, partial(_read_frame, None))
            for number, partition in partitions
        ]
    if not isinstance(source, str | os.PathLike):
        return None
    root = user_path(source)
    if not os.path.isdir(root):  # noqa: PTH112 - Path.is_dir raises on a name that is too long
        return (
            list(_file_parts(root, root.parent)) if always and root.suffix == ".parquet" else None
        )
    return [part for path in parquet_files(root) for part in _file_parts(path, root)]


def concatenated(tables: Sequence[pa.Table]) -> pa.Table:
    """Files written apart may differ in their integer widths, or in whether text is coded."""
    if len({table.schema for table in tables}) > 1:
        tables = [pa.table({n: _decoded(table[n]) for n in table.column_names}) for table in tables]
    return pa.concat_tables(tables, promote_options="permissive")


def _decoded(column: pa.ChunkedArray) -> pa.ChunkedArray:
    return column.cast(column.type.value_type) if pa.types.is_dictionary(column.type) else column


def digest_of(file: Path) -> str:
    """The SHA-256 of a `file`.

    >>> from pathlib import Path
    >>> Path("empty").touch()
    >>> digest_of(Path("empty"))[:8]
    'e3b0c442'
    """
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


@attrs.frozen
class _RowGroups:
    path: Path
    groups: tuple[int, ...]
    stamp: tuple[int, int]
    constants: dict[str, str]
    """Columns that a folder's name holds, as in fold=1."""


def _stamp(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, int(status.st_mtime)


def _file_parts(path: Path, root: Path) -> Iterator[Part]:
    from pyarrow import parquet

    try:
        about = parquet.read_metadata(path)
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{path} cannot be read as Parquet ({error}). Write it again.") from None
    pairs = (name.partition("=") for name in path.relative_to(root).parts[:-1])
    constants = {
        unquote(key): "" if value == _NULL_FOLDER else unquote(value)
        for key, equals, value in pairs
        if equals
    }
    sizes = [about.row_group(group).num_rows for group in range(about.num_row_groups)]
    batch = (np.cumsum(sizes) - sizes) // _ROWS_PER_PART
    for number in np.unique(batch):
        groups = tuple(np.flatnonzero(batch == number).tolist())
        content = _RowGroups(path.absolute(), groups, _stamp(path), constants)
        yield Part(str(path), content, _read_row_groups, path)


def parquet_pieces(
    source: Any, columns: Sequence[str] | None, groups: Sequence[int] | None = None
) -> Iterator[pa.Table]:
    from pyarrow import parquet

    with parquet.ParquetFile(source, buffer_size=1 << 20, pre_buffer=False) as file:
        # Arrow's column statistics would tell the width, but abort on a damaged footer.
        first = next(file.iter_batches(1, groups, columns), pa.record_batch([]))
        width = sum(len(x.flatten()) if hasattr(x, "value_lengths") else 1 for x in first.columns)
        for batch in file.iter_batches(_piece_rows(width), groups, columns):
            yield pa.table(batch)


def _piece_rows(width: int) -> int:
    return max(1, min(ROWS_AT_ONCE, CELLS_AT_ONCE // max(width, 1)))


def _read_row_groups(content: _RowGroups, columns: Sequence[str] | None) -> Iterator[pa.Table]:
    constants = {k: v for k, v in content.constants.items() if columns is None or k in columns}
    stored = columns and [name for name in columns if name not in constants]
    try:
        if _stamp(content.path) != content.stamp:
            raise InputError(f"{content.path} has changed since it was first read. Evaluate again.")
        for piece in parquet_pieces(content.path, stored, content.groups):
            for name, value in constants.items():
                if name not in piece.column_names:
                    piece = piece.append_column(name, pa.repeat(value, piece.num_rows))
            yield piece
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{content.path} cannot be read ({error}). Check the file.") from None


def pinned(part: Part) -> Part:
    """A Dask partition is computed anew for each pass and for saving, and must not change."""
    return attrs.evolve(
        part, content=None, read=partial(_read_frame, _checksums(_flat(part.computed())))
    )


def _flat(frame: Any) -> Any:
    return frame.reset_index() if frame.index.name and frame.index.name not in frame else frame


def _checksums(frame: Any) -> dict[str, int]:
    sums = {}
    for name, values in frame.items():
        with suppress(TypeError):  # lists have no hash
            hashes = pd.util.hash_pandas_object(values, index=False).to_numpy()
            sums[name] = zlib.crc32(hashes.tobytes())
    return sums


def _read_frame(
    sums: dict[str, int] | None, frame: Any, columns: Sequence[str] | None
) -> Iterator[pa.Table]:
    frame = _flat(frame)
    frame = frame if columns is None else frame[[name for name in columns if name in frame]]
    if (
        sums
        and columns
        and (changed := [x for x, own in _checksums(frame).items() if own != sums.get(x)])
    ):
        raise InputError(
            f"The Dask frame gives other values of {listing(changed)} each time it is computed, or "
            "its source has changed. Call its persist(), or write it to Parquet, and evaluate that."
        )
    step = _piece_rows(frame.shape[1])
    for start in range(0, len(frame), step):
        rows = frame.iloc[start : start + step]
        yield pa.table({str(name): to_arrow(as_column(x)) for name, x in rows.items()})
