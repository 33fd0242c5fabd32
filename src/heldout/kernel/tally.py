"""Tallies: quantities that rows add into totals."""

from collections.abc import Callable
from typing import TypeAlias

import attrs
import numpy as np

from heldout.kernel.target import Target
from heldout.support.arrays import Array


@attrs.frozen(eq=False)
class Binned:
    """Each row adds its value (1 if there are none) to one of `size` totals, chosen by `index`."""

    index: Array
    size: int
    values: Array | None = None


Tally: TypeAlias = Callable[[Target], Array | Binned]
"""Gives what each row adds: a number, a vector, or a binned value. The engine applies weights.
Metrics that name the same function share its totals."""


def count(target: Target) -> Array:
    """The tally of rows, or of their weights."""
    return np.ones(target.rows)
