"""The TIFF layouts that Pillow opens without complaint, and reads as other pixels."""

import zlib
from typing import Any

import numpy as np

_WIDTH, _HEIGHT, _BITS, _COMPRESSION, _PHOTOMETRIC, _FILL_ORDER = 256, 257, 258, 259, 262, 266
_STRIP_STARTS, _STRIP_ROWS, _STRIP_SIZES, _PLANAR = 273, 278, 279, 284
_TILE_WIDTH, _TILE_HEIGHT, _TILE_STARTS, _TILE_SIZES, _SAMPLE_FORMAT = 322, 323, 324, 325, 339
_UNCOMPRESSED, _DEFLATE = 1, (8, 32946)
_UNSIGNED, _SIGNED = 1, 2
_WHITE_IS_ZERO = 0


def bits_of(tags: Any) -> int:
    return int(max(tags.get(_BITS, (1,))))


def _sample_format(tags: Any) -> int:
    return int(tags.get(_SAMPLE_FORMAT, (_UNSIGNED,))[0])


def refuse_layout(tags: Any) -> None:
    """Raises ValueError with the reason."""
    bits, inverted = bits_of(tags), tags.get(_PHOTOMETRIC) == _WHITE_IS_ZERO
    compressed = tags.get(_COMPRESSION, _UNCOMPRESSED) != _UNCOMPRESSED
    plain_bytes = bits == 8 and not inverted and tags.get(_FILL_ORDER, 1) == 1
    if tags.get(_PLANAR) == 2 and not (compressed or plain_bytes):
        raise ValueError(
            f"Pillow misreads uncompressed {bits}-bit samples in separate planes. "
            "Save it with its channels interleaved (planarconfig 'contig')"
        )
    if compressed and tags.prefix == b"MM" and bits > 8 and _sample_format(tags) != _UNSIGNED:
        raise ValueError(
            "Pillow swaps the bytes of compressed big-endian samples that are signed or floats. "
            "Save it little-endian, or uncompressed"
        )
    if inverted and bits > 8:
        raise ValueError(
            f"it stores 0 as white, which Pillow ignores at {bits} bits. Save it with 0 as black"
        )
    if not compressed and 0 in tags.get(_STRIP_STARTS, tags.get(_TILE_STARTS, ())):
        raise ValueError("it leaves some strips or tiles out. Save it with all of them")


def refuse_wrapped_values(image: Any) -> None:
    """Pillow has no signed 8-bit or unsigned 32-bit pixels, and takes them for the other kind."""
    kind = _sample_format(image.tag_v2), bits_of(image.tag_v2)
    if kind == (_SIGNED, 8) and np.asarray(image).max() > 127:
        raise ValueError(
            "it has negative 8-bit values, which Pillow reads as bright. Save it unsigned"
        )
    if kind == (_UNSIGNED, 32) and np.asarray(image).min() < 0:
        raise ValueError(
            f"it has values of {2**31:,} or more, which Pillow reads as negative. "
            "Save it with 8 or 16 bits"
        )


def verify_checksums(tags: Any, data: bytes) -> None:
    """libtiff stops once it has a strip's pixels, before the checksum that follows them."""
    if tags.get(_COMPRESSION) not in _DEFLATE or tags.get(_FILL_ORDER, 1) != 1:
        return
    rows = tags.get(_TILE_HEIGHT) or min(tags.get(_STRIP_ROWS, tags[_HEIGHT]), tags[_HEIGHT])
    # Room for the widest pixel and for padding, yet no way to unpack without end.
    most = min(32 * rows * tags.get(_TILE_WIDTH, tags[_WIDTH]) + (1 << 16), 1 << 30)
    starts = tags.get(_STRIP_STARTS, tags.get(_TILE_STARTS, ()))
    sizes = tags.get(_STRIP_SIZES, tags.get(_TILE_SIZES, ()))
    for start, size in zip(starts, sizes, strict=False):
        stream = zlib.decompressobj()
        stream.decompress(data[start : start + size], most)
        if not stream.eof:
            raise OSError("a compressed strip does not end where it should")
