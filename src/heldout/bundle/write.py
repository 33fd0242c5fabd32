"""Write an evaluation as a bundle."""

import hashlib
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pyarrow as pa
from pyarrow import parquet

from heldout.bundle.folder import new_folder
from heldout.bundle.manifest import MANIFEST, File, Manifest
from heldout.bundle.sheets import describe_columns, to_csv
from heldout.evaluation.result import Evaluation
from heldout.kernel.documents import schema_of, to_json


def write_bundle(evaluation: Evaluation, folder: Path, pages: Mapping[str, bytes]) -> None:
    """`pages` are further files by name, such as the report."""
    files: dict[str, File] = {}
    with new_folder(folder) as scratch:

        def put(name: str, data: Any, **about: Any) -> None:
            (scratch / name).write_bytes(data)
            files[name] = File(sha256=hashlib.sha256(data).hexdigest(), **about)

        own = {
            name: getattr(evaluation, name) for name in ("config", "summary", "leakage", "review")
        }
        for name, document in {**evaluation.documents, **own}.items():
            put(f"{name}.json", to_json(document).encode(), schema=schema_of(document).key)
        for name, frame in evaluation.tables.items():
            data, columns = to_csv(frame)
            put(f"{name}.csv", data, columns=columns, rows=len(frame))
        for name, table in evaluation.stored.items():
            columns = describe_columns(table.schema)
            put(f"{name}.parquet", _parquet(table), columns=columns, rows=table.num_rows)
        for name, page in pages.items():
            put(name, page)
        manifest = Manifest(
            heldout_version=version("heldout"),
            plugins=evaluation.plugins,
            inputs=evaluation.inputs,
            files=files,
        )
        (scratch / MANIFEST).write_bytes(to_json(manifest).encode())


def _parquet(table: pa.Table) -> pa.Buffer:
    sink = pa.BufferOutputStream()
    coded = [field.name for field in table.schema if pa.types.is_dictionary(field.type)]
    parquet.write_table(table, sink, use_dictionary=coded, write_statistics=False)
    return sink.getvalue()
