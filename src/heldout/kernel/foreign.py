"""The contract of another tool's bundle format."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import attrs

if TYPE_CHECKING:
    from heldout.evaluation.result import Evaluation


@attrs.frozen(eq=False)
class Format:
    """Another tool's bundle format."""

    name: str
    recognises: Callable[[Mapping[str, Any]], bool]
    """Given the data of a folder's manifest."""
    load: Callable[[Path], Evaluation]
    export: Callable[[Evaluation, Path], None]
