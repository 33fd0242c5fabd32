"""Intervals and comparisons that count the variation from training."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.linear_model import LinearRegression

import heldout

SEEN = []


class Spy(LinearRegression):
    def fit(self, features, y):
        SEEN.append(set(features[:, 0]))
        return super().fit(features, y)


def table():
    generator = np.random.default_rng(0)
    unit, x = np.repeat(np.arange(40), 3), generator.normal(size=120)
    return pd.DataFrame({"unit": unit, "copy": unit, "x": x, "y": x + generator.normal(size=120)})


def train(rows=None, **more):
    settings = {"features": ["copy", "x"], "model": "linear", "refits": 6, "report": False} | more
    return heldout.train(
        table() if rows is None else rows, "regression", truth="y", unit="unit", **settings
    )


def test_halves_are_whole_units_and_share_none():
    SEEN.clear()
    train(model=Spy(), refits=1)
    first, second = set().union(*SEEN[5:10]), set().union(*SEEN[10:])
    assert (len(SEEN), len(first), len(second), first & second) == (15, 20, 20, set())


def test_the_interval_is_t_on_the_gaps_and_never_narrower_than_the_default():
    plain, refitted = train(refits=0, model="knn"), train(model="knn")
    gaps = np.array(refitted.config.fitting.refits.gaps["bias"])
    reach = stats.t.ppf(0.975, 6) * np.sqrt(np.mean(gaps**2) / 4)
    was, now = plain.metrics["bias"], refitted.metrics["bias"]
    assert (now.value, now.method) == (was.value, f"{was.method}+refits")
    assert now.low == pytest.approx(min(was.low, was.value - reach))
    assert now.high == pytest.approx(max(was.high, was.value + reach))


def test_row_order_changes_no_half():
    one, other = (train(rows).metrics["mae"] for rows in (table(), table()[::-1]))
    assert (one.low, one.high) == pytest.approx((other.low, other.high))


@pytest.mark.parametrize(
    "splitter", [{"test_size": 0.3}, {"folds": 40}, {"folds": 3, "repeats": 2}]
)
def test_any_split_can_be_refitted_saved_and_recomputed(splitter, tmp_path):
    result = train(splitter=splitter, refits=2, model="ridge", grid={"alpha": [1, 9]})
    assert result.metrics["mae"].method.endswith("+refits")
    (outcome,) = heldout.validate(heldout.save(result, tmp_path / "run"), recompute=True)
    assert outcome.valid, outcome.problems


def test_methods_are_compared_only_on_the_same_halves():
    linear, knn = train(), train(model="knn")
    gap = heldout.compare(linear, knn).differences["mae"]
    fixed = heldout.compare(linear, train(model="knn", refits=3))
    assert (gap.method, fixed.differences["mae"].method) == (
        "adjusted_jackknife+folds+refits",
        "adjusted_jackknife+folds",
    )
    assert gap.p_value >= fixed.differences["mae"].p_value
    assert "same folds, seed and number of refits" in fixed.notes[0]


def test_folds_widen_an_interval_and_its_test_alike():
    rows = table().assign(
        fold=lambda x: x.index % 5, hit=lambda x: x["y"] > 0, guess=lambda x: x["x"] > 0
    )
    options = {"truth": "hit", "prediction": "guess", "fold": "fold"}
    accuracy = heldout.evaluate(rows, "classification", **options).metrics["accuracy"]
    hits, misses = 60 * accuracy.value, 60 * (1 - accuracy.value)  # 120 rows are worth 60
    exact = stats.beta.ppf([0.025, 0.975], [hits, hits + 1], [misses + 1, misses])
    assert (accuracy.low, accuracy.high) == pytest.approx(exact)
    models = [
        heldout.evaluate(rows, "regression", truth="y", prediction=x, fold="fold")
        for x in ("x", "guess")
    ]
    p_value = heldout.compare(*models).differences["bias"].p_value
    at_its_level = heldout.compare(*models, level=1 - p_value).differences["bias"]
    assert min(abs(at_its_level.low), abs(at_its_level.high)) < 1e-6


def test_miscalibration_allows_for_time():
    """Each month has an offset of its own, and the probabilities are right on average."""
    generator, month, fired = np.random.default_rng(0), np.repeat(np.arange(6), 300), []
    for _ in range(100):
        chance = generator.uniform(0.3, 0.7, len(month))
        happened = generator.random(len(month)) < chance + generator.uniform(-0.3, 0.3, 6)[month]
        rows = {"y": happened, "p": chance, "low": chance**6, "month": month}
        results = (
            heldout.evaluate(rows, "classification", truth="y", probabilities=p, timestamp=time)
            for p, time in (("p", None), ("p", "month"), ("low", "month"))
        )
        fired.append([any(x.code == "MISCALIBRATION" for x in run.findings) for run in results])
    without, declared, wrong = np.mean(fired, axis=0)
    assert declared <= 0.065 < 0.1 < without < wrong
