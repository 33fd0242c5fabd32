"""Unpack the bundles in a zip archive, for checking."""

import lzma
import stat
import zipfile
import zlib
from collections import Counter, defaultdict
from pathlib import Path

from heldout.bundle.files import FILES, stays_inside
from heldout.bundle.find import marks_bundle
from heldout.support.problem import Problem, ProblemError

FREE_BYTES, GROWTH = 200_000_000, 100
"""An archive may unpack to the first, plus the second times its own size."""
# zipfile passes on each decompressor's own errors, and raises RuntimeError for a password.
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    lzma.LZMAError,
    EOFError,
    OSError,
    RuntimeError,
    ValueError,
)


def unpack_bundles(path: Path, into: Path) -> list[Problem]:
    """Members outside any bundle stay packed. A member that is a link or leads out is a problem."""
    try:
        with zipfile.ZipFile(path) as archive:
            members = _of_bundles([x for x in archive.infolist() if not x.is_dir()])
            most = FREE_BYTES + GROWTH * path.stat().st_size
            if len(members) > FILES or sum(member.file_size for member in members) > most:
                limit = f"{most:,} bytes or {FILES:,} files"
                message = f"this unpacks to over {limit}. If you trust it, unpack it first."
                raise ProblemError(Problem(path.name, "", message))
            times = Counter(member.filename for member in members)
            faults = ((x.filename, _unpack(archive, x, into, times[x.filename])) for x in members)
            return [Problem(name, "", fault) for name, fault in faults if fault]
    except _DAMAGE as error:
        raise ProblemError(Problem(path.name, "", f"this zip file is damaged: {error}.")) from None


def _of_bundles(members: list[zipfile.ZipInfo]) -> list[zipfile.ZipInfo]:
    folders = defaultdict[str, set[str]](set)
    for member in members:
        name = member.filename.rpartition("/")[2]
        folders[member.filename.removesuffix(name)].add(name)
    bundles = tuple(folder for folder, names in folders.items() if marks_bundle(names))
    return [member for member in members if member.filename.startswith(bundles)]


def _unpack(archive: zipfile.ZipFile, member: zipfile.ZipInfo, into: Path, times: int) -> str:
    if not stays_inside(member.filename.removeprefix("./")):
        return "this name could lead outside the archive."
    if stat.S_ISLNK(member.external_attr >> 16):
        return "this is a link, and is never followed."
    if times > 1:
        return "the archive holds this more than once."
    try:
        archive.extract(member, into)
    except _DAMAGE as error:
        return f"this cannot be unpacked: {error}."
    return ""
