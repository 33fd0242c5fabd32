"""Synthetic predictions for tests."""

import numpy as np
import pandas as pd
from scipy.special import softmax

import heldout


def classifier_table(rows=120, classes=3, units=12, seed=0, decimals=None):
    generator = np.random.default_rng(seed)
    names = np.array(list("abcdefghij")[:classes])
    truth = generator.permutation(np.arange(rows) % classes)
    logits = generator.normal(size=(rows, classes))
    logits[np.arange(rows), truth] += 1.2
    chances = softmax(logits if decimals is None else logits.round(decimals), axis=1)
    unit = generator.permutation(np.arange(rows) % units)
    return pd.DataFrame(
        {
            "id": [f"r{row:05}" for row in range(rows)],
            "y": names[truth],
            "unit": [f"u{number}" for number in unit],
            "fold": unit % 3,
            "site": generator.choice(["north", "south"], rows),
            "w": generator.integers(1, 4, rows).astype(float),
            **{f"p_{name}": column for name, column in zip(names, chances.T, strict=True)},
        }
    )


def classify(table, **options):
    """Evaluate with the columns that `classifier_table` makes, and let no metric fail unseen."""
    if not {"prediction", "logits", "score"} & set(options):
        options.setdefault("probabilities", "p_*")
    result = heldout.evaluate(table, "classification", **{"truth": "y", **options})
    assert [f.message for f in result.findings if f.code == "METRIC_FAILED"] == []
    return result


def in_files(table, folder, parts=5):
    folder.mkdir()
    for number, rows in enumerate(np.array_split(np.arange(len(table)), parts)):
        table.iloc[rows].to_parquet(folder / f"part-{number}.parquet", index=False)
    return folder


def assert_same_estimates(one, other, fields=("value", "low", "high"), rtol=1e-7):
    assert one.keys() == other.keys()
    for key in one:
        pair = [np.array([getattr(x[key], f) for f in fields], float) for x in (one, other)]
        np.testing.assert_allclose(*pair, rtol=rtol, atol=1e-10, err_msg=key)
