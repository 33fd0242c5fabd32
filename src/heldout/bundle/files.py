"""Read a folder's files without leaving it, and without holding a large one in memory."""

import os
import re
from pathlib import Path
from typing import Any

from heldout.support.json_text import parse_json
from heldout.support.problem import Problem, ProblemError

DOCUMENT_BYTES = 256_000_000
FILES = 200_000
DEPTH = 8
_UNFIT = re.compile(r"[\x00-\x1f\\:]|(^|/)\.{0,2}(/|$)")


def stays_inside(name: str) -> bool:
    """Whether a name is a plain relative path on every system."""
    return not _UNFIT.search(name)


def list_files(folder: Path) -> tuple[dict[str, int], list[Problem]]:
    """The size of each ordinary file by its relative name, and a problem for anything else."""
    sizes, problems, pending, seen = dict[str, int](), list[Problem](), [""], 0
    while pending:
        prefix = pending.pop()
        try:
            with os.scandir(folder / prefix) as entries:
                for entry in entries:
                    name, seen = prefix + entry.name, seen + 1
                    if seen > FILES:
                        raise ProblemError(Problem(".", "", f"this holds over {FILES:,} files."))
                    if entry.is_file(follow_symlinks=False):
                        sizes[name] = entry.stat().st_size
                    elif not entry.is_dir(follow_symlinks=False):
                        message = "this is a link or special file, and is never followed."
                        problems.append(Problem(name, "", message))
                    elif name.count("/") < DEPTH:
                        pending.append(f"{name}/")
                    else:
                        problems.append(Problem(name, "", f"this is over {DEPTH} folders deep."))
        except OSError as error:
            problems.append(unreadable(prefix or ".", error))
    return sizes, problems


def read_bytes(path: Path, name: str) -> bytes:
    """The whole of a document. `name` is what a problem calls it."""
    try:
        if not path.is_file():
            raise ProblemError(Problem(name, "", "this file is missing."))
        if path.stat().st_size > DOCUMENT_BYTES:
            raise ProblemError(Problem(name, "", f"this is over {DOCUMENT_BYTES:,} bytes."))
        return path.read_bytes()
    except OSError as error:
        raise ProblemError(unreadable(name, error)) from None


def read_json(path: Path, *, nan: bool = False) -> dict[str, Any]:
    """The JSON object at `path`, within the limits on size and nesting. With `nan`, NaN is None.

    >>> from pathlib import Path
    >>> _ = Path("own.json").write_text('{"auc": NaN}')
    >>> read_json(Path("own.json"), nan=True)
    {'auc': None}
    """
    return parse_json(read_bytes(path, path.name), path.name, nan=nan)


def unreadable(name: str, error: OSError) -> Problem:
    return Problem(name, "", f"this cannot be read: {error.strerror or error}.")
