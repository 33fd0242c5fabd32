import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, stats
from sklearn import metrics as sk

import heldout
from regression_tables import dorothy, regress, simple, stars, values


def test_values_match_numpy_scipy_and_scikit_learn():
    table = simple()
    y, mu, s = (table[name].to_numpy() for name in ("y", "mu", "s"))
    inside = {
        f"coverage_{level}": np.mean((low <= y) & (y <= high))
        for level in (68, 95)
        for low, high in [stats.norm.interval(level / 100, mu, s)]
    }
    expected = {
        **dorothy(y, mu, s),
        **inside,
        "mse": sk.mean_squared_error(y, mu),
        "r2": sk.r2_score(y, mu),
        "gaussian_nll": -stats.norm.logpdf(y, mu, s).mean(),
    }
    found = values(regress(table))
    assert found.keys() == {*expected, "crps"}
    assert {key: found[key] for key in expected} == pytest.approx(expected, rel=1e-11)


@pytest.mark.parametrize(("y", "mu", "s"), [(0, 0, 1), (3, 1, 0.5), (-2, 4, 7)])
def test_crps_is_its_defining_integral(y, mu, s):
    normal = stats.norm(mu, s)
    below = integrate.quad(lambda x: normal.cdf(x) ** 2, -np.inf, y)[0]
    above = integrate.quad(lambda x: normal.sf(x) ** 2, y, np.inf)[0]
    result = regress({"y": [y], "mu": [mu], "s": [s]})
    assert result.metrics["crps"].value == pytest.approx(below + above, rel=1e-7)


def test_weights_match_scikit_learn():
    table = simple().assign(w=np.random.default_rng(1).uniform(0.1, 3, 200))
    found = values(regress(table, weight="w"))
    for key, peer in (("r2", sk.r2_score), ("rmse", sk.root_mean_squared_error)):
        assert found[key] == pytest.approx(peer(table.y, table.mu, sample_weight=table.w))


def test_independent_rows_get_t_intervals_and_rmse_their_roots():
    table = simple()
    metrics = regress(table, interval="classical").metrics
    squares = stats.ttest_1samp((table.mu - table.y) ** 2, 0).confidence_interval()
    assert (metrics["mse"].low, metrics["mse"].high) == pytest.approx(squares)
    assert (metrics["rmse"].low, metrics["rmse"].high) == pytest.approx(np.sqrt(squares))
    assert all(one.low <= one.value <= one.high for one in metrics.values())


@pytest.mark.parametrize("rows", [200, 3000])
@pytest.mark.parametrize(("offset", "bias"), [(2.0**31, 0), (0, 2.0**31)])
def test_large_offsets_cost_no_digits(rows, offset, bias):
    table = simple(rows)
    table[["y", "mu"]] = (table[["y", "mu"]] * 1024).round() / 1024  # so that shifts are exact
    moved = table.assign(y=table.y + offset, mu=table.mu + offset + bias)
    for key in ["sd"] if bias else ["sd", "r2"]:
        one, other = (regress(x, metric=key).metrics[key] for x in (table, moved))
        assert (other.value, other.low) == pytest.approx((one.value, one.low), rel=1e-9)


def test_constant_truth_voids_only_r2_even_in_a_slice():
    table = simple()
    table.loc[table.site == "north", "y"] = 0.1
    north = regress(table, by="site").slice("site", "north")
    assert (north["r2"].value, north["r2"].reason) == (None, "the true values do not vary")
    assert north["rmse"].value > 0


def test_exact_predictions():
    found = values(regress({"y": [1, 2, 4.5], "mu": [1, 2, 4.5]}))
    assert found.pop("r2") == 1
    assert set(found.values()) == {0}


@given(st.lists(st.tuples(*[st.floats(-1e6, 1e6)] * 2), min_size=1, max_size=30))
def test_error_measures_keep_their_order(pairs):
    found = values(regress(pd.DataFrame(pairs, columns=["y", "mu"]), interval="none"))
    assert found["mse"] == pytest.approx(found["bias"] ** 2 + found["sd"] ** 2)
    assert abs(found["bias"]) - 1e-6 <= found["mae"] <= found["rmse"] + 1e-6


def test_overlapping_surveys_score_each_target_on_its_own_labels():
    table = stars()
    result = regress(table, truth="y_*", prediction="mu_*", uncertainty="s_*", by="in_*")
    assert (table.in_boss & table.in_desi).any()
    for name in ("teff", "logg"):
        known = table[f"y_{name}"].notna()
        assert result.summary.counts[name].rows == known.sum()
        assert result.summary.counts[name].without_truth == (~known).sum()
        for survey in ("boss", "desi"):
            rows = table[known & table[f"in_{survey}"]]
            found = result.slice("in_*", survey)
            for key, value in dorothy(*(rows[f"{x}_{name}"] for x in ("y", "mu", "s"))).items():
                assert found[f"{key}[{name}]"].value == pytest.approx(value, rel=1e-10)


def test_a_plugin_metric_that_raises_voids_only_itself():
    class Plugin:
        @heldout.hookimpl
        def heldout_metrics(self):
            return [heldout.Metric.mean_of("odd", lambda y: y, task="regression", better="none")]

    with heldout.using(Plugin(), "careless"):
        result = heldout.evaluate(simple(), "regression", truth="y", prediction="mu")
    assert result.metrics["odd"].value is None
    assert "plugin 'careless' raised TypeError" in result.metrics["odd"].reason
    assert result.metrics["rmse"].low > 0
    assert "METRIC_FAILED" in [finding.code for finding in result.findings]
