"""The record of a split: split.json."""

import hashlib
import json
from typing import Any, Literal

import attrs

from heldout.kernel.schema import Schema
from heldout.support.structuring import unstructure


@attrs.frozen
class StoredAssignment:
    kind: Literal["folds", "roles", "draws"]
    names: tuple[str, ...]
    values: tuple[str, ...]
    """Numbers with spaces between, one for each row. Of "folds", one text of positions in `names`;
    of "roles", a text for each name, with 0 for test, 1 for training and 3 for excluded; of
    "draws", one text of how often each row was drawn for training, with 0 for test."""


@attrs.frozen
class StoredRepeat:
    outer: StoredAssignment
    inner: tuple[StoredAssignment, ...]
    """One for each outer fold, over its training rows; or none."""


@attrs.frozen(kw_only=True)
class SplitDocument:
    options: dict[str, Any]
    """As they were stored, so that the checksum holds whatever options are added later."""
    rows: int
    bound_to: dict[str, str]
    """The SHA-256 of the table's ids, units and times."""
    repeats: tuple[StoredRepeat, ...]
    sha256: str = attrs.field()
    """Of all the rest, so that an edit shows."""

    @sha256.default
    def _checksum(self) -> str:
        data = unstructure([self.options, self.rows, self.bound_to, self.repeats])
        return hashlib.sha256(json.dumps(data, sort_keys=True).encode()).hexdigest()

    def __attrs_post_init__(self) -> None:
        if self.sha256 != self._checksum():
            raise ValueError("this was edited after it was written. Make the split again")


SCHEMAS = [Schema.shipped("split", 1), Schema.shipped("split", 2, SplitDocument, upgrade=dict)]
