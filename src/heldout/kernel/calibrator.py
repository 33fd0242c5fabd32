"""The contract of a calibrator."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import attrs

from heldout.kernel.target import Array, Target

if TYPE_CHECKING:
    pass


@attrs.frozen(eq=False)
class Calibrator:
    """Maps one array of a target to a better calibrated one. The kernel picks the fitting rows."""

    name: str
    task: str
    array: str
    fit: Callable[[Target], Mapping[str, Any]]
    """Gives JSON-ready parameters. Text under the key "warning" becomes a finding."""
    apply: Callable[[Mapping[str, Any], Array], Array]
