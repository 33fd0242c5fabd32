"""Synthetic ranked lists for the atlas of coverage."""

import numpy as np


def make(generator, shared, skill=1.0, relevant=0.2, items=14):
    """Each of a study's rows is a query. Items that score too low are not retrieved."""
    shape = (items, shared.shape[1])
    chance = relevant * np.exp(0.3 * shared[1])
    grade = (generator.random(shape) < chance) * generator.integers(1, 4, shape, np.int8)
    grade[0] = np.maximum(grade[0], 1)
    first = skill * np.exp(0.3 * shared[0]) * np.sqrt(grade, dtype=float)
    first += generator.normal(size=shape)
    table = {"query": np.tile(np.arange(shape[1]), items), "grade": grade.ravel()}
    for name, score in (("a", first), ("b", first + 0.7 * generator.normal(size=shape))):
        table[name] = np.where(score > -1, score, np.nan).ravel()
    return table, [{"query": "query", "relevance": "grade", "score": name} for name in "ab"]


CASES = [
    ("10 queries", (10,), {}),
    ("50 queries", (50,), {}),
    ("50 queries, nearly all right", (50,), {"skill": 3}),
    ("100 queries with one relevant item", (100,), {"relevant": 0}),
    ("100 weighted queries", (100,), {"weighted": True}),
    ("12 unequal units", (12, "unequal", 10), {}),
    ("differences, 50 queries", (50,), {"paired": True}),
]
