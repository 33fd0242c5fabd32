"""Image files as they are stored, and those of a folder."""

import os
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple, NoReturn

from heldout.plugin import InputError
from heldout_images.markers import file_format, folder_marker
from heldout_images.opening import SUFFIXES

MOST_BYTES = 500_000_000
_HIDDEN = re.compile(r"(?<![^/])\.(?!\./)")


class Encoded(NamedTuple):
    name: str
    data: bytes
    crop_format: int


class Listing(NamedTuple):
    files: Iterator[Encoded]
    total: int | None
    """None where only reading to the end can tell."""


def is_image(name: str) -> bool:
    """Hidden files and folders hold thumbnails, checkpoints and resource forks, not crops."""
    return name.lower().endswith(SUFFIXES) and not _HIDDEN.search(name)


def refuse_large(place: str, size: int) -> None:
    if size > MOST_BYTES:
        raise InputError(
            f"{place} is too large: the limit is {MOST_BYTES:,} bytes. Cut it into crops."
        )


def read_file(path: Path) -> bytes:
    try:
        refuse_large(str(path), path.stat().st_size)
        if not path.is_file():
            raise InputError(f"{path} is not a file. Name an image file.")
        return path.read_bytes()
    except OSError as error:
        unreadable(error)


def unreadable(error: OSError) -> NoReturn:
    raise InputError(
        f"{error.filename} cannot be read: {error.strerror}. Check the path."
    ) from None


def list_folder(root: Path, crop_format: int | None) -> Listing:
    """The images at any depth, in order of their names, which are relative to the root."""
    return list_files(root, sorted(filter(is_image, _walk(root))), crop_format)


def list_files(root: Path, names: list[str], crop_format: int | None) -> Listing:
    marker = cache(folder_marker)

    def read(name: str) -> Encoded:
        path = root / name
        return Encoded(name, read_file(path), crop_format or file_format(path, marker(path.parent)))

    return Listing(map(read, names), len(names))


def _walk(root: Path) -> Iterator[str]:
    for folder, below, files in os.walk(root, onerror=unreadable, followlinks=True):
        here = Path(folder)
        # Data sets are often assembled from links, but one that leads upwards would never end.
        above = {path.resolve() for path in (here, *here.parents)}
        below[:] = [n for n in below if n[0] != "." and (here / n).resolve() not in above]
        prefix = "" if here == root else f"{here.relative_to(root).as_posix()}/"
        yield from (prefix + name for name in files)
