"""How a ranking is computed from histograms, when the rows do not fit in memory."""

from collections.abc import Callable, Sequence

import attrs
import numpy as np

from heldout.kernel.ranking import Ranking
from heldout.kernel.target import Target
from heldout.support.arrays import Array


def _equally(target: Target, values: Array) -> Array:
    return np.full(len(values), 1 / len(values))


@attrs.frozen(eq=False)
class Sketch:
    """How to compute a ranking from histograms, for a table that is read in parts.

    The engine bins each strand's values, and hands each histogram over as a weighted target.
    That target has one row per bin and side, in rising order, and the facts of the target that
    was binned. Its arrays are "low" and "high" (the bin's extreme values), "value" and "positive".

    >>> median = Sketch(
    ...     strands=lambda target: [(target["truth"], None)],
    ...     ranking=lambda bins: Quantiles(bins, Sorted(bins["value"], bins.weight), {0.5: 1}),
    ...     bound=lambda bins: float(max(bins["high"] - bins["low"])),
    ... )
    """

    strands: Callable[[Target], Sequence[tuple[Array, Array | None]]]
    """The values to rank, each with a mask of its positive rows if it has two sides."""
    ranking: Callable[[Target], Ranking]
    """Must define `influence`."""
    bound: Callable[[Target], float]
    """The most by which binning can have moved the value."""
    shares: Callable[[Target, Array], Array] = _equally
    """Given the strands' values, their weights in a metric that has a single value."""
