"""The contract of another tool's bundle format."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import attrs

if TYPE_CHECKING:
    from heldout.evaluation.result import Evaluation
    from heldout.support.problem import Problem


@attrs.frozen(eq=False)
class Format:
    """Another tool's bundle format: a folder with an evaluation_manifest.json."""

    name: str
    recognises: Callable[[Mapping[str, Any]], bool]
    """Given the data of a folder's manifest."""
    validate: Callable[[Path, bool], Iterable[Problem]]
    """(folder, recompute). The folder is known to hold no links or special files."""
    load: Callable[[Path], Evaluation]
    export: Callable[[Evaluation, Path], Iterable[str]]
    """Fills an empty folder, and gives notes on what the format could not keep."""
