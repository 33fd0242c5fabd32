"""Tallies: quantities that rows add into totals."""

from collections.abc import Callable
from typing import TypeAlias

import attrs
import numpy as np

from heldout.kernel.target import Target
from heldout.support.arrays import Array


@attrs.frozen(eq=False)
class Binned:
    """Each row adds its value (1 without `values`) to one of `size` totals, chosen by `index`.

    >>> def rows_per_class(target):
    ...     return Binned(target["truth"], len(target["classes"]))
    >>> rows_per_class(Target({"truth": np.array([0, 2])}, {"classes": "abc"})).size
    3
    """

    index: Array
    size: int
    values: Array | None = None


Tally: TypeAlias = Callable[[Target], Array | Binned]
"""Gives what each row adds: a number, a vector, or a binned value. The engine applies weights.
Metrics that name the same function share its totals."""


def count(target: Target) -> Array:
    """The tally of a `target`'s rows or, since heldout applies weights, of their weight.

    >>> count(Target({"truth": np.array([4, 7])}))
    array([1., 1.])
    """
    return np.ones(target.rows)
