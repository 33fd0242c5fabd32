"""From a file's bytes to a Pillow image. Its size is known before any pixel is unpacked."""

from __future__ import annotations

import io
import struct
import zlib
from collections.abc import Callable
from functools import cache, partial
from typing import TYPE_CHECKING, Any, NamedTuple

from heldout.plugin import import_extra

if TYPE_CHECKING:
    from PIL.Image import Image

SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".gif", ".webp")
_FORMATS = ("PNG", "JPEG", "TIFF", "BMP", "GIF", "WEBP")

_PNG = b"\x89PNG\r\n\x1a\n"
_CHUNK = struct.Struct(">I4s")
_HEADER = struct.Struct(">II5s")
# Bit depth and colour type, then no unusual compression, filter or interlacing.
_PLAIN_MODES = {
    b"\x08\x00\0\0\0": ("L", "L"),
    b"\x10\x00\0\0\0": ("I;16", "I;16B"),
    b"\x08\x02\0\0\0": ("RGB", "RGB"),
    b"\x10\x02\0\0\0": ("RGB", "RGB;16B"),
    b"\x08\x06\0\0\0": ("RGBA", "RGBA"),
}


class Opened(NamedTuple):
    width: int
    height: int
    load: Callable[[], Image]


@cache
def pillow() -> Any:
    return import_extra("PIL.Image", "images")


def open_image(data: bytes) -> Opened:
    if data.startswith(_PNG) and (plain := _open_plain_png(data)):
        return plain
    try:
        image = pillow().open(io.BytesIO(data), formats=_FORMATS)
    except pillow().UnidentifiedImageError:
        raise OSError(f"it is not a readable {', '.join(_FORMATS)} image") from None
    return Opened(image.width, image.height, partial(_only_frame, image))


def _only_frame(image: Image) -> Image:
    # A camera's JPEG may carry previews, which Pillow counts as frames.
    if image.format != "MPO" and getattr(image, "is_animated", False):
        raise ValueError("it holds several frames. Save the one to score as a file of its own")
    image.load()
    return image


def _open_plain_png(data: bytes) -> Opened | None:
    """Hand a PNG that holds nothing but pixels straight to Pillow's codec.

    For a small crop, Image.open costs more than the unpacking does. Checking every chunk here also
    catches damaged pixel data, whose checksum Pillow does not read.
    """
    view, at, plain = memoryview(data), len(_PNG), True
    header, compressed = b"", []
    while True:
        length, kind = _CHUNK.unpack_from(data, at) if at + 12 <= len(data) else (0, b"")
        start, end = at + 8, at + 8 + length
        if end + 4 > len(data):
            raise OSError("the file is cut short")
        if zlib.crc32(view[at + 4 : end]) != int.from_bytes(data[end : end + 4]):
            raise OSError("a checksum does not match")
        if kind == b"IEND":
            break
        if kind == b"IDAT":
            compressed.append(view[start:end])
        elif kind == b"IHDR" and at == len(_PNG) and length == _HEADER.size:
            header = data[start:end]
        else:
            plain = False
        at = end + 4
    if not (plain and header and compressed):
        return None
    width, height, coding = _HEADER.unpack(header)
    if coding not in _PLAIN_MODES or not width or not height:
        return None
    mode, stored = _PLAIN_MODES[coding]
    return Opened(width, height, partial(_unpack, mode, (width, height), compressed, stored))


def _unpack(mode: str, size: tuple[int, int], compressed: list[memoryview], stored: str) -> Image:
    try:
        image: Image = pillow().frombytes(mode, size, b"".join(compressed), "zip", stored)
    except ValueError as error:
        raise OSError(error) from None
    return image
