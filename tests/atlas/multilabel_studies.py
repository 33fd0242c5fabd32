"""Synthetic multilabel predictions for the atlas of coverage."""

import numpy as np
from scipy.special import expit


def make(generator, shared, labels=3, skill=1.8, rarest=-1.0):
    """A row's labels go together. The second model sees the same logits through noise."""
    shape = (labels, shared.shape[1])
    signal = 0.8 * generator.normal(size=shape) + 0.6 * generator.normal(size=shape[1])
    logits = skill * signal * np.exp(0.25 * shared[0]) + 0.5 * shared[1]
    logits += np.linspace(0, rarest, labels)[:, None]
    truth = generator.random(shape) < expit(logits + 0.4 * shared[2])
    blurred = logits + 0.7 * generator.normal(size=shape)
    table = {"y": truth.T, "a": expit(logits).T, "b": expit(blurred).T}
    return table, [{"truth": "y", "probabilities": name} for name in "ab"]


CASES = [
    ("10 rows", (10,), {}),
    ("30 rows", (30,), {}),
    ("1,000 rows", (1000,), {}),
    ("300 rows, 8 labels down to 5%", (300,), {"labels": 8, "rarest": -4}),
    ("200 weighted rows", (200,), {"weighted": True}),
    ("200 rows in 5 folds", (200,), {"folds": 5}),
    ("10 equal units", (10, "equal"), {}),
    ("12 unequal units", (12, "unequal"), {}),
    ("differences, 100 rows", (100,), {"paired": True}),
]
