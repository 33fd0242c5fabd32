"""Read a spaCR bundle's files, each against its schema or its columns."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import attrs
import numpy as np
import pyarrow as pa
import pyarrow.csv

from heldout.plugin import (
    Array,
    Problem,
    ProblemError,
    limits,
    listing,
    read_json,
    schema_problems,
    unguard,
)
from heldout_spacr import SCHEMAS
from heldout_spacr.layout import EXPORTED, FILES, LEVELS, REPEAT, TEXT, column_types
from heldout_spacr.names import Columns, corrected

TABLE_BYTES = 8_000_000_000
_MANIFEST = FILES["manifest"]


@attrs.define(eq=False)
class Bundle:
    """Documents and tables are keyed as in the manifest. Only sound ones are kept."""

    folder: Path
    manifest: dict[str, Any]
    documents: dict[str, dict[str, Any]] = attrs.field(factory=dict)
    tables: dict[str, pa.Table] = attrs.field(factory=dict)
    problems: list[Problem] = attrs.field(factory=list)

    def file(self, key: str) -> str:
        return str(self.manifest["files"].get(key, FILES[key]))

    @property
    def exported(self) -> bool:
        return EXPORTED in self.manifest

    @property
    def summary(self) -> dict[str, Any]:
        return self.documents.get("summary") or dict(self.manifest["summary"])

    @property
    def bins(self) -> int:
        """spaCR does not record this, but any bin's width gives it."""
        first = self.tables["calibration"].slice(0, 1).to_pylist()
        width = first[0]["bin_upper"] - first[0]["bin_lower"]
        return round(1 / width) if 1 / limits.BINS / 1.01 < width < 1.01 else 10

    def column(self, name: str) -> pa.Array:
        return self.tables["predictions"][name].combine_chunks()

    def matrix(self, prefix: str) -> Array:
        names = [f"{prefix}_{suffix}" for suffix in self.summary["probability_column_names"]]
        return np.array([self.tables["predictions"][name].to_numpy() for name in names]).T

    def identities(self) -> tuple[Columns, int]:
        """The true ones, and how many rows spaCR misread."""
        stored = {level: self.column(level) for level in LEVELS}
        return (stored, 0) if self.exported else corrected(stored)


def read_bundle(folder: Path) -> Bundle:
    """Raises only if the manifest is unusable."""
    manifest = read_json(folder / _MANIFEST, nan=True)
    if isinstance(version := manifest.get("schema_version"), int) and version > 1:
        message = f"spaCR's format {version} is newer than 1: upgrade heldout."
        raise ProblemError(Problem(_MANIFEST, "$.schema_version", message))
    if faults := list(schema_problems(manifest, SCHEMAS["manifest"], _MANIFEST)):
        raise ProblemError(*faults)
    bundle = Bundle(folder, manifest)
    for key in ("summary", "leakage"):
        try:
            data = read_json(folder / bundle.file(key), nan=True)
            if faults := list(schema_problems(data, SCHEMAS[key], bundle.file(key))):
                raise ProblemError(*faults)
            bundle.documents[key] = data
        except ProblemError as error:
            bundle.problems += error.problems
    if not any(schema_problems(bundle.summary, SCHEMAS["summary"], "")):
        bundle.problems += _read_tables(bundle)
    return bundle


def _read_tables(bundle: Bundle) -> Iterator[Problem]:
    classes, suffixes = bundle.summary["classes"], bundle.summary["probability_column_names"]
    if not len(classes) == len(suffixes) == bundle.summary["n_classes"]:
        message = "classes, n_classes and probability_column_names do not agree in number."
        yield Problem(bundle.file("summary"), "$.n_classes", message)
        return
    for key, types in column_types(classes, suffixes).items():
        try:
            table = _read_table(bundle.folder / bundle.file(key), types)
            if key == "predictions":
                _check_ranges(table, len(classes), bundle.file(key))
            bundle.tables[key] = table
        except ProblemError as error:
            yield from error.problems


def _read_table(path: Path, types: Mapping[str, object]) -> pa.Table:
    def refusal(where: str, message: str) -> ProblemError:
        return ProblemError(Problem(path.name, where, message))

    if not path.is_file():
        raise refusal("", "this file is missing.")
    if path.stat().st_size > TABLE_BYTES:
        raise refusal("", f"this is over {TABLE_BYTES:,} bytes.")
    try:
        with pa.OSFile(str(path)) as file:
            table = pyarrow.csv.read_csv(
                file,
                parse_options=pyarrow.csv.ParseOptions(newlines_in_values=True),
                convert_options=pyarrow.csv.ConvertOptions(
                    column_types={REPEAT: TEXT, **types}, null_values=[""]
                ),
            )
        names = table.column_names
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise refusal("", f"this is not the table that spaCR writes: {error!s:.200}") from None
    if lacking := [name for name in types if names.count(name) != 1]:
        raise refusal("header", f"this must have each of the columns {listing(lacking)} once.")
    if not len(table):
        raise refusal("", "this has no rows.")
    for name in types:
        if table[name].null_count:
            row = table[name].is_null().index(True).as_py()
            raise refusal(f"column {name!r}, row {row + 1}", "the value is missing.")
    return table.select([*types, *[REPEAT] * ("fold" in types and names.count(REPEAT) == 1)])


def _check_ranges(table: pa.Table, classes: int, file: str) -> None:
    faults = []
    for name in (name for name in table.column_names if table[name].type not in (TEXT, pa.bool_())):
        values = table[name].to_numpy()
        most = classes - 1 if values.dtype.kind == "i" else 1 + 1e-6
        if len(bad := np.flatnonzero(~((values >= 0) & (values <= most)))):
            message = f"{values[bad[0]]} is not between 0 and {most:.0f}."
            faults.append(Problem(file, f"column {name!r}, row {bad[0] + 1}", message))
    if faults:
        raise ProblemError(*faults)


def as_given(bundle: Bundle, texts: pa.Array) -> pa.Array:
    """Text as it was before an export guarded it for spreadsheets."""
    return unguard(texts) if bundle.exported else texts
