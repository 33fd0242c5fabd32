"""Allow for kinds of row that a small sample may lack, such as a rare class's mistakes.

Leaving out the rows that were seen says nothing of those. A metric's `outcomes` say what one adds.
"""

from collections.abc import Sequence

import numpy as np

from heldout.measure.intervals.gradient import Finish
from heldout.support.arrays import Array

_MOST_CLASSES = 20
"""A mean over more has seen every kind of row in some class."""


def with_each(
    outcomes: Sequence[Sequence[int]],
    totals: Sequence[Array],
    finish: Finish,
    size: int,
    rows: Array,
) -> Array:
    """Trials × groups × values, with `rows` (groups × 1, or × classes) more of each outcome."""
    classes, groups = totals[0][0].size, len(rows)
    if classes != size and classes > _MOST_CLASSES:
        return np.empty((0, groups, size))
    # Where each value has totals of its own, all classes can be tried at once.
    places = np.ones((1, classes)) if classes == size else np.eye(classes)
    added = np.multiply.outer(np.transpose(outcomes), places[:, None] * rows)
    trials = [
        (total.reshape(groups, -1) + more).reshape(-1, *total.shape[1:])
        for total, more in zip(totals, added, strict=True)
    ]
    return finish(trials).reshape(-1, groups, size)
