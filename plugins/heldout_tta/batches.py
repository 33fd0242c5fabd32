"""Cut arrays or decoded images into batches of bounded size."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, Literal, NamedTuple

import numpy as np

from heldout.plugin import Array, InputError

BATCH_BYTES = 64_000_000
_MOST_COLOURS = 4

Channels = Literal["first", "last"]


class Batch(NamedTuple):
    names: list[str]
    pixels: Array


def is_tensor(value: Any) -> bool:
    return hasattr(value, "detach")


def as_array(value: Any) -> Array:
    if is_tensor(value):
        value = value.detach().cpu()
        value = value.float() if str(value.dtype) == "torch.bfloat16" else value  # NumPy lacks it
    return np.asarray(value)


def find_channels(images: Any, declared: Channels | None) -> Channels:
    """Where each image has its channels. Turning the wrong axes would pass unnoticed."""
    if declared not in (None, "first", "last"):
        raise InputError(f"channels is 'first' or 'last', not {declared!r}.")
    if hasattr(images, "shape") and len(images.shape) not in (3, 4):
        raise InputError(
            f"The images have the shape {tuple(images.shape)}. Give images × height × width, "
            "with or without an axis of channels."
        )
    if declared or not len(images):
        return declared or "last"
    first = images[0]
    usual: Channels = "first" if is_tensor(first) else "last"
    shape = np.shape(first)
    if len(shape) == 3 and shape[0 if usual == "first" else 2] > _MOST_COLOURS:
        raise InputError(
            f"An image has the shape {tuple(shape)}. Say which axis holds its channels, with "
            "channels='first' or channels='last'."
        )
    return usual


def transformed(
    images: Iterable[tuple[str, Any]], transform: Callable[[Array], Any], channels: Channels
) -> Iterator[tuple[str, Array]]:
    """Refuses a transform that moves the channels, since the views would then mix them up."""
    own, other = (0, 2) if channels == "first" else (2, 0)
    for name, image in images:
        before = as_array(image).copy()  # a transform may work in place
        after, count = as_array(transform(before)), before.shape[own] if before.ndim == 3 else 1
        if after.ndim == 3 and after.shape[own] > max(count, _MOST_COLOURS) >= after.shape[other]:
            raise InputError(
                f"transform turned image {name} from the shape {before.shape} into {after.shape}. "
                f"Keep the channels {channels}: a PyTorch model gets them first in any case."
            )
        yield name, after


def batches(images: Iterable[tuple[str, Any]], size: int) -> Iterator[Batch]:
    """Neighbours of one shape, up to `size` of them and BATCH_BYTES in all."""
    names, held = list[str](), list[Array]()
    for name, image in images:
        pixels = as_array(image)
        if pixels.ndim not in (2, 3) or pixels.dtype.kind not in "fiub":
            raise InputError(
                f"Image {name} is {pixels.dtype} of shape {pixels.shape}. Give numbers, as "
                "height × width with or without channels, or give the path of a folder or tar."
            )
        if held and (
            len(held) == size
            or (len(held) + 1) * pixels.nbytes > BATCH_BYTES
            or (pixels.shape, pixels.dtype) != (held[0].shape, held[0].dtype)
        ):
            yield Batch(names, np.stack(held))
            names, held = [], []
        names.append(name)
        held.append(pixels)
    if held:
        yield Batch(names, np.stack(held))
