"""Clustering of synthetic groups."""

import numpy as np
from harness import Race
from sklearn import metrics

import heldout


def same_values(result, values):
    for key, value in values.items():
        np.testing.assert_allclose(result.metrics[key].value, value, err_msg=key)


def races(rows=1_000_000, groups=20):
    generator = np.random.default_rng(0)
    truth, anywhere = generator.integers(0, groups, (2, rows))
    found = np.where(generator.random(rows) < 0.7, truth, anywhere)
    yield Race(
        f"Both clustering metrics with intervals, {rows:,} rows in {groups} groups",
        lambda: heldout.evaluate(task="clustering", truth=truth, prediction=found),
        "scikit-learn, no intervals",
        lambda: {
            "adjusted_rand_index": metrics.adjusted_rand_score(truth, found),
            "normalized_mutual_information": metrics.normalized_mutual_info_score(truth, found),
        },
        3,
        same_values,
    )
