"""From a file's bytes to a Pillow image. Its size is known before any pixel is unpacked."""

from __future__ import annotations

import io
from collections.abc import Callable
from functools import cache, partial
from typing import TYPE_CHECKING, Any, NamedTuple

from heldout.plugin import import_extra
from heldout_images import tiff
from heldout_images.strictness import refusing_cut_files

if TYPE_CHECKING:
    from PIL.Image import Image

SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".gif", ".webp")
_PNG_END = b"\0\0\0\0IEND\xaeB`\x82"  # the one chunk that Pillow does not verify
_FORMATS = ("PNG", "JPEG", "TIFF", "BMP", "GIF", "WEBP")


class Opened(NamedTuple):
    width: int
    height: int
    load: Callable[[], Image]
    deep: bool
    """Whether it has over 8 bits. A loaded colour image no longer shows that."""


@cache
def pillow() -> Any:
    return import_extra("PIL.Image", "images")


def open_image(data: bytes) -> Opened:
    with refusing_cut_files():
        try:
            image = pillow().open(io.BytesIO(data), formats=_FORMATS)
        except pillow().UnidentifiedImageError:
            raise OSError(f"it is not a readable {', '.join(_FORMATS)} image") from None
        if image.format == "PNG":
            image.verify()  # loading does not read the pixels' checksums
            if data.rfind(_PNG_END) < 0:
                raise OSError("the file is cut short")
            image = pillow().open(io.BytesIO(data), formats=["PNG"])
    return Opened(image.width, image.height, partial(_only_frame, image, data), _is_deep(image))


def adopt_image(image: Image) -> Opened:
    """A caller's own image, at the frame that they chose."""
    return Opened(image.width, image.height, lambda: _loaded(image).copy(), _is_deep(image))


def _is_deep(image: Any) -> bool:
    if image.format == "TIFF":
        return image.mode != "F" and tiff.bits_of(image.tag_v2) > 8
    deep_colour = image.format == "PNG" and any(";16" in tile[3] for tile in image.tile)
    return bool(deep_colour or image.mode.startswith("I"))


def _only_frame(image: Any, data: bytes) -> Image:
    # A camera's JPEG may carry previews, which Pillow counts as frames.
    if image.format != "MPO" and getattr(image, "is_animated", False):
        raise ValueError("it holds several frames. Save the one to score as a file of its own")
    if image.format == "TIFF":
        tiff.verify_checksums(image.tag_v2, data)
    return _loaded(image)


def _loaded(image: Any) -> Image:
    if image.format == "TIFF":
        tiff.refuse_layout(image.tag_v2)
    with refusing_cut_files():
        image.load()
    if image.format == "TIFF":
        tiff.refuse_wrapped_values(image)
    loaded: Image = image
    return loaded
