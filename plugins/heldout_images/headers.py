"""Read a tar member's header: strictly, and by a short path where it is an ordinary one."""

import io
import re
import tarfile
import zlib
from typing import Any

# Name, size and checksum of a POSIX or GNU header of type 0 whose name has no prefix.
_ORDINARY_HEADER = re.compile(
    rb"(.{100}).{24}([0-7]{11})[\0 ].{12}([0-7]{6})\0 0.{100}ustar.{83}\0.{166}", re.DOTALL
)


class StrictMember(tarfile.TarInfo):
    """tarfile takes a damaged or missing header for the end, and would lose the rest unnoticed."""

    @classmethod
    def fromtarfile(cls, archive: tarfile.TarFile) -> Any:
        if member := cls._ordinary(archive):
            return member
        try:
            return super().fromtarfile(archive)
        except tarfile.EOFHeaderError:  # type: ignore[attr-defined]
            raise
        except tarfile.HeaderError as error:
            raise tarfile.ReadError(error) from None

    @classmethod
    def _ordinary(cls, archive: tarfile.TarFile) -> tarfile.TarInfo | None:
        """Read only the name and size of a regular file: all 16 fields cost more than a crop."""
        file = archive.fileobj
        if not isinstance(file, io.BufferedReader) or archive.pax_headers:
            return None
        header = file.read(tarfile.BLOCKSIZE)
        fields = _ORDINARY_HEADER.match(header)
        # Adler-32's low half is 1 plus the sum of the bytes, while that stays under 65,521.
        if not (
            fields
            and header.isascii()
            and (zlib.adler32(header) & 0xFFFF) - 1
            == int(fields[3], 8) + sum(header[148:156]) - 256
        ):
            file.seek(-len(header), io.SEEK_CUR)
            return None
        member = cls(fields[1].partition(b"\0")[0].decode())
        member.size, member.offset_data = int(fields[2], 8), file.tell()
        archive.offset = member.offset_data + member.size + -member.size % tarfile.BLOCKSIZE
        return member
