"""The images of a tar archive, read from front to back and never extracted."""

import bz2
import gzip
import io
import lzma
import posixpath
import tarfile
import zlib
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from heldout.plugin import InputError
from heldout_images.files import Encoded, Listing, is_image, refuse_large
from heldout_images.markers import MARKER, MOST_MARKER_BYTES, STAGED, Marker
from heldout_images.policies import UNMARKED

LOOKAHEAD_BYTES = 64_000_000
_HEAD_BYTES = 10
_TAIL_BYTES = 1 << 20
_DAMAGE = (tarfile.TarError, OSError, EOFError, zlib.error, lzma.LZMAError)


@contextmanager
def list_archive(
    source: Path | IO[bytes], label: str, crop_format: int | None
) -> Iterator[Listing]:
    """The images in their stored order. Markers are read unless `crop_format` is given."""
    with _refusing_damage(label):
        archive = _open(source)
    with archive:
        reader = _Reader(archive, label, crop_format)
        plain = isinstance(archive.fileobj, io.BufferedReader)
        yield reader.indexed() if plain else Listing(reader.streamed(), None)


class _StrictMember(tarfile.TarInfo):
    """tarfile takes a damaged or missing header for the end, and would lose the rest unnoticed."""

    @classmethod
    def fromtarfile(cls, archive: tarfile.TarFile) -> Any:
        try:
            return super().fromtarfile(archive)
        except tarfile.EOFHeaderError:  # type: ignore[attr-defined]
            raise
        except tarfile.HeaderError as error:
            raise tarfile.ReadError(error) from None


def _open(source: Path | IO[bytes]) -> tarfile.TarFile:
    if isinstance(source, Path):
        return tarfile.open(source, "r:*", tarinfo=_StrictMember)
    return tarfile.open(fileobj=_unpacked(source), mode="r|", tarinfo=_StrictMember)


class _Peeked:
    """A stream whose first bytes can be looked at, although it cannot go back."""

    def __init__(self, source: IO[bytes]) -> None:
        self._source, self.head = source, b""
        while len(self.head) < _HEAD_BYTES and (more := source.read(_HEAD_BYTES - len(self.head))):
            self.head += more

    def read(self, size: int) -> bytes:
        given, self.head = self.head[:size], self.head[size:]
        return given + self._source.read(size - len(given)) if len(given) < size else given


def _unpacked(source: IO[bytes]) -> Any:
    """tarfile's own reader of streams checks neither gzip's sum, nor that a stream is whole."""
    stream: Any = _Peeked(source)
    if stream.head.startswith(b"\x1f\x8b\x08"):
        return gzip.GzipFile(fileobj=stream, mode="rb")
    if stream.head.startswith(b"BZh") and stream.head.endswith(b"1AY&SY"):
        return bz2.BZ2File(stream)
    is_lzma = stream.head.startswith((b"\xfd7zXZ", b"\x5d\0\0\x80"))
    return lzma.LZMAFile(stream) if is_lzma else stream


@contextmanager
def _refusing_damage(label: str) -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        reason = str(error).partition(":\n")[0]
        raise InputError(
            f"{label} is not a whole tar archive ({reason}). Give a folder, or pack it again."
        ) from None


