import numpy as np
import pytest
from scipy import stats

import heldout
from heldout.measure.formulas import clopper_pearson, exact_mcnemar, holm
from heldout.measure.intervals import jackknife
from synthetic import assert_same_estimates, classifier_table, classify


@pytest.mark.parametrize(("successes", "trials"), [(0, 5), (5, 5), (3, 17), (990, 1000)])
def test_exact_formulas_match_scipy(successes, trials):
    test = stats.binomtest(successes, trials)
    assert clopper_pearson(successes, trials, 0.9) == pytest.approx(test.proportion_ci(0.9))
    assert exact_mcnemar(successes, trials - successes) == pytest.approx(test.pvalue)


def test_holm_steps_down():
    np.testing.assert_allclose(
        holm(np.array([0.04, np.nan, 0.01, 0.03])), [0.06, np.nan, 0.03, 0.06]
    )


def test_a_mean_of_independent_rows_gets_the_t_interval():
    table = classifier_table()
    losses = [-np.log(row[f"p_{row['y']}"]) for row in table.to_dict("records")]
    found = classify(table, level=0.9, interval="classical").metrics["log_loss"]
    assert (found.low, found.high) == pytest.approx(
        stats.ttest_1samp(losses, 0).confidence_interval(0.9)
    )


@pytest.mark.parametrize("weight", [None, "w"])
def test_the_jackknife_equals_leaving_each_unit_out(weight):
    table, options = (
        classifier_table(200, 2, units=10, decimals=1),
        {"positive": "b", "weight": weight},
    )
    whole = classify(table, unit="unit", interval="classical", **options).metrics
    rest = [
        classify(table[table["unit"] != unit], interval="none", **options).metrics
        for unit in table["unit"].unique()
    ]
    for key, found in whole.items():
        expected = np.sqrt(0.9 * sum((one[key].value - found.value) ** 2 for one in rest))
        # A ranking's closed form, which parts can give too, leaves out a term of order 1 / units².
        closed = key in ("roc_auc", "average_precision")
        assert found.se == pytest.approx(expected, rel=0.05 if closed else 1e-9), key


@pytest.mark.parametrize("options", [{}, {"unit": "unit"}, {"weight": "w", "by": "site"}])
def test_the_influence_form_is_close_to_the_jackknife(options, monkeypatch):
    table = classifier_table(30_000, 10, units=15_000)
    quick = classify(table, **options).tables["metrics"].query("metric != 'ece'")
    monkeypatch.setattr(jackknife, "EXACT_UNITS", 10**6)
    exact = classify(table, **options).tables["metrics"].query("metric != 'ece'")
    np.testing.assert_allclose(quick["se"], exact["se"], rtol=0.02)
    assert not np.allclose(quick["se"], exact["se"], rtol=1e-9)


def test_average_precisions_influence_is_close_to_its_jackknife():
    table = classifier_table(150, 2, decimals=1)
    options = {"score": "p_b", "positive": "b", "metric": "average_precision"}
    found = classify(table, **options).metrics["average_precision"]
    rest = [classify(table.drop(row), interval="none", **options).metrics for row in table.index]
    shifts = np.array([one["average_precision"].value for one in rest]) - found.value
    assert found.se == pytest.approx(np.sqrt((shifts**2).sum()), rel=0.05)


def test_two_patients_are_not_a_hundred_rows():
    table = {"y": [1] * 100, "guess": [1] * 50 + [0] * 50, "patient": ["A"] * 50 + ["B"] * 50}
    found = classify(table, prediction="guess", unit="patient").metrics["accuracy"]
    assert found.low < 0.01
    assert found.high > 0.99


@pytest.mark.parametrize(
    "options", [{}, {"unit": "unit"}, {"weight": "w"}, {"interval": "bootstrap"}]
)
def test_a_perfect_score_never_has_an_interval_of_no_width(options):
    table = classifier_table(120, 2).assign(
        p_a=lambda t: 1.0 * (t["y"] == "a"), p_b=lambda t: 1 - t["p_a"]
    )
    metrics = classify(table, positive="b", **options).metrics
    assert all(x.reason if x.low is None else x.high - x.low > 1e-3 for x in metrics.values())
    units = 12 if "unit" in options else 120
    if "weight" in options:  # Kish's effective number
        units = table["w"].sum() ** 2 / (table["w"] ** 2).sum()
    assert metrics["accuracy"].low == pytest.approx(0.025 ** (1 / units))


def test_a_single_unit_has_values_and_no_intervals():
    metrics = classify(classifier_table().assign(unit="only"), unit="unit").metrics
    assert {x.reason for x in metrics.values()} == {
        "no interval: there is only one independent unit"
    }
    assert all(x.value is not None and x.low is None for x in metrics.values())


@pytest.mark.parametrize(
    "options", [{}, {"unit": "unit"}, {"unit": "unit", "weight": "w", "fold": "fold"}]
)
def test_a_slice_equals_its_subset(options):
    table = classifier_table(3000, units=1500)
    sliced = classify(table, by="site", **options).slice("site", "north")
    assert_same_estimates(sliced, classify(table.query("site == 'north'"), **options).metrics)


def test_slices_may_overlap():
    table = classifier_table().assign(
        in_early=lambda t: t.index < 90, in_late=lambda t: t.index >= 40, in_none=0
    )
    result = classify(table, by="in_*", unit="unit")
    assert_same_estimates(result.slice("in_*", "late"), classify(table[40:], unit="unit").metrics)
    assert_same_estimates(result.slice("in_*", "early"), classify(table[:90], unit="unit").metrics)


def test_a_mean_over_folds_adds_their_variances():
    table, options = classifier_table(300, 2), {"score": "p_b", "positive": "b"}
    folds = [classify(part, **options).metrics["roc_auc"] for _, part in table.groupby("fold")]
    found = classify(table, fold="fold", **options).metrics["roc_auc"]
    assert found.se == pytest.approx(np.sqrt(2 * sum(fold.se**2 for fold in folds)) / 3)


def test_folds_of_one_unit_each_get_the_error_of_their_mean():
    table, options = classifier_table(300, 2), {"score": "p_b", "positive": "b"}
    folds = [
        classify(part, **options).metrics["roc_auc"].value for _, part in table.groupby("unit")
    ]
    found = classify(table, fold="unit", unit="unit", **options).metrics["roc_auc"]
    assert [found.value, found.se] == pytest.approx([np.mean(folds), stats.sem(folds) * 2**0.5])


def test_an_error_that_overflows_is_null():
    truth, guess = np.random.default_rng(0).normal(size=(2, 50))
    table = {"y": truth, "p": guess, "sd": np.full(50, 1e-200)}
    result = heldout.evaluate(table, "regression", truth="y", prediction="p", uncertainty="sd")
    assert all(x.se is None or np.isfinite(x.se) for x in result.metrics.values())


def test_a_class_that_few_units_have_gets_the_interval_of_its_own_auc():
    table = classifier_table(600, units=30)
    table = table[(table["y"] != "c") | table["unit"].isin(["u0", "u1", "u2"])]
    among = classify(table, unit="unit").metrics["roc_auc[c]"]
    alone = classify(table.assign(y=table["y"] == "c"), score="p_c", unit="unit").metrics["roc_auc"]
    assert_same_estimates({"": among}, {"": alone})
