"""Quantiles, intervals, a rival's predictions, relative errors and correlations."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from mapie.metrics import regression as mapie
from scipy import stats
from sklearn import metrics as sk

import heldout
from bundle_edits import checked
from regression_tables import regress, values
from synthetic import assert_same_estimates, in_files


def forecasts(seed=0, rows=120):
    generator = np.random.default_rng(seed)
    middle = generator.normal(20, 3, rows).round(1)
    table = {"y": generator.normal(middle).round(1), "last": generator.normal(middle, 2)}
    table |= {"q_0.05": middle - 1.5, "q_0.5": middle, "q_0.95": middle + 1.5, "mu": middle}
    return pd.DataFrame(table | {"w": generator.integers(1, 4, rows), "site": np.arange(rows) % 2})


@given(st.integers(0, 10_000))
def test_values_match_scikit_learn_scipy_and_mapie(seed):
    table = forecasts(seed)
    y, mu, ends = table["y"], table["mu"], table[["q_0.05", "q_0.95"]].to_numpy()[..., None]
    expected = {
        "pinball[0.05]": sk.mean_pinball_loss(y, table["q_0.05"], alpha=0.05),
        "interval_coverage": mapie.regression_coverage_score(y, ends)[0],
        "interval_width": mapie.regression_mean_width_score(ends)[0],
        "interval_score": mapie.regression_mwi_score(y, ends, 0.9),
        "relative_mae": sk.mean_absolute_error(y, mu) / sk.mean_absolute_error(y, table["last"]),
        "mape": sk.mean_absolute_percentage_error(y, mu),
        "wape": sk.mean_absolute_error(y, mu) / y.abs().mean(),
        "pearson": stats.pearsonr(y, mu).statistic,
        "spearman": stats.spearmanr(y, mu).statistic,
    }
    found = values(regress(table, quantiles="q_*", baseline="last", also=list(expected)))
    assert {key: found[key] for key in expected} == pytest.approx(expected)


def test_whole_weights_repeat_rows():
    table, options = forecasts(), {"quantiles": "q_*", "also": ["pearson", "spearman", "wape"]}
    repeated = values(regress(table.loc[table.index.repeat(table["w"])], **options))
    weighted = values(regress(table, weight="w", **options))
    for percentile in ("median_offset", "robust_scatter"):  # which no scale of the weights may move
        assert weighted.pop(percentile) == pytest.approx(repeated.pop(percentile), abs=0.02)
    assert weighted == pytest.approx(repeated)


@pytest.mark.parametrize(
    "options", [{"quantiles": "q_*"}, {"lower": "q_0.05", "upper": "q_0.95", "nominal": 0.9}]
)
def test_a_forecast_needs_no_point_prediction(options, tmp_path):
    table, options = forecasts(), {"prediction": None, "by": "site", **options}
    result = regress(table, **options)
    assert "Predicted intervals" in heldout.figures(result)
    assert checked(heldout.save(result, tmp_path / "a"), strict=True).valid
    parts = regress(in_files(table, tmp_path / "parts"), **options)
    keys = ("interval_score", "interval_coverage")
    assert_same_estimates(*({key: x.metrics[key] for key in keys} for x in (result, parts)))


def test_crossing_quantiles_are_scored_as_given_with_a_finding():
    table = forecasts()
    table.loc[:9, "q_0.05"] += 2
    result = regress(table, quantiles="q_*")
    loss = sk.mean_pinball_loss(table["y"], table["q_0.05"], alpha=0.05)
    assert result.metrics["pinball[0.05]"].value == pytest.approx(loss)
    assert any("CROSS" in finding.code for finding in result.findings)


def test_a_rival_is_the_baseline_of_the_verdict():
    table = forecasts().assign(last=lambda x: x["y"] + 0.1)
    assert "worse" in regress(table, baseline="last").summary.verdict
    assert "worse" not in regress(table).summary.verdict


def test_a_true_zero_voids_only_mape():
    found = values(regress({"y": [0, 1, 2], "mu": [1, 1, 1]}, also=["mape", "wape"]))
    assert (found["mape"], found["wape"]) == (None, pytest.approx(2 / 3))


def test_an_interval_needs_its_level_and_both_ends():
    for options, message in (({"upper": "q_0.95"}, "nominal"), ({}, "both")):
        with pytest.raises(heldout.InputError, match=message):
            regress(forecasts(), lower="q_0.05", **options)


def test_too_many_quantiles_are_refused():
    table = {"y": [1.0, 2.0]} | {f"q_{x / 2000}": [1.0, 2.0] for x in range(1, 1002)}
    with pytest.raises(heldout.InputError, match="over 1,000 columns"):
        heldout.evaluate(table, "regression", truth="y", quantiles="q_*")
