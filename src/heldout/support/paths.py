"""Paths as users give them."""

import os
import re
from pathlib import Path


def user_path(path: str | os.PathLike[str]) -> Path:
    """A `path` whose leading ~ is the home folder, as it would be in a shell.

    >>> user_path("~/runs").is_absolute()
    True
    """
    return Path(os.path.expanduser(path))  # noqa: PTH111 - Path.expanduser raises on ~draft.csv


def without_paths(text: str) -> str:
    """For a message that is stored: each absolute path keeps only its last part."""
    return re.sub(r"(?<![\w.:/])(?:[A-Za-z]:)?(?:[/\\][^\s/\\'\"]+)+[/\\]", "", text)
