"""Each large shape at a usual size and at ten times that, on synthetic predictions.

A ratio of 1 means that the time grew exactly as the work did.
"""

from bench_classification import predictions
from bench_slices import sliced
from harness import Race

import heldout


def tenfold(work, large, small, **options):
    def evaluate(table):
        return heldout.evaluate(table, "classification", truth="y", probabilities="p_*", **options)

    return Race(
        work,
        lambda: evaluate(large),
        "10 × a tenth of it",
        lambda: evaluate(small),
        0.67,
        peer_calls=10,
    )


def races():
    yield tenfold(
        "All metrics, 1,000 classes × 50k rows",
        predictions(50_000, 1000)[0],
        predictions(50_000, 100)[0],
    )
    yield tenfold(
        "All metrics, 10,000 slices of 100 rows",
        sliced(1_000_000, 10_000, 3),
        sliced(100_000, 1000, 3),
        by="site",
    )
    large, small = (
        predictions(rows, 3)[0].assign(unit=lambda t: "u" + t.index.astype(str))
        for rows in (10**6, 10**5)
    )
    yield tenfold("All metrics, 1M single-row units with text ids", large, small, unit="unit")
