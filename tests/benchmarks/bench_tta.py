"""Aggregating synthetic views."""

import numpy as np
import pandas as pd
from harness import Race
from scipy.special import softmax
from tta_peer import with_pandas

import heldout_tta

VIEWS = 8


def view_table(items, classes):
    generator = np.random.default_rng(0)
    logits = generator.normal(size=(items, 1, classes))
    logits = logits + 0.5 * generator.normal(size=(items, VIEWS, classes))
    table = pd.DataFrame(softmax(logits, axis=2).reshape(-1, classes)).add_prefix("p_")
    return table.assign(item=np.arange(items).repeat(VIEWS), view=np.tile(np.arange(VIEWS), items))


def same_columns(ours, theirs):
    for name in theirs:
        np.testing.assert_allclose(ours[name], theirs[name], atol=1e-9, err_msg=name)


def race(items, classes, rule, target):
    table = view_table(items, classes)
    return Race(
        f"Aggregate {items:,} items × {VIEWS} views × {classes} classes, {rule}",
        lambda: heldout_tta.aggregate(table, id="item", probabilities="p_*", aggregation=rule),
        "pandas groupby",
        lambda: with_pandas(table, rule),
        target,
        same_columns,
    )


def races():
    yield race(1_000_000, 3, "probability_mean", 3)
    yield race(1_000_000, 3, "majority_vote", 3)
    yield race(1000, 3, "probability_mean", 1)
