"""Synthetic cases for the atlas of coverage, as the table that reading their masks would give."""

import numpy as np
from scipy.special import expit

_DIAGONAL = 300.0


def make(generator, shared, skill=2.0, missed=0.0, absent=0.0):
    """Two structures. The second is `absent` from some cases, and either may be `missed`."""
    rows = shared.shape[1]
    table = {"voxel count": np.full(rows, 1e7), "truth digest": np.zeros(rows)}
    table["image diagonal"] = np.full(rows, _DIAGONAL)
    for label in (1, 2):
        quality = skill - 0.4 * label + 0.4 * shared[0] + 0.5 * generator.normal(size=rows)
        there = generator.random(rows) >= absent * (label - 1)
        found = generator.random(rows) >= missed
        true = np.ceil(generator.lognormal(9 + 0.3 * shared[1], 0.5)) * there
        overlap = np.ceil(true * expit(quality + 0.3 * generator.normal(size=rows))) * found
        distance = np.exp(1 - 0.5 * quality + 0.2 * generator.normal(size=rows))
        columns = {"true size": true, "overlap": overlap}
        columns["predicted size"] = overlap + np.ceil(true * expit(-quality)) * found
        for name, values in (
            ("surface distance", distance),
            ("hausdorff95", distance * (2 + generator.lognormal(0, 0.6, rows))),
        ):
            columns[name] = np.where(there, np.where(found, values, _DIAGONAL), np.nan)
        table |= {f"{name} of {label}": values for name, values in columns.items()}
    return table, [{}]


CASES = [
    ("10 cases", (10,), {}),
    ("30 cases", (30,), {}),
    ("60 cases, a structure absent from half", (60,), {"absent": 0.5}),
    ("30 cases, 2% missed", (30,), {"missed": 0.02}),
    ("100 cases, 2% missed", (100,), {"missed": 0.02}),
    ("100 cases, 5% missed", (100,), {"missed": 0.05}),
    ("100 cases in 5 folds", (100,), {"folds": 5}),
    ("12 unequal units", (12, "unequal", 10), {}),
]
