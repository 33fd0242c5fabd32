"""The contract of a named model or recipe step."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import attrs

if TYPE_CHECKING:
    pass


@attrs.frozen(eq=False)
class Estimator:
    """A model or recipe step that a config can name."""

    name: str
    build: Callable[..., Any]
