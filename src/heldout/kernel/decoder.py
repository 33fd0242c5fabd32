"""The contract of an image decoding policy."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import attrs

from heldout.kernel.target import Array

if TYPE_CHECKING:
    pass


@attrs.frozen(eq=False)
class Decoder:
    """A named policy for turning an image into the pixels that a model sees."""

    name: str
    decode: Callable[[Any, int], Array]
    """(opened Pillow image, crop format) -> height × width × 3 uint8."""
