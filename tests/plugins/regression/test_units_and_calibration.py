import numpy as np
import pytest
from sklearn.preprocessing import RobustScaler

import heldout
from regression_tables import STARS, dorothy, regress, simple, stars, values


def test_linear_units_rescale_errors_and_leave_z_alone():
    found = values(regress(simple(), normalize="linear:10:4"))
    for key in ("rmse", "bias", "robust_scatter", "pred_unc_p50", "crps"):
        assert found[f"{key}[normalized]"] == pytest.approx(found[key] / 4)
    for key in ("z_median", "z_robust_scatter", "r2", "coverage_68"):
        assert found[f"{key}[normalized]"] == pytest.approx(found[key])


def test_fitted_log10_matches_a_robust_scaler_and_converts_both_ways():
    table = stars().dropna()
    scaler = RobustScaler().fit(np.log10(table.y_teff[table.split == "train"].to_numpy()[:, None]))
    y, mu = (scaler.transform(np.log10(table[[n]].to_numpy()))[:, 0] for n in ("y_teff", "mu_teff"))
    s = table.s_teff.to_numpy() / (table.mu_teff.to_numpy() * np.log(10) * scaler.scale_)
    options = {**STARS, "split": "split", "normalize": ["linear", "teff=log10"], "target": "teff"}
    found, test = values(regress(table, **options)), table.split == "test"
    for key, value in dorothy(y[test], mu[test], s[test]).items():
        assert found[f"{key}[teff,normalized]"] == pytest.approx(value, 1e-9)
    back = regress(table.assign(mu_teff=mu, s_teff=s), **options, prediction_space="normalized")
    assert values(back) == pytest.approx(found, 1e-9)
    np.testing.assert_allclose(back.predictions.physical_prediction_teff, table.mu_teff)
    np.testing.assert_allclose(back.predictions.physical_uncertainty_teff, table.s_teff)


def test_heads_share_a_fitted_normalisation_unless_named():
    table = {"a_t": [0, 4, 1], "b_t": [8, 12, 1], "mu_t": [1, 1, 1]}
    table["split"] = ["train", "train", "test"]

    def centres(normalize):
        options = {"truth": "{head}_*", "prediction": "mu_*", "head": ["a", "b"], "split": "split"}
        targets = regress(table, **options, normalize=normalize).summary.details["targets"]
        return [target["normalization"]["centre"] for target in targets]

    assert centres("t=linear") == [6, 6]
    assert centres(["t=linear", "b_t=linear"]) == [2, 10]


def test_each_fold_is_scaled_by_the_others():
    table = simple(spread=2)
    result = regress(table, fold="fold", unit="unit", calibrate="scale")
    for fold in range(4):
        own, others = table.fold == fold, table[table.fold != fold]
        factor = dorothy(others.y, others.mu, others.s)["z_robust_scatter"]
        np.testing.assert_allclose(
            result.predictions.calibrated_uncertainty[own], table.s[own] * factor
        )
    assert result.metrics["z_robust_scatter[raw]"].low > 1.5
    assert result.metrics["z_robust_scatter"].value == pytest.approx(1, abs=0.1)
    assert result.summary.differences["gaussian_nll[raw]"].high < 0


def test_the_factor_is_fitted_in_normalised_units():
    table = simple().assign(split=np.tile(["calibration", "test"], 100))
    table[["y", "mu"]] += 5
    result = regress(table, split="split", normalize="log10:1:0.2", calibrate="scale")
    rows = table[table.split == "calibration"]
    factor = dorothy(np.log(rows.y), np.log(rows.mu), rows.s / rows.mu)["z_robust_scatter"]
    found = values(result)
    assert found["pred_unc_p50"] / found["pred_unc_p50[raw]"] == pytest.approx(factor)


def test_one_fitting_row_leaves_the_uncertainty_alone():
    table = simple(20).assign(split=["calibration"] + ["test"] * 19)
    result = regress(table, split="split", calibrate="scale")
    assert result.metrics["pred_unc_p50"] == result.metrics["pred_unc_p50[raw]"]
    assert any("c stays 1" in finding.message for finding in result.findings)


def test_nothing_calibrates_itself():
    with pytest.raises(heldout.InputError, match="fold"):
        regress(simple(), calibrate="scale")


def test_a_supplied_factor_applies_to_the_target_that_it_names():
    found = values(regress(stars(), **STARS, uncertainty_factor="teff=2"))
    assert found["z_robust_scatter[teff]"] == pytest.approx(found["z_robust_scatter[teff,raw]"] / 2)
    assert "z_robust_scatter[logg,raw]" not in found


def test_frozen_factors_rescale_new_predictions_with_or_without_truth(tmp_path):
    fitted = regress(
        stars().assign(fold=np.arange(200) % 2),
        **STARS,
        fold="fold",
        calibrate="scale",
        report=False,
    )
    file, new = heldout.save(fitted, tmp_path / "run") / "calibration.json", stars(seed=1)
    known = stars().dropna(subset="y_teff")
    factor = dorothy(known.y_teff, known.mu_teff, known.s_teff)["z_robust_scatter"]
    scored = regress(new, **STARS, calibrate=file).predictions
    unlabelled = heldout.apply_calibration(
        new.drop(columns=["y_teff", "y_logg"]), file, prediction="mu_*", uncertainty="s_*"
    )
    assert list(unlabelled) == ["calibrated_uncertainty_teff", "calibrated_uncertainty_logg"]
    for frame in (scored, unlabelled):
        np.testing.assert_allclose(frame.calibrated_uncertainty_teff, new.s_teff * factor)


def test_a_target_with_no_calibration_label_keeps_its_uncertainties(tmp_path):
    table = stars().replace({"train": "calibration"})
    table.loc[table.split == "calibration", "y_logg"] = np.nan
    result = regress(table, **STARS, split="split", calibrate="scale", report=False)
    found = values(result)
    assert found["pred_unc_p50[logg]"] == found["pred_unc_p50[logg,raw]"]
    assert found["pred_unc_p50[teff]"] != found["pred_unc_p50[teff,raw]"]
    assert any("c stays 1" in finding.message for finding in result.findings)
    assert heldout.validate(heldout.save(result, tmp_path / "run"), recompute=True)[0].valid
