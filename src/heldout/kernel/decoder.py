"""The contract of an image decoding policy."""

from collections.abc import Callable, Iterable
from typing import Any

import attrs

from heldout.support.arrays import Array


@attrs.frozen(eq=False)
class Decoder:
    """A named policy for turning an image into the pixels that a model sees.

    Models record the name, so a policy whose pixels change needs a new one.

    >>> Decoder("rgb_v1", lambda image, crop_format: np.array(image.convert("RGB"))).name
    'rgb_v1'
    """

    name: str
    decode: Callable[[Any, int], Array]
    """(loaded Pillow image, crop format) -> height × width × 3 uint8. It may run on several
    threads at once. A ValueError refuses the image, with its message as the reason."""
    uses_crop_format: bool = True
    """False if the format makes no difference, so that format markers need not be readable."""
    read: Callable[[Any, str], Iterable[tuple[str, Array]]] | None = None
    """(a folder, an archive or a list of files; any policy's name) -> each image's name and pixels.
    Training reads through the first decoder that has this, which is also its default policy."""
