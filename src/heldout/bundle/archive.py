"""Unpack the bundles in a zip or tar archive."""

import lzma
import shutil
import stat
import tarfile
import zipfile
import zlib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from heldout.bundle.files import FILES, stays_inside
from heldout.bundle.find import marks_bundle
from heldout.support.problem import Problem, ProblemError

FREE_BYTES, GROWTH = 200_000_000, 100
"""An archive may unpack to the first, plus the second times its own size."""
READABLE = (".zip", ".tar", ".tgz", ".tar.gz", ".tar.bz2", ".tar.xz")
UNREADABLE = (".7z", ".rar", ".tar.zst")
_DEPTH = 3
# The libraries pass on each decompressor's own errors, and raise RuntimeError for a password.
_DAMAGE = (
    *(zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError),
    *(EOFError, OSError, RuntimeError, ValueError),
)


class _Member(NamedTuple):
    name: str
    size: int
    plain: bool
    """Neither a link nor a special file."""
    open: Callable[[], Any]


def is_archive(path: Path) -> bool:
    return path.name.lower().endswith(READABLE) and path.is_file()


def unread(name: str) -> Problem:
    message = "this kind of archive is not opened, so any bundle in it is unchecked. Unpack it."
    return Problem(name, "", message, "warning")


def unpack_bundles(path: Path, into: Path) -> list[Problem]:
    """An archive inside becomes a folder of its name. Members outside any bundle stay packed."""
    return list(_unpack(path, into, [FREE_BYTES + GROWTH * path.stat().st_size, FILES], 1))


def _unpack(path: Path, into: Path, left: list[int], depth: int) -> Iterator[Problem]:
    """`left` holds the bytes and the files that may still be written."""
    try:
        with _members(path, left[0]) as every:
            members = _wanted(every)
            left[:] = left[0] - sum(x.size for x in members), left[1] - len(members)
            if min(left) < 0:
                raise _too_large(path)
            times = Counter(member.name for member in members)
            faults = [(x.name, _extract(x, into, times[x.name])) for x in members]
    except _DAMAGE as error:
        raise ProblemError(Problem(path.name, "", f"this archive is damaged: {error}.")) from None
    for name, fault in faults:
        if fault:
            yield Problem(name, "", fault)
        elif name.lower().endswith(UNREADABLE):
            yield unread(name)
        elif name.lower().endswith(READABLE):
            yield from _inner(into / name, name, left, depth)


def _inner(file: Path, name: str, left: list[int], depth: int) -> Iterator[Problem]:
    if depth == _DEPTH:
        yield Problem(
            name, "", f"this lies inside {_DEPTH} archives, and is not opened. Unpack it."
        )
        return
    packed = file.rename(file.with_name(f".packed-{file.name}"))
    try:
        problems = list(_unpack(packed, file, left, depth + 1))
    except ProblemError as error:
        yield from (Problem(name, "", problem.message) for problem in error.problems)
    else:
        yield from (Problem(f"{name}/{x.file}", x.path, x.message, x.kind) for x in problems)
    packed.unlink()


def _too_large(path: Path) -> ProblemError:
    limit = f"{FREE_BYTES:,} bytes and {GROWTH} times its size, or {FILES:,} files"
    return ProblemError(
        Problem(path.name, "", f"this unpacks to over {limit}. If you trust it, unpack it first.")
    )


@contextmanager
def _members(path: Path, most: int) -> Iterator[list[_Member]]:
    def tidy(name: str) -> str:  # PowerShell writes backslashes
        return name.replace("\\", "/").removeprefix("./")

    if path.name.lower().endswith(".zip"):
        with zipfile.ZipFile(path) as archive:
            yield [
                _Member(
                    tidy(x.filename),
                    x.file_size,
                    not stat.S_ISLNK(x.external_attr >> 16),
                    partial(archive.open, x),
                )
                for x in archive.infolist()
                if not tidy(x.filename).endswith("/")
            ]
        return
    with tarfile.open(path) as tar:
        members: list[_Member] = []
        for x in tar:  # to list a tar is to decompress it
            if x.offset_data + x.size > most or len(members) > FILES:
                raise _too_large(path)
            if not x.isdir():
                members.append(
                    _Member(tidy(x.name), x.size, x.isreg(), partial(tar.extractfile, x))
                )
        yield members


def _wanted(members: list[_Member]) -> list[_Member]:
    folders = defaultdict[str, set[str]](set)
    members = [x for x in members if not x.name.rpartition("/")[2].startswith("._")]  # from macOS
    for member in members:
        name = member.name.rpartition("/")[2]
        folders[member.name.removesuffix(name)].add(name)
    bundles = tuple(folder for folder, names in folders.items() if marks_bundle(names))
    archives = (*READABLE, *UNREADABLE)
    return [x for x in members if x.name.startswith(bundles) or x.name.lower().endswith(archives)]


def _extract(member: _Member, into: Path, times: int) -> str:
    if not stays_inside(member.name):
        return "this name could lead outside the archive."
    if not member.plain:
        return "this is a link, and is never followed."
    if times > 1:
        return "the archive holds this more than once."
    try:
        (into / member.name).parent.mkdir(parents=True, exist_ok=True)
        with member.open() as packed, (into / member.name).open("xb") as file:
            shutil.copyfileobj(packed, file)
    except _DAMAGE as error:
        return f"this cannot be unpacked: {error}."
    return ""
