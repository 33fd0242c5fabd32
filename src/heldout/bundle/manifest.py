"""The record of what a bundle holds: evaluation_manifest.json."""

from typing import Literal

import attrs

from heldout.evaluation.documents import Input
from heldout.kernel.registry import Plugin

MANIFEST = "evaluation_manifest.json"


@attrs.frozen
class Column:
    name: str
    type: Literal["text", "number", "integer", "boolean", "time", "matrix"]


@attrs.frozen(kw_only=True)
class File:
    sha256: str
    schema: str | None = None
    columns: tuple[Column, ...] | None = None
    rows: int | None = None


@attrs.frozen(kw_only=True)
class Manifest:
    format_version: int = 1
    heldout_version: str
    plugins: tuple[Plugin, ...]
    inputs: tuple[Input, ...]
    files: dict[str, File]
