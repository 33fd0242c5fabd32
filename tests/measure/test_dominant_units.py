"""One unit may hold most of the rows, or of the weight, however many units there are."""

import numpy as np
import pytest

from synthetic import classifier_table, classify


def with_one_large(units, classes, heavy):
    """The large unit is less accurate than the rest."""
    size = 10_000 if heavy == "unit" else 1
    unit = np.concatenate([np.zeros(size, int), np.repeat(np.arange(1, units), 3)])
    generator = np.random.default_rng(0)
    truth = generator.integers(0, classes, len(unit))
    right = generator.random(len(unit)) < np.where(unit, 0.9, 0.6 * (size > 1))
    guess = np.where(right, truth, (truth + 1) % classes)
    weight = np.where(unit, 1, 10_000 / size)
    return {"y": truth, "guess": guess, "unit": unit, "w": weight}


@pytest.mark.parametrize("heavy", ["unit", "weight"])
@pytest.mark.parametrize("classes", [2, 10])
def test_the_thousand_and_first_unit_changes_little(heavy, classes):
    before, after = (
        classify(with_one_large(units, classes, heavy), prediction="guess", unit="unit", weight="w")
        for units in (1000, 1001)
    )
    for key in ("accuracy", "balanced_accuracy", "f1_macro", "mcc"):
        assert after.metrics[key].se == pytest.approx(before.metrics[key].se, rel=0.02), key


@pytest.mark.parametrize("units", [1000, 1001, 5000])
def test_accuracys_error_is_that_of_leaving_each_unit_out(units):
    table = with_one_large(units, 2, "unit")
    rows, hits = (np.bincount(table["unit"], x) for x in (None, table["y"] == table["guess"]))
    shifts = (hits.sum() - hits) / (rows.sum() - rows) - hits.sum() / rows.sum()
    found = classify(table, prediction="guess", unit="unit").metrics["accuracy"]
    assert found.se == pytest.approx(np.sqrt((1 - 1 / units) * (shifts**2).sum()))


@pytest.mark.parametrize("key", ["roc_auc", "average_precision"])
def test_a_ranking_counts_a_large_units_share(key):
    table = classifier_table(6000, 2).assign(unit=np.maximum(np.arange(6000), 4000))
    table.loc[:4000, "p_b"] = np.random.default_rng(0).random(4001)
    options = {"score": "p_b", "positive": "b", "metric": key}
    found = classify(table, unit="unit", **options).metrics[key]
    without = classify(table[4001:], **options).metrics[key]
    assert found.se == pytest.approx(abs(without.value - found.value), rel=0.35)
