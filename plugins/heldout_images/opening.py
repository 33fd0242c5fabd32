"""From a file's bytes to a Pillow image. Its size is known before any pixel is unpacked."""

from __future__ import annotations

import io
from collections.abc import Callable
from functools import cache, partial
from typing import TYPE_CHECKING, Any, NamedTuple

from heldout.plugin import import_extra

if TYPE_CHECKING:
    from PIL.Image import Image

SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".gif", ".webp")
_PNG_END = b"\0\0\0\0IEND\xaeB`\x82"  # the one chunk that Pillow does not verify
_FORMATS = ("PNG", "JPEG", "TIFF", "BMP", "GIF", "WEBP")


class Opened(NamedTuple):
    width: int
    height: int
    load: Callable[[], Image]


@cache
def pillow() -> Any:
    return import_extra("PIL.Image", "images")


def open_image(data: bytes) -> Opened:
    try:
        image = pillow().open(io.BytesIO(data), formats=_FORMATS)
    except pillow().UnidentifiedImageError:
        raise OSError(f"it is not a readable {', '.join(_FORMATS)} image") from None
    if image.format == "PNG":
        image.verify()  # loading does not read the pixels' checksums
        if data.rfind(_PNG_END) < 0:
            raise OSError("the file is cut short")
        image = pillow().open(io.BytesIO(data), formats=["PNG"])
    return Opened(image.width, image.height, partial(_only_frame, image))


def _only_frame(image: Image) -> Image:
    # A camera's JPEG may carry previews, which Pillow counts as frames.
    if image.format != "MPO" and getattr(image, "is_animated", False):
        raise ValueError("it holds several frames. Save the one to score as a file of its own")
    image.load()
    return image
