"""Synthetic clusterings for the atlas of coverage."""

import numpy as np
from scipy.special import expit


def make(generator, shared, groups=3, clusters=None, skill=1.0):
    """A row follows its group or else falls anywhere. The second model moves one in five more."""
    rows, clusters = shared.shape[1], clusters or groups
    liking = generator.gumbel(size=(groups, rows))
    liking[0] += 0.7 * shared[1]
    truth = liking.argmax(axis=0)
    follows = generator.random(rows) < expit(skill + 0.7 * shared[0])
    anywhere = generator.integers(0, clusters, (2, rows))
    first = np.where(follows, truth % clusters, anywhere[0])
    table = {
        "y": truth,
        "a": first,
        "b": np.where(generator.random(rows) < 0.2, anywhere[1], first),
    }
    return table, [{"truth": "y", "prediction": name} for name in "ab"]


CASES = [
    ("10 rows", (10,), {}),
    ("30 rows", (30,), {}),
    ("1,000 rows", (1000,), {}),
    ("100 rows, near chance", (100,), {"skill": -3}),
    ("100 rows, nearly right", (100,), {"skill": 3}),
    ("200 rows, 10 groups in 20 clusters", (200,), {"groups": 10, "clusters": 20, "skill": 0}),
    ("300 rows in 50 groups", (300,), {"groups": 50}),
    ("200 weighted rows", (200,), {"weighted": True}),
    ("200 rows in 5 folds", (200,), {"folds": 5}),
    ("10 equal units", (10, "equal"), {}),
    ("12 unequal units", (12, "unequal"), {}),
    ("differences, 200 rows", (200,), {"paired": True}),
]
