"""Decode one image, or all of a folder or tar archive, under a named policy."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import IO, Any, NamedTuple

import attrs
import numpy as np

from heldout import PluginError
from heldout.plugin import Array, Decoder, InputError, in_threads, registry, user_path
from heldout_images.archive import list_archive
from heldout_images.files import (
    MOST_BYTES,
    Encoded,
    Listing,
    list_files,
    list_folder,
    read_file,
    refuse_large,
    unreadable,
)
from heldout_images.markers import DecodingNotice, file_format, folder_marker
from heldout_images.opening import SUFFIXES, Opened, adopt_image, open_image, pillow
from heldout_images.policies import CROP_FORMATS, DECLARED, UNMARKED, upright

MOST_PIXELS = 50_000_000
_WINDOW_PIXELS = 16_000_000
_WINDOW_IMAGES = 512
_SMALL_PIXELS = 2000
_TWELVE_BIT_TOP = 4095 >> 8
_GROUP = 32  # images handed to a thread at once


class Crop(NamedTuple):
    """One decoded image: its `name` in the folder or archive, and its `pixels`.

    >>> name, pixels = Crop("cell.png", np.zeros((2, 4, 3), np.uint8))
    """

    name: str
    pixels: Array


class _Pending(NamedTuple):
    name: str
    opened: Opened
    crop_format: int


@attrs.frozen
class _Decoding:
    """The steps that every source shares, each refusing an image by name."""

    decoder: Decoder
    crop_format: int | None
    """None where markers decide."""
    legacy_orient: bool
    max_pixels: int
    prefix: str = ""

    @classmethod
    def of(cls, policy: str, crop_format: int | None, *settings: Any) -> _Decoding:
        pillow()
        if not isinstance(policy, str):
            raise InputError("policy is a name. Read a checkpoint's with checkpoint_policy.")
        if crop_format is not None and crop_format not in CROP_FORMATS:
            raise InputError(f"{crop_format!r} is not a crop format. Give 1, 2 or 3.")
        decoder: Decoder = registry().get("decoder", policy)
        return cls(decoder, crop_format if decoder.uses_crop_format else UNMARKED, *settings)

    def open(self, file: Encoded) -> _Pending:
        try:
            opened = open_image(file.data)
        except (pillow().DecompressionBombError, pillow().DecompressionBombWarning) as error:
            raise InputError(f"{self.prefix}{file.name} is too large: {error}") from None
        except Exception as error:  # Pillow's parsers raise many kinds on damaged input
            raise self._corrupt(file.name, error) from None
        if opened.width * opened.height > self.max_pixels:
            raise InputError(
                f"{self.prefix}{file.name} is too large: {opened.width:,} × {opened.height:,} "
                f"pixels, and the limit is {self.max_pixels:,}. Crop it, or raise max_pixels."
            )
        return _Pending(file.name, opened, file.crop_format)

    def finish(self, pending: _Pending) -> Crop:
        name, opened, crop_format = pending
        try:
            image = opened.load()
            pixels = self.decoder.decode(
                upright(image) if self.legacy_orient else image, crop_format
            )
        except ValueError as error:
            raise InputError(f"{self.prefix}{name} is refused: {str(error).rstrip('.')}.") from None
        except Exception as error:
            raise self._corrupt(name, error) from error
        if getattr(pixels, "dtype", None) != np.uint8 or pixels.shape[2:] != (3,):
            raise PluginError(
                f"The decoder {self.decoder.name!r} must give height × width × 3 uint8, and did "
                f"not for {self.prefix}{name}."
            )
        if opened.deep and _lost_its_contrast(image, pixels):
            # One text for all images, so that Python shows it once.
            subject = f"{self.prefix}an image" if self.prefix else "An image"
            message = (
                f"{subject} has more than 8 bits but no value above 4,095, as 12-bit data has. "
                f"{self.decoder.name} keeps the high byte of 16, so it decodes to 0–15. "
                "Scale such images to 16 bits, for training and prediction alike."
            )
            warnings.warn(message, DecodingNotice, stacklevel=3)
        return Crop(name, pixels)

    def _corrupt(self, name: str, error: Exception) -> InputError:
        return InputError(
            f"{self.prefix}{name} cannot be decoded, and may be corrupt ({error}). Replace it."
        )

    def each(self, files: Iterable[Encoded]) -> Iterator[Crop]:
        """A window of images at a time, on threads where they are large enough to repay them."""
        window, pixels, held = list[_Pending](), 0, 0
        for file in files:
            window.append(pending := self.open(file))
            pixels += pending.opened.width * pending.opened.height
            held += len(file.data)
            if len(window) == _WINDOW_IMAGES or max(pixels, held // 3) >= _WINDOW_PIXELS:
                yield from self._finish_all(window, pixels)
                window, pixels, held = [], 0, 0
        if window:
            yield from self._finish_all(window, pixels)

    def _finish_all(self, window: list[_Pending], pixels: int) -> list[Crop]:
        size = min(_GROUP, len(window) // 8 + 1)  # a window of large images holds few
        groups = [window[start : start + size] for start in range(0, len(window), size)]
        # Threads only wait for each other where Python's share of the work is the larger one.
        values = 3 * pixels // len(groups) if pixels > _SMALL_PIXELS * len(window) else 0
        done = in_threads(lambda group: list(map(self.finish, group)), groups, values)
        return [crop for group in done for crop in group]


def _lost_its_contrast(image: Any, pixels: Array) -> bool:
    """Of deep colour, Pillow keeps only the high byte, so the values before are unknown."""
    if (brightest := pixels.max(initial=0)) > _TWELVE_BIT_TOP:
        return False
    return not image.mode.startswith("I") or bool(
        brightest < np.asarray(image).max(initial=0) < 4096
    )


def decode(
    source: Any,
    policy: str = DECLARED,
    crop_format: int | None = None,
    *,
    legacy_orient: bool = False,
    max_pixels: int = MOST_PIXELS,
) -> Array:
    """An image as height × width × 3 uint8.

    Parameters:
        source: A path, bytes, a binary stream or a Pillow image.
        policy: The name of a decoding policy.
        crop_format: Without it, a path follows its folder's marker, and anything else is format 1.
        legacy_orient: Apply the EXIF orientation even under a policy that ignores it.
        max_pixels: A larger image is refused.

    >>> from PIL import Image
    >>> decode(Image.new("L", (4, 2))).shape
    (2, 4, 3)
    """
    decoding = _Decoding.of(policy, crop_format, legacy_orient, max_pixels)
    name, chosen = "The image", decoding.crop_format or UNMARKED
    if isinstance(source, pillow().Image):
        return decoding.finish(_Pending(name, adopt_image(source), chosen)).pixels
    if isinstance(source, str | os.PathLike):
        path = user_path(source)
        name, data = str(path), read_file(path)
        chosen = decoding.crop_format or file_format(path, folder_marker(path.parent))
    else:
        data = source.read(MOST_BYTES + 1) if hasattr(source, "read") else source
        if not isinstance(data, bytes | bytearray | memoryview):
            raise InputError(
                f"A {type(source).__name__} is not an image file. "
                "Give a path, bytes, a binary stream or a Pillow image."
            )
        name = str(getattr(source, "name", name))
        refuse_large(name, len(data))
    return decoding.finish(decoding.open(Encoded(name, bytes(data), chosen))).pixels


class Images:
    """The decoded images of a folder or a tar archive. Iterating gives a Crop for each.

    Parameters:
        source: A folder, a list of files, an archive (compressed or not), or a stream of one.
        policy, crop_format, legacy_orient, max_pixels: As for `decode`.

    >>> from PIL import Image
    >>> Image.new("L", (4, 2)).save("cell.png")
    >>> [(name, pixels.shape) for name, pixels in Images(".")]
    [('cell.png', (2, 4, 3))]
    """

    def __init__(
        self,
        source: str | os.PathLike[str] | IO[bytes] | list[Any],
        policy: str = DECLARED,
        crop_format: int | None = None,
        *,
        legacy_orient: bool = False,
        max_pixels: int = MOST_PIXELS,
    ) -> None:
        self._source: Path | IO[bytes] | list[Any]
        if isinstance(source, list):
            self._source, self._label = source, "The list"
        elif isinstance(source, str | os.PathLike):
            self._source = user_path(source)
            self._label = str(self._source)
            try:
                self._source.stat()
            except OSError as error:
                unreadable(error)
        elif hasattr(source, "read"):
            self._source, self._label = source, str(getattr(source, "name", "the archive"))
        else:
            raise InputError(f"A {type(source).__name__} is not a folder or a tar. Give a path.")
        prefix = "" if isinstance(source, list) else f"{self._label}, "
        self._decoding = _Decoding.of(policy, crop_format, legacy_orient, max_pixels, prefix)
        self.crop_loading_policy = self._decoding.decoder.name
        self._spent = False
        self.total: int | None = None
        """How many images there are, once reading has begun, unless the archive is a stream."""

    def __iter__(self) -> Iterator[Crop]:
        crop = None
        with self._list() as listing:
            self.total = listing.total
            for crop in self._decoding.each(listing.files):
                yield crop
        if crop is None:
            raise InputError(
                f"{self._label} holds no images. Give files that end in {' '.join(SUFFIXES)}, "
                "and are not hidden."
            )

    def _list(self) -> AbstractContextManager[Listing]:
        source, crop_format = self._source, self._decoding.crop_format
        if isinstance(source, list):
            return nullcontext(list_files(Path(), list(map(os.fspath, source)), crop_format))
        if isinstance(source, Path) and source.is_dir():
            return nullcontext(list_folder(source, crop_format))
        if self._spent:
            raise InputError(f"{self._label} is a stream, and has been read. Give a path instead.")
        self._spent = not isinstance(source, Path)
        return list_archive(source, self._label, crop_format)
