"""The two built-in decoding policies. Trained models depend on these pixels: never change them."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from heldout.plugin import Array, Decoder

if TYPE_CHECKING:
    from PIL.Image import Image

DECLARED = "declared_uint8_v1"
STORED = "stored_pil_v1"

CROP_FORMATS = (1, 2, 3)
UNMARKED = 1
_REVERSED = 2


def upright(image: Image) -> Image:
    """Apply the EXIF orientation. Pillow has already applied a TIFF's on loading."""
    if not image.info:
        return image
    from PIL import ImageOps

    return ImageOps.exif_transpose(image)


def _declared(image: Image, crop_format: int) -> Array:
    image = upright(image)
    if image.mode.startswith("I"):
        grey = (np.asarray(image).clip(0, 65535) >> 8).astype(np.uint8)
    elif image.mode == "F":
        grey = _floats(image).clip(0, 255).astype(np.uint8)
    else:
        pixels = _rgb(image)
        return pixels[:, :, ::-1].copy() if crop_format == _REVERSED else pixels
    return np.stack([grey] * 3, axis=2)


def _stored(image: Image, crop_format: int) -> Array:
    if image.mode == "F":
        _floats(image)
    return _rgb(image)


def _rgb(image: Image) -> Array:
    if image.mode == "P" and "transparency" in image.info:
        image = image.convert("RGBA")  # the same colours, without Pillow's warning about the alpha
    return np.array(image if image.mode == "RGB" else image.convert("RGB"))


def _floats(image: Image) -> Array:
    values = np.asarray(image)
    if np.isnan(values).any():
        raise ValueError("it holds NaN, which has no pixel value. Replace those values")
    if values.max() < 2 and values.any():
        raise ValueError(
            f"its float values run from {values.min():.3g} to {values.max():.3g}, and floats are "
            "cut to whole numbers, not rescaled, so it would decode black. "
            "Scale it to 0–255, or save it with 8 or 16 bits"
        )
    return values


DECODERS = [Decoder(DECLARED, _declared), Decoder(STORED, _stored, uses_crop_format=False)]
