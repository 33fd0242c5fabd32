"""The contract of another tool's bundle format."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import attrs

from heldout.support.problem import Problem


@attrs.frozen(eq=False)
class Format:
    """Another tool's bundle format: a folder with an evaluation_manifest.json.

    Parameters:
        name: The value of `export --format`.
        recognises: (the data of a folder's manifest) -> whether it is in this format.
        validate: (folder, recompute) -> problems. The folder holds no links or special files.
        load: (folder) -> an Evaluation.
        export: (evaluation, empty folder) -> notes on what the format could not keep.

    >>> registry().get("format", "spacr").recognises({"title": "something else"})
    False
    """

    name: str
    recognises: Callable[[Mapping[str, Any]], bool]
    validate: Callable[[Path, bool], Iterable[Problem]]
    load: Callable[[Path], Any]
    export: Callable[[Any, Path], Iterable[str]]
