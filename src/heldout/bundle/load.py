"""Open a bundle."""

import hashlib
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa
from pyarrow import parquet

from heldout.bundle.manifest import MANIFEST, Manifest
from heldout.bundle.sheets import from_csv
from heldout.evaluation.result import Evaluation, Lazy
from heldout.kernel.documents import from_json
from heldout.kernel.errors import BundleError, InputError


def load(path: str | Path) -> Evaluation:
    """Open a bundle, checking its checksums and schemas."""
    folder = Path(path)
    if not (folder / MANIFEST).is_file():
        raise InputError(f"{folder} holds no {MANIFEST}. Name a bundle's folder.")
    manifest: Manifest = from_json((folder / MANIFEST).read_bytes(), MANIFEST)
    documents: dict[str, Any] = {}
    tables, stored = {}, {}
    for name, file in manifest.files.items():
        data, (stem, _, kind) = (folder / name).read_bytes(), name.rpartition(".")
        if hashlib.sha256(data).hexdigest() != file.sha256:
            raise BundleError(f"{folder / name} has changed since it was written.")
        if kind == "json":
            documents[stem] = from_json(data, name)
        elif kind == "csv":
            tables[stem] = partial(from_csv, data, file.columns or ())
        elif kind == "parquet":
            stored[stem] = parquet.ParquetFile(pa.BufferReader(data)).read
    own = {name: documents.pop(name) for name in ("config", "summary", "leakage", "review")}
    return Evaluation(
        **own,
        tables=Lazy(tables),
        stored=Lazy(stored),
        documents=documents,
        plugins=manifest.plugins,
        inputs=manifest.inputs,
    )
