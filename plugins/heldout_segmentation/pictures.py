"""A small picture of a structure, as text, so that a bundle's report needs no mask file."""

import base64
import zlib

import numpy as np

from heldout.plugin import Array

_SIDE = 64


def picture_of(true: Array, predicted: Array, spacing: Array) -> str:
    """Of a volume, the slice that shows the most of both the errors and the overlap."""
    if true.ndim == 3:
        # By errors alone, it would be the structure's end, where any model looks wholly wrong.
        wrong, both = true ^ predicted, true & predicted
        others = ((1, 2), (0, 2), (0, 1))
        shown = [(wrong.sum(x) + 1) * (both.sum(x) + 1) for x in others]
        axis = int(np.argmax([slices.max() for slices in shown]))
        at = int(shown[axis].argmax())
        true, predicted = true.take(at, axis), predicted.take(at, axis)
        spacing = np.delete(spacing, axis)
    codes = true.astype(np.uint8) + 2 * predicted.astype(np.uint8)
    step = -(-max(codes.shape) // _SIDE)
    for axis in (0, 1):  # pooled, as sampling could lose a thin structure
        codes = np.bitwise_or.reduceat(codes, np.arange(0, codes.shape[axis], step), axis)
    packed = base64.b64encode(zlib.compress(codes.tobytes())).decode()
    return f"{codes.shape[1]} {spacing[0] / spacing[1]:.3g} {packed}"


def pixels_of(picture: str) -> tuple[Array, float]:
    """1 for the truth alone, 2 for the prediction alone and 3 for both; and a pixel's aspect."""
    width, aspect, packed = picture.split()
    codes = zlib.decompressobj().decompress(base64.b64decode(packed), _SIDE**2)
    return np.frombuffer(codes, np.uint8).reshape(-1, int(width)), float(aspect)
