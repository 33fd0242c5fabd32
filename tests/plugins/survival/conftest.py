import numpy as np
import pandas as pd
import pytest

import heldout


@pytest.fixture(scope="session")
def cohort():
    """Synthetic follow-up, with ties in time and in risk."""

    def make(rows=150, seed=0):
        generator = np.random.default_rng(seed)
        risk = generator.normal(size=rows).round(1)
        death = generator.exponential(20 * np.exp(-risk))
        leaving = generator.exponential(40, rows)
        return pd.DataFrame(
            {
                "time": np.ceil(np.minimum(death, leaving)),
                "event": death <= leaving,
                "risk": risk,
                **{f"s_{t}": np.exp(-t / 20 * np.exp(risk)) for t in (5, 12.5, 20)},
                "site": generator.choice(["a", "b"], rows),
                "family": generator.permutation(rows) // 3,
                "fold": np.arange(rows) % 3,
                "split": np.where(np.arange(rows) % 3, "train", "test"),
                "w": generator.integers(1, 4, rows),
            }
        )

    return make


@pytest.fixture(scope="session")
def score():
    def evaluate(table, **options):
        defaults = {"time": "time", "event": "event", "risk": "risk"}
        result = heldout.evaluate(table, "survival", **(defaults | options))
        assert [one.message for one in result.findings if one.code.endswith("_FAILED")] == []
        return result

    return evaluate