class _Reader:
    def __init__(self, archive: tarfile.TarFile, label: str, crop_format: int | None) -> None:
        self._archive, self._label, self._crop_format = archive, label, crop_format
        self._markers: dict[str, Marker] = {}
        self._staged: set[str] = set()
        self._seen: dict[str, tarfile.TarInfo] = {}

    def indexed(self) -> Listing:
        """In a plain file, stepping over the headers finds every marker before an image is read."""
        with _refusing_damage(self._label):
            members = list(self._images())

        def files() -> Iterator[Encoded]:
            with _refusing_damage(self._label):
                for name, member in members:
                    yield Encoded(name, self._read(self._linked(member)), self._format_of(name))

        return Listing(files(), len(members))

    def streamed(self) -> Iterator[Encoded]:
        """A marker may follow its images, so they wait a while. One that comes later is refused."""
        waiting, held, given = deque[tuple[str, bytes]](), 0, dict[str, int]()
        with _refusing_damage(self._label):
            for name, member in self._images():
                if member.islnk():
                    raise self._error(
                        name,
                        "a compressed or piped archive cannot go back for a hard link. "
                        "Give it as a plain .tar file, or pack it with tar --hard-dereference",
                    )
                waiting.append((name, self._read(member)))
                held += member.size
                while held > LOOKAHEAD_BYTES:
                    first, data = waiting.popleft()
                    held, given[first] = held - len(data), self._format_of(first)
                    yield Encoded(first, data, given[first])
        for name, crop_format in given.items():
            if crop_format != self._format_of(name):
                raise self._error(
                    name,
                    f"it was decoded as format {crop_format} before its marker came. Give the "
                    "archive as a plain .tar file, pack the marker first, or give crop_format",
                )
        yield from (Encoded(name, data, self._format_of(name)) for name, data in waiting)

    def _images(self) -> Iterator[tuple[str, tarfile.TarInfo]]:
        for member in self._archive:
            name = posixpath.normpath(member.name)
            if member.size < 0:
                raise self._error(name, "the header is damaged. Pack the archive again")
            if member.isdir():
                continue
            if is_image(name):
                if name in self._seen:
                    raise self._error(name, "the archive holds this name twice. Keep one")
                if not (member.isreg() or member.islnk()):
                    raise self._error(name, "this is a link or device. Pack it with tar -h")
                yield name, member
            elif name.endswith(STAGED):
                self._staged.add(name.removesuffix(STAGED))
            elif posixpath.basename(name) == MARKER and self._crop_format is None:
                self._add_marker(name, member)
            self._seen[name] = member
        self._finish()

    def _finish(self) -> None:
        """tarfile stops at the first blank header. Reading on also checks a compressor's sum."""
        while rest := self._archive.fileobj.read(_TAIL_BYTES):
            if rest.strip(b"\0"):
                raise tarfile.ReadError("data follows its end, as when archives are joined by cat")

    def _add_marker(self, name: str, member: tarfile.TarInfo) -> None:
        try:
            if not member.isreg() or member.size > MOST_MARKER_BYTES:
                raise ValueError("it is not a small, regular file")
            marker = Marker.parse(self._read(member))
            if self._markers.setdefault(posixpath.dirname(name), marker) != marker:
                raise ValueError("the archive holds another of this name")
        except ValueError as error:
            problem = f"the format marker is invalid: {error}. Mend it, or give crop_format"
            raise self._error(name, problem) from None

    def _format_of(self, name: str) -> int:
        """By the nearest marker at or above the member's folder."""
        if not self._markers:
            return self._crop_format or UNMARKED
        folder, _, file_name = name.rpartition("/")
        while folder and folder not in self._markers:
            folder = folder.rpartition("/")[0]
        if folder not in self._markers:
            return UNMARKED
        return self._markers[folder].format_of(file_name, staged=name in self._staged)

    def _linked(self, member: tarfile.TarInfo) -> tarfile.TarInfo:
        if not member.islnk():
            return member
        target = self._seen.get(posixpath.normpath(member.linkname))
        if target is None or not target.isreg():
            raise self._error(member.name, "this links to no file in the archive. Pack it again")
        return target

    def _read(self, member: tarfile.TarInfo) -> bytes:
        refuse_large(f"{self._label}, {member.name}", member.size)
        if member.issparse():
            file = self._archive.extractfile(member)
            assert file is not None
            return file.read()
        # extractfile builds a buffered reader per member, which costs more than reading a crop.
        self._archive.fileobj.seek(member.offset_data)
        data = self._archive.fileobj.read(member.size)
        if len(data) < member.size:
            raise self._error(member.name, "the archive ends inside this file. Pack it again")
        return data

    def _error(self, name: str, problem: str) -> InputError:
        return InputError(f"{self._label}, {name}: {problem}.")
