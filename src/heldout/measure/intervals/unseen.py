"""Allow for kinds of row that a small sample may lack, such as a rare class's mistakes.

Leaving out the rows that were seen says nothing of those. A metric's `outcomes` say what one adds.
"""

from collections.abc import Sequence

import numpy as np

from heldout.measure.intervals.gradient import Finish
from heldout.support.arrays import Array

_MOST_CLASSES = 20
"""Trying each class costs classes². In a mean over more, one row weighs little."""


def values_with_added_rows(
    outcomes: Sequence[Sequence[int]],
    totals: Sequence[Array],
    finish: Finish,
    size: int,
    rows: Array,
) -> Array:
    """Trials × groups × values, with `rows` (groups × 1, or × classes) more of each outcome."""
    classes, groups = totals[0][0].size, len(rows)
    if classes == size:  # each value has totals of its own, so all classes can be tried at once
        added_to = np.ones((1, groups, classes))
    elif classes <= _MOST_CLASSES:  # a class without a true row is no part of a mean over classes
        added_to = np.eye(classes)[:, None] * (totals[1].reshape(groups, -1) > 0)
    else:
        return np.empty((0, groups, size))
    added = np.multiply.outer(np.transpose(outcomes), added_to * rows)
    trials = [
        (total.reshape(groups, -1) + more).reshape(-1, *total.shape[1:])
        for total, more in zip(totals, added, strict=True)
    ]
    return finish(trials).reshape(-1, groups, size)
