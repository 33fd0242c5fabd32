"""Check the files of a bundle against its manifest, and keep what they hold."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import attrs
import pandas as pd
import pyarrow as pa

from heldout.bundle.files import list_files, read_bytes, stays_inside, unreadable
from heldout.bundle.manifest import (
    GIT_ATTRIBUTES,
    MANIFEST,
    OWN_DOCUMENTS,
    UNCONVERTED,
    File,
    Manifest,
    changed,
)
from heldout.bundle.sheets import describe_columns, read_blocks, read_frame
from heldout.evaluation.result import Evaluation, Lazy
from heldout.kernel.documents import from_data
from heldout.support.errors import listing
from heldout.support.json_text import parse_json
from heldout.support.problem import Problem, ProblemError, raise_errors
from heldout.support.threads import in_threads
from heldout.tables.parts import Part, concatenated, digest_of, parquet_pieces

SHEET_BYTES = 8_000_000_000
VALUES = 2_000_000_000
"""Rows × columns of a table that is opened whole."""
HELD_BYTES = 64_000_000


@attrs.define(eq=False)
class Contents:
    folder: Path
    manifest: Manifest
    sizes: dict[str, int]
    problems: list[Problem]
    """With the listed files. Any error here bars loading."""
    strays: list[Problem]
    documents: dict[str, Any] = attrs.field(factory=dict)
    digests: dict[str, str] = attrs.field(factory=dict)
    """Of the files as they were found."""
    _held: dict[str, bytes] = attrs.field(factory=dict)

    @classmethod
    def read(cls, folder: Path, manifest: Manifest, *, keep: bool = False) -> "Contents":
        """Checksums and documents are checked here, and tables by `check_table`.

        With `keep`, a small bundle stays in memory, and so outlives its folder.
        """
        sizes, odd = list_files(folder)
        listed = {MANIFEST, *manifest.files}
        if sizes.get(GIT_ATTRIBUTES) == len(UNCONVERTED):
            with suppress(OSError):
                listed |= (
                    {GIT_ATTRIBUTES}
                    if (folder / GIT_ATTRIBUTES).read_bytes() == UNCONVERTED
                    else set()
                )
        inner = tuple(
            x.removesuffix(MANIFEST) for x in manifest.files if x.endswith(f"/{MANIFEST}")
        )
        listed |= {name for name in sizes if name.startswith(inner)}  # their own manifests do
        strays = [problem for problem in odd if problem.file not in listed]
        strays += map(_stray, sorted(sizes.keys() - listed))
        problems = [problem for problem in odd if problem.file in listed]
        problems += _faulty_entries(manifest, {*sizes, *(problem.file for problem in odd)})
        contents = cls(folder.absolute(), manifest, sizes, problems, strays)
        names = [name for name in manifest.files if name in sizes]
        total = sum(sizes[name] for name in names)
        take = partial(contents._take, hold=keep and total <= HELD_BYTES)
        large = sum(sizes[name] > HELD_BYTES // 16 for name in names) > 1
        for faults in in_threads(take, names, total if large else 0):
            problems += faults
        if unmet := list(contents._absent_inputs()):
            problems += unmet
            del contents.documents["config"]
        return contents

    @classmethod
    def of_one(cls, folder: Path, manifest: Manifest, name: str) -> "Contents":
        """Read one document alone."""
        contents = cls(folder, manifest, {}, [], [])
        entry = manifest.files.get(name)
        if entry is None or entry.schema is None or (folder / name).is_symlink():
            contents.problems.append(Problem(name, "", "this is not a document of the bundle."))
        else:
            contents.problems += contents._take(name, hold=False)
        return contents

    def _take(self, name: str, hold: bool) -> list[Problem]:
        entry, path, problems = self.manifest.files[name], self.folder / name, []
        try:
            if entry.schema is not None:
                text = read_bytes(path, name)
                self.digests[name] = hashlib.sha256(text).hexdigest()
                self.documents[name.removesuffix(".json")] = self._document(name, text)
            elif hold:
                self._held[name] = path.read_bytes()
                self.digests[name] = hashlib.sha256(self._held[name]).hexdigest()
            else:
                self.digests[name] = digest_of(path)
        except OSError as error:
            problems.append(unreadable(name, error))
        except ProblemError as error:
            problems += error.problems
        if self.digests.get(name) in (None, entry.sha256):
            return problems
        small = self.sizes.get(name, 0) <= HELD_BYTES
        return [changed(name, path.read_bytes() if small else b"", entry.sha256), *problems]

    def _document(self, name: str, text: bytes) -> Any:
        data, declared = parse_json(text, name), self.manifest.files[name].schema
        document = from_data(data, name, self.manifest.schemas)
        if data["schema"] != declared:
            message = f"this is {data['schema']}, but {MANIFEST} says {declared}."
            raise ProblemError(Problem(name, "$.schema", message))
        stem = name.removesuffix(".json")
        if stem in OWN_DOCUMENTS and data["schema"].rpartition("/")[0] != stem:
            raise ProblemError(Problem(name, "$.schema", f"this is no {stem} document."))
        return document

    @property
    def tables(self) -> dict[str, File]:
        """The tables that are there to be read."""
        files = self.manifest.files.items()
        return {name: x for name, x in files if x.columns is not None and name in self.digests}

    def files_of(self, table: str) -> list[str]:
        """A stored table is one Parquet file, or a folder of them."""
        return [name for name in self.tables if name.partition("/")[0] == f"{table}.parquet"]

    def _absent_inputs(self) -> Iterator[Problem]:
        config = self.documents.get("config")
        reshaped = "source.parquet" in self.manifest.files
        for name in self.files_of("source" if reshaped else "predictions") if config else ():
            stored = {column.name for column in self.manifest.files[name].columns or ()}
            if lacking := [x for x in self.documents["config"].columns if x not in stored]:
                yield Problem("config.json", "$.columns", f"{name} lacks {listing(lacking)}.")

    @contextmanager
    def opened(self, name: str) -> Iterator[pa.NativeFile]:
        try:
            if name.endswith(".csv") and self.sizes[name] > SHEET_BYTES:
                raise ProblemError(Problem(name, "", f"this is over {SHEET_BYTES:,} bytes."))
            if name in self._held:
                yield pa.BufferReader(self._held[name])
            else:
                with pa.OSFile(str(self.folder / name)) as file:
                    yield file
        except (pa.ArrowException, OSError, UnicodeError) as error:
            message = f"this is not the table that was declared: {str(error).strip():.200}"
            raise ProblemError(Problem(name, "", message)) from None

    def check_table(self, name: str) -> Iterator[Problem]:
        """Every cell of a CSV file is parsed. A Parquet file states its own types and rows."""
        from pyarrow import parquet

        entry = self.manifest.files[name]
        try:
            with self.opened(name) as file:
                if name.endswith(".csv"):
                    blocks = read_blocks(file, entry.columns or ())
                    schema, rows = next(blocks).schema, sum(map(len, blocks))
                else:
                    stored = parquet.ParquetFile(file)
                    schema, rows = stored.schema_arrow, stored.metadata.num_rows
                columns = describe_columns(schema)
        except ProblemError as error:
            yield from error.problems
            return
        names, declared = [x.name for x in columns], [x.name for x in entry.columns or ()]
        if names != declared or len(set(names)) < len(names):
            message = f"the columns are {listing(names, 20)}, not {listing(declared, 20)}."
            yield Problem(name, "header", message)
            return
        for actual, wanted, field in zip(columns, entry.columns or (), schema, strict=True):
            if actual != wanted and field.type != pa.null():
                yield Problem(name, f"column {actual.name!r}", f"{actual.type}, not {wanted.type}.")
        if rows != entry.rows:
            yield Problem(name, "", f"this has {rows:,} rows, but {MANIFEST} says {entry.rows}.")

    def evaluation(self) -> Evaluation:
        """Its tables are parsed when first asked for."""
        sheets, parts = dict[str, Any](), dict[str, list[str]]()
        for name in self.tables:
            if name.endswith(".csv"):
                sheets[name.removesuffix(".csv")] = partial(self._frame, name)
            else:
                parts.setdefault(name.partition(".parquet")[0], []).append(name)
        documents = {
            stem: self.documents[stem]
            for stem in (name.removesuffix(".json") for name in self.manifest.files)
            if stem in self.documents
        }
        divided = self.files_of("predictions") if documents["config"].in_parts else []
        return Evaluation(
            **{name: documents.pop(name) for name in OWN_DOCUMENTS},
            tables=Lazy(sheets),
            stored=Lazy({stem: partial(self._joined, names) for stem, names in parts.items()}),
            documents=documents,
            plugins=self.manifest.plugins,
            inputs=self.manifest.inputs,
            parts=[Part(name, name, self._pieces) for name in divided],
        )

    def _frame(self, name: str) -> pd.DataFrame:
        with self._unchanged(name) as file:
            return read_frame(file, self.manifest.files[name].columns or ())

    def _pieces(self, name: str, columns: Sequence[str] | None) -> Iterator[pa.Table]:
        with self._unchanged(name) as file:
            yield from parquet_pieces(file, columns)

    def _joined(self, names: list[str]) -> pa.Table:
        from pyarrow import parquet

        tables, values = [], 0
        for name in names:
            with self._unchanged(name) as file:
                stored = parquet.ParquetFile(file)
                # Not from the column chunks: pyarrow aborts the process if one is damaged.
                width = sum(getattr(field.type, "list_size", 1) for field in stored.schema_arrow)
                groups = map(stored.metadata.row_group, range(stored.num_row_groups))
                values += width * sum(group.num_rows for group in groups)
                if values > VALUES:
                    message = f"this has over {VALUES:,} values, too many to open whole."
                    raise ProblemError(Problem(name, "", message))
                tables.append(stored.read().replace_schema_metadata())
                tables[-1].validate(full=True)
        return tables[0] if len(tables) == 1 else concatenated(tables)

    @contextmanager
    def _unchanged(self, name: str) -> Iterator[pa.NativeFile]:
        """Opens a table that is as declared. A large one may have changed since it was hashed."""
        if name.endswith(".parquet"):
            raise_errors(self.check_table(name))
        with self.opened(name) as file:
            if name not in self._held and digest_of(self.folder / name) != self.digests[name]:
                raise ProblemError(changed(name))
            yield file


def _stray(name: str) -> Problem:
    return Problem(name, "", "the manifest does not list this, so it is not checked.", "warning")


def _faulty_entries(manifest: Manifest, present: set[str]) -> Iterator[Problem]:
    for name, entry in manifest.files.items():
        where = f"$.files.{name}"
        if not stays_inside(name):
            yield Problem(MANIFEST, where, "this name could lead outside the bundle.")
        elif name not in present:
            yield Problem(name, "", "this file is missing.")
        elif entry.columns is not None and not name.endswith((".csv", ".parquet")):
            yield Problem(MANIFEST, where, "only a CSV or Parquet file has columns.")
        elif entry.schema is not None and not name.endswith(".json"):
            yield Problem(MANIFEST, where, "only a JSON file has a schema.")
    typed = {
        name.partition("/")[0]
        for name, entry in manifest.files.items()
        if (entry.schema if name.endswith(".json") else entry.columns) is not None
    }
    for name in (*(f"{x}.json" for x in OWN_DOCUMENTS), "metrics.csv", "predictions.parquet"):
        if name not in typed and not manifest.compares:
            yield Problem(MANIFEST, "$.files", f"every bundle has {name}, which is not declared.")
