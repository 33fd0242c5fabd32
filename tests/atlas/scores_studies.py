"""Synthetic scores for the atlas of coverage."""

import numpy as np
from scipy.special import expit


def make(generator, shared, kind="binary", ease=0.5):
    """Right or wrong, a share such as a Dice, or a skewed loss. The second model is worse."""
    noise = generator.normal(size=(3, shared.shape[1]))
    skill = ease + 0.7 * shared[1] + noise[0] * np.exp(0.2 * shared[0])
    seen = [skill + 0.5 * noise[1], skill - 0.3 + 0.5 * noise[2]]
    scores, options = {
        "binary": ([1.0 * (x > 0) for x in seen], {"better": "higher"}),
        "share": ([expit(x) for x in seen], {"better": "higher", "range": "0:1"}),
        "loss": ([np.exp(-0.5 * x) for x in seen], {"better": "lower", "range": "0:inf"}),
    }[kind]
    return dict(zip("ab", scores, strict=True)), [{"score": name, **options} for name in "ab"]


CASES = [
    ("10 rows of 0 or 1", (10,), {}),
    ("200 rows, 96% right", (200,), {"ease": 2}),
    ("10 items of 5 attempts", (10, "equal", 5), {}),
    ("100 items of 5 attempts", (100, "equal", 5), {}),
    ("10 shares", (10,), {"kind": "share", "ease": 1.5}),
    ("200 weighted shares", (200,), {"kind": "share", "weighted": True}),
    ("shares in 12 unequal units", (12, "unequal"), {"kind": "share"}),
    ("30 skewed losses", (30,), {"kind": "loss"}),
    ("differences, 100 rows of 0 or 1", (100,), {"paired": True}),
    ("differences, 12 unequal units", (12, "unequal"), {"kind": "share", "paired": True}),
]
