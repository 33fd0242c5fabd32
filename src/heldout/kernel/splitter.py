"""The contract of a splitter."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

import attrs

from heldout.kernel.target import Array

if TYPE_CHECKING:
    pass


@attrs.frozen(eq=False)
class Splitter:
    """Divides rows into training and test sets without dividing a unit."""

    name: str
    split: Callable[..., Iterable[tuple[Array, Array]]]
