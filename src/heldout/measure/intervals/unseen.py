"""Allow for kinds of row that a small sample may lack, such as a rare class's mistakes.

Leaving out the rows that were seen says nothing of those. A metric's `outcomes` say what one adds.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from heldout.measure.intervals.jackknife import Finish
from heldout.support.arrays import Array

_MOST_CLASSES = 30
"""A mean over more has seen every kind of row in some class."""


def with_each(
    outcomes: Sequence[Sequence[int]],
    totals: Sequence[Array],
    finish: Finish,
    size: int,
    rows: Array,
) -> Iterator[Array]:
    """Groups × values, with `rows` (groups × 1, or × classes) more of each outcome in turn."""
    classes = totals[0][0].size
    if classes == size:  # each value has totals of its own
        places = [np.ones(classes)]
    else:
        places = list(np.eye(classes)) if classes <= _MOST_CLASSES else []
    for added in (place * rows for place in places):
        for outcome in outcomes:
            pairs = zip(totals, outcome, strict=True)
            yield finish([x + n * (added if x.ndim > 1 else added[:, 0]) for x, n in pairs])
