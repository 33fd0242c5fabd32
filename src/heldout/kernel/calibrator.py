"""The contract of a calibrator."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import attrs

from heldout.kernel.target import Target
from heldout.support.arrays import Array

if TYPE_CHECKING:
    from heldout.tables.table import Table


@attrs.frozen(eq=False)
class Calibrator:
    """Maps one array of a target to a better calibrated one. The kernel picks the fitting rows."""

    name: str
    task: str
    array: str
    fit: Callable[[Target], Mapping[str, Any]]
    """Gives JSON-ready parameters. Text under the key "warning" becomes a finding."""
    apply: Callable[[Mapping[str, Any], Array], Array]
    """Raises ValueError on parameters that `fit` could not have given."""
    facts: Sequence[str] = ()
    """Facts, such as the classes, that new predictions must share with those it was fitted on."""
    options: Sequence[str] = ()
    """Options, such as an abstention threshold, that a frozen calibration carries."""
    supersedes: Sequence[str] = ()
    """Other arrays that describe the raw predictions, and so are dropped."""
    unfitted: Mapping[str, Any] | None = None
    """The parameters for one of several targets that has no fitting row. None refuses."""
    bind: Callable[[Table, Any, Mapping[str, Any]], Sequence[Target]] | None = None
    """(table, options, frozen facts) -> targets, for new predictions that may have no truth.
    By default, the task binds them."""
