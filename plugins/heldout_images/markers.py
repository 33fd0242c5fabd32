"""spaCR's format marker, which says in what order a folder's crops store their channels."""

from __future__ import annotations

import json
import warnings
from pathlib import Path
from typing import Any

import attrs

from heldout_images.policies import CROP_FORMATS, UNMARKED

MARKER = ".spacr_crop_format.json"
STAGED = ".spacr_v2"
"""A file with this suffix is a migration's copy, which has not yet replaced the crop beside it."""
MOST_MARKER_BYTES = 50_000_000


class DecodingNotice(UserWarning):
    """The warning that a decoding policy or crop format had to be assumed, or may not suit.

    >>> issubclass(DecodingNotice, UserWarning)
    True
    """


@attrs.frozen
class Marker:
    crop_format: int
    earlier_format: int = UNMARKED
    """That of the files which a migration has not converted."""
    unconverted: frozenset[str] = frozenset()
    done_through: str | None = None
    """While a migration is under way, the last name converted."""
    covers_split: bool = False
    """Whether it also speaks for the train/CLASS and test/CLASS folders below it."""

    @classmethod
    def parse(cls, text: bytes) -> Marker:
        """Raises ValueError with the reason."""
        try:
            data = json.loads(text)
            migration = data.get("migration")
            progress = migration or data
            earlier = progress.get("from") or data.get("migrated_from") or UNMARKED
            return cls(
                _known(data.get("spacr_crop_format")),
                _known(earlier),
                frozenset(progress.get("unconverted") or ()),
                str(migration.get("done_through") or "") if migration else None,
                data.get("split") == "train/test",
            )
        except (AttributeError, TypeError, RecursionError):
            raise ValueError("it does not have the shape of a marker") from None

    def format_of(self, file_name: str, *, staged: bool) -> int:
        waiting = self.done_through is not None and file_name > self.done_through
        earlier = staged or waiting or file_name in self.unconverted
        return self.earlier_format if earlier else self.crop_format


def _known(value: Any) -> int:
    for crop_format in CROP_FORMATS:
        if value in (crop_format, str(crop_format)):
            return crop_format
    raise ValueError(f"{value!r:.40} is not a crop format: they are 1, 2 and 3")


def folder_marker(folder: Path) -> Marker | None:
    """The folder's own marker, or that of the train/test data set to which it belongs."""
    folder = folder.absolute()
    if (marker := _read(folder / MARKER)) or folder.parent.name not in ("train", "test"):
        return marker
    root = _read(folder.parent.parent / MARKER)
    return Marker(root.crop_format) if root and root.covers_split else None


def file_format(path: Path, marker: Marker | None) -> int:
    if marker is None:
        return UNMARKED
    return marker.format_of(path.name, staged=Path(f"{path}{STAGED}").exists())


def _read(path: Path) -> Marker | None:
    if not path.is_file():
        return None
    try:
        with path.open("rb") as file:
            return Marker.parse(file.read(MOST_MARKER_BYTES))
    except (OSError, ValueError) as error:
        # spaCR reads such a folder as unmarked, so its models were trained on that reading.
        message = f"{path} is ignored ({error}). Mend it, or give crop_format."
        warnings.warn(message, DecodingNotice, stacklevel=2)
        return None
