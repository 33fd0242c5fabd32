import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from heldout import InputError
from heldout.measure.intervals.bootstrap import draw_counts
from heldout.support import threads
from synthetic import assert_same_estimates, classifier_table, classify


@pytest.mark.parametrize(
    ("classes", "options"),
    [
        (2, {"unit": "unit", "positive": "b", "weight": "w"}),
        (3, {"unit": "unit", "by": "site"}),
        (2, {"id": "id", "positive": "a", "fold": "fold", "by": "site"}),
    ],
)
def test_draws_equal_copying_whole_units(classes, options):
    table = classifier_table(400, classes, units=30, decimals=1)
    drawn = classify(table, interval="bootstrap", draws=40, seed=5, **options).tables["metrics"]
    plain = {key: value for key, value in options.items() if key not in ("unit", "id", "by")}
    sites = [
        (f"group == '{site}'", rows) for site, rows in table.groupby("site") if "by" in options
    ]
    for place, part in [("scope == 'overall'", table), *sites]:
        units = list(part.groupby(options.get("unit", "id")).groups.values())
        copies = []
        for counts in draw_counts(len(units), 5, 0, 40):
            rows = np.concatenate([units[x] for x in np.repeat(np.arange(len(units)), counts)])
            metrics = classify(table.loc[rows], interval="none", **plain).metrics
            copies.append([estimate.value for estimate in metrics.values()])
        expected = np.quantile(copies, [0.025, 0.975], axis=0).T
        np.testing.assert_allclose(drawn.query(place)[["low", "high"]], expected, rtol=1e-9)


@pytest.mark.parametrize("units", [7, 6000])
def test_each_draw_has_as_many_units_as_the_sample(units):
    counts = draw_counts(units, 0, 0, 50)
    assert (counts.sum(axis=1) == units).all()
    assert counts.var() == pytest.approx(1 - 1 / units, rel=0.2)


def test_an_invalid_draw_voids_only_its_own_interval():
    table = {"y": [1, 1, 0, 0, 0, 0, 0, 0], "p": [0.9, 0.2, 0.1, 0.3, 0.6, 0.4, 0.2, 0.7]}
    metrics = classify(table, probabilities="p", interval="bootstrap", draws=100).metrics
    without_positives = int((draw_counts(8, 0, 0, 100)[:, :2].sum(axis=1) == 0).sum())
    auc = metrics["roc_auc"]
    assert (auc.low, auc.invalid_draws) == (None, without_positives)
    assert f"{without_positives} of 100 draws" in auc.reason
    assert (metrics["accuracy"].method, metrics["accuracy"].invalid_draws) == ("bootstrap", 0)


@settings(max_examples=8)
@given(st.integers(0, 99), st.sampled_from(["auto", "bootstrap"]), st.sampled_from([(), "unit"]))
def test_row_order_changes_nothing(seed, interval, unit):
    table = classifier_table(decimals=1)
    options = {"id": "id", "unit": unit, "interval": interval, "draws": 50, "fold": "fold"}
    shuffled = table.sample(frac=1, random_state=seed)
    assert_same_estimates(classify(table, **options).metrics, classify(shuffled, **options).metrics)


def test_threads_change_nothing(monkeypatch):
    table, results = classifier_table(600), []
    for worth in (1, 10**12):
        monkeypatch.setattr(threads, "_WORTH_THREADS", worth)
        results.append(classify(table, interval="bootstrap", draws=300).metrics)
    assert_same_estimates(*results, rtol=1e-12)


def test_too_many_drawn_values_are_refused():
    with pytest.raises(InputError, match="pass the limit"):
        classify(classifier_table(600), by="id", interval="bootstrap", draws=100_000)
