"""Values that other packages computed on the diabetes data."""

import pandas as pd
import pytest

from regression_tables import regress


def assert_dorothy(estimates, expected, suffix=""):
    expected = {key: value for key, value in expected.items() if key not in ("n", "sd_ddof1")}
    assert len(expected) == 11
    assert {key: estimates[key + suffix].value for key in expected} == pytest.approx(expected, 1e-9)


def test_out_of_fold_predictions(reference, oracle):
    result = regress(
        reference / "oracles/diabetes_oof.csv", uncertainty="sd", by="sex", fold="fold"
    )
    assert_dorothy(result.metrics, oracle("diabetes_oof", "all.dorothy"))
    for sex in (1, 2):
        assert_dorothy(result.slice("sex", sex), oracle("diabetes_oof", f"sex_{sex}.dorothy"))
    coverage = oracle("diabetes_oof", "all.coverage")
    expected = {key: oracle("diabetes_oof", f"all.{key}") for key in ("gaussian_nll", "crps")}
    expected |= {"coverage_68": coverage["0.68"], "coverage_95": coverage["0.95"]}
    assert {key: result.metrics[key].value for key in expected} == pytest.approx(expected, 1e-9)


@pytest.mark.parametrize("supplied", [False, True])
def test_calibration_factor(reference, oracle, supplied):
    table = pd.read_csv(reference / "oracles/diabetes_oof.csv")
    table["split"] = table.fold.map(lambda fold: "calibration" if fold < 3 else "test")
    factor = oracle("diabetes_oof", "calibration.factor_from_folds_1_2")
    option = {"uncertainty_factor": factor} if supplied else {"calibrate": "scale"}
    metrics = regress(table, uncertainty="sd", split="split", **option).metrics
    assert_dorothy(metrics, oracle("diabetes_oof", "calibration.folds_3_5.dorothy"))
    ratio = metrics["z_robust_scatter[raw]"].value / metrics["z_robust_scatter"].value
    assert ratio == pytest.approx(factor, 1e-9)


@pytest.mark.parametrize("truth", ["y", "y_norm"])
@pytest.mark.parametrize("suffix", ["", "_norm"])
def test_log10_normalisation_from_columns_in_either_units(reference, oracle, truth, suffix):
    centre, scale = map(oracle("diabetes_log10", "normalizer").get, ("log10_median", "log10_iqr"))
    result = regress(
        reference / "oracles/diabetes_log10.csv",
        truth=truth,
        prediction=f"mu{suffix}",
        uncertainty=f"sd{suffix}",
        split="split",
        normalize="log10" if truth == "y" else f"log10:{centre}:{scale}",
        truth_space="physical" if truth == "y" else "normalized",
        prediction_space="normalized" if suffix else "physical",
    )
    assert_dorothy(result.metrics, oracle("diabetes_log10", "test.physical.dorothy"))
    expected = oracle("diabetes_log10", "test.normalized.dorothy")
    assert_dorothy(result.metrics, expected, "[normalized]")
    used = result.summary.details["targets"][0]["normalization"]
    assert (used["centre"], used["scale"]) == pytest.approx((centre, scale), 1e-9)
