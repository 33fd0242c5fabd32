import json
import math
import tracemalloc
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cosine
from sklearn import metrics as sk

import heldout
from heldout.testing import checks
from heldout_reconstruction import errors


def close(expected):
    return pytest.approx(expected, rel=1e-9, abs=0)


def evaluate(table, **options):
    result = heldout.evaluate(
        table, "reconstruction", **{"truth": "t", "prediction": "p"} | options
    )
    assert [one.message for one in result.findings if one.code.endswith("_FAILED")] == []
    return result


def of(truth, prediction, **options):
    return evaluate({"t": np.array(truth), "p": np.array(prediction)}, **options)


def values(result, *keys):
    return [result.metrics[key].value for key in keys]


def codes(result):
    return {finding.code for finding in result.findings}


def synthetic(rows=60, width=5):
    generator = np.random.default_rng(0)
    truth = generator.random((rows, width))
    return {
        "t": truth,
        "p": truth + generator.normal(0.02, 0.1, truth.shape),
        "w": generator.integers(1, 4, rows),
        "subject": np.arange(rows) // 3,
        "split": np.where(np.arange(rows) < rows // 3, "train", "test"),
    }


def named(truth, prediction):
    sides = {"x_{}": truth, "x_{}_hat": prediction}
    return {form.format(k): m[:, k] for form, m in sides.items() for k in range(m.shape[1])}


def test_gasoline(reference, oracle):
    spectra = pd.read_csv(reference / "oracles" / "gasoline_spectra.csv", dtype=str)
    rebuilt = pd.read_csv(reference / "oracles" / "gasoline_pca3_test.csv", dtype=str)
    rebuilt.columns = rebuilt.columns.str.replace("nm_", "pca_")
    table = spectra.merge(rebuilt, how="left", on="id")
    result = evaluate(table, truth="nm_*", prediction="pca_*", split="split")
    expected = oracle("gasoline", "pca3.test")
    expected["mean_row_rmse"] = expected.pop("mean_of_per_spectrum_rmse")
    assert values(result, *expected) == close(list(expected.values()))
    angle = oracle("gasoline", "pca3.test.spectral_angle")
    assert values(result, "spectral_angle") == close([angle["mean_rad"]])
    rows = result.predictions[50:]
    assert list(rows.rmse) == close(oracle("gasoline", "pca3.test.per_spectrum_rmse"))
    assert list(rows.spectral_angle) == close(
        oracle("gasoline", "pca3.test.per_spectrum_angle_rad")
    )
    assert rows.spectral_angle.median() == close(angle["median_rad"])
    assert result.baselines[0].baseline == close(
        oracle("gasoline", "training_mean_spectrum.test.rmse")
    )


@pytest.mark.parametrize("piece", [1, 1 << 16])
@pytest.mark.parametrize("weight", [None, "w"])
def test_against_scikit_learn_and_scipy(piece, weight, monkeypatch):
    monkeypatch.setattr(errors, "_PIECE_VALUES", piece)
    table = synthetic()
    result = evaluate(table, weight=weight, split="split")
    truth, prediction = table["t"][20:], table["p"][20:]
    weights = table[weight][20:] if weight else None
    each = {"sample_weight": weights, "multioutput": "raw_values"}
    expected = {
        "rmse": sk.root_mean_squared_error(truth, prediction, **each),
        "mae": sk.mean_absolute_error(truth, prediction, **each),
        "bias": np.average(prediction - truth, 0, weights),
        "mean_truth": np.average(truth, 0, weights),
        "mean_prediction": np.average(prediction, 0, weights),
    }
    for name, column in expected.items():
        assert list(result.tables["feature_errors"][name]) == close(list(column))
    angles = [np.arccos(1 - cosine(*pair)) for pair in zip(truth, prediction, strict=True)]
    assert values(result, "rmse", "mae", "bias", "spectral_angle") == close(
        [
            np.sqrt(sk.mean_squared_error(truth, prediction, sample_weight=weights)),
            expected["mae"].mean(),
            expected["bias"].mean(),
            np.average(angles, weights=weights),
        ]
    )


@pytest.mark.parametrize("options", [{}, {"unit": "subject", "weight": "w"}], ids=str)
def test_conforms(options):
    for check in checks("reconstruction", synthetic(), truth="t", prediction="p", **options):
        check()


@given(st.integers(-14, -1), st.integers(-200, 100), st.integers(-200, 100))
def test_tiny_angles_keep_their_digits_at_any_scale(power, one, other):
    angle = 10.0**power
    prediction = np.array([[np.cos(angle), np.sin(angle)]]) * 10.0**other
    assert values(of([[10.0**one, 0]], prediction), "spectral_angle") == close([angle])


def test_parallel_and_opposed_spectra():
    truth = synthetic()["t"]
    assert values(of(truth, truth), "spectral_angle", "rmse") == [0, 0]
    assert values(of(truth, 3 * truth), "spectral_angle")[0] < 1e-15
    assert values(of(truth, -3 * truth), "spectral_angle")[0] == pytest.approx(np.pi, abs=1e-14)


def test_a_blank_truth_is_left_out_of_the_angle_and_counted():
    result = of([[1, 0], [0, 0]], [[1, 1], [1, 1]])
    assert values(result, "spectral_angle", "zero_norm_spectra", "mae") == close(
        [np.pi / 4, 1, 0.75]
    )
    assert "ZERO_NORM_SPECTRA" in codes(result)
    assert "every true row" in of([[0, 0]], [[1, 1]]).metrics["spectral_angle"].reason


def test_a_blank_prediction_voids_the_angle_alone():
    result = of([[1, 0], [0, 1]], [[0, 0], [0, 1]])
    assert values(result, "spectral_angle", "zero_norm_spectra", "rmse") == [None, 1, 0.5]
    assert "a prediction has zero norm" in result.metrics["spectral_angle"].reason


def test_single_precision_and_whole_numbers_are_scored_in_double():
    assert values(of(np.uint8([[200, 0]]), np.uint8([[0, 100]])), "bias") == [-50]
    big = np.float32([[2.0**100, 0]])
    assert values(of(big, big[:, ::-1]), "rmse", "spectral_angle") == close([2.0**100, np.pi / 2])


def test_features_pair_by_name_even_where_one_pattern_covers_the_other():
    table = synthetic()
    backwards = dict(reversed(named(table["t"], table["p"]).items()))
    result = evaluate(backwards, truth="x_*", prediction="x_*_hat")
    assert values(result, "rmse") == close(values(evaluate(table), "rmse"))
    assert list(result.tables["feature_errors"].feature) == list("43210")


def test_a_matrix_pairs_with_named_columns_by_position_and_says_so():
    table = synthetic()
    result = evaluate(table | named(table["t"], table["p"]), prediction="x_*_hat")
    assert result.metrics == evaluate(table).metrics
    assert "FEATURES_BY_POSITION" in codes(result)


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({}, {"prediction": None}, "Name both"),
        ({}, {"prediction": "T"}, "are both"),
        ({"p": np.ones((2, 3))}, {}, "truth has 2 features and prediction has 3"),
        ({"p": np.array([[1, 1], [1, np.nan]])}, {}, "row 2: a value of 'p' is missing"),
        ({"p": np.array([[1, 1], [1, np.inf]])}, {}, "row 2: the value is infinite"),
        ({"t": np.array([[1, np.nan]] * 2)}, {}, "features '2' have no truth in any row"),
        ({}, {"prediction_space": "snv"}, "space 'native' and the prediction in 'snv'"),
        (
            dict.fromkeys(["a_1", "a_2", "b_1", "b_3"], (1, 2)),
            {"truth": "a_*", "prediction": "b_*"},
            r"only 'a_\*' has '2'; only 'b_\*' has '3'",
        ),
    ],
)
def test_refused(columns, options, message):
    with pytest.raises(heldout.InputError, match=message):
        evaluate({"t": np.eye(2), "p": np.ones((2, 2))} | columns, **options)


def test_rows_with_gaps_are_counted():
    table = synthetic()
    table["t"][0, 1] = table["p"][1, 2] = np.nan
    result = evaluate(table, drop_missing=True)
    counts = result.summary.counts["all"]
    assert (counts.without_truth, counts.without_prediction) == (1, 1)
    assert result.metrics == of(table["t"][2:], table["p"][2:]).metrics


def test_the_result_names_its_coordinates():
    assert evaluate(synthetic()).summary.details["space"] == "native"
    result = evaluate(synthetic(), truth_space="snv", prediction_space="SNV")
    assert "snv coordinates, not the native" in result.summary.details["space_note"]
    assert "TRANSFORMED_SPACE" in codes(result)


def test_best_and_worst_rows_are_test_rows():
    table = synthetic()
    table["p"][[0, 30]] += 5
    table["p"][40] = table["t"][40]
    sheet = evaluate(table, split="split").tables["extreme_rows"]
    for kind, row in (("best", 40), ("worst", 30)):
        first = sheet[(sheet.kind == kind) & (sheet["rank"] == 1)]
        assert set(first.row) == {row + 1}
        assert list(first.prediction) == list(table["p"][row])


def test_the_baseline_is_the_mean_of_the_training_rows():
    table = synthetic()
    found = evaluate(table, split="split", weight="w").baselines[0]
    mean = np.tile(np.average(table["t"][:20], 0, table["w"][:20]), (40, 1))
    squared = sk.mean_squared_error(table["t"][20:], mean, sample_weight=table["w"][20:])
    assert (found.baseline, found.verdict) == (close(np.sqrt(squared)), "better")
    assert "training rows" in found.reference
    assert "test rows" in evaluate(table).baselines[0].reference


def test_array_files_and_a_bundle_that_outlives_them(cli, tmp_path):
    table = synthetic(width=6)
    np.save(tmp_path / "t.npy", table["t"].reshape(-1, 2, 3))
    np.savez(tmp_path / "all.npz", **table)
    pd.DataFrame({"subject": table["subject"]}).to_csv(tmp_path / "rows.csv", index=False)
    flags = ["--truth", tmp_path / "t.npy", "--prediction", f"{tmp_path}/all.npz:p", "--json"]
    flags += ["--unit", "subject", "--out", tmp_path / "b"]
    printed = json.loads(cli("evaluate", "reconstruction", tmp_path / "rows.csv", *flags).stdout)
    expected = evaluate(tmp_path / "all.npz", unit="subject").metrics["rmse"]
    assert printed["metrics"]["rmse"]["high"] == expected.high
    (tmp_path / "t.npy").unlink()
    cli("validate", tmp_path / "b", "--recompute")


@pytest.mark.parametrize("split", [None, "split"])
def test_no_matrix_is_copied_twice(split, monkeypatch):
    monkeypatch.setattr(errors, "_PIECE_VALUES", 1 << 13)
    table = synthetic(4000, 200)
    evaluate(synthetic(), split=split)
    tracemalloc.start()
    try:
        evaluate(table, split=split)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 1.25 * 2 * table["t"].nbytes


@given(st.integers(-12, 0), st.floats(-3, 3).filter(lambda scale: abs(scale) > 0.01))
def test_angles_of_scaled_and_nudged_rows_against_exact_fractions(power, scale):
    generator = np.random.default_rng(0)
    truth = generator.random(6)
    prediction = scale * truth + generator.normal(0, 10.0**power, 6)
    t, p = (np.array([Fraction(x) for x in side]) for side in (truth, prediction))
    exact = math.atan2(math.sqrt((t @ t) * (p @ p) - (t @ p) ** 2), t @ p)
    found = values(of([truth], [prediction]), "spectral_angle")[0]
    assert found == pytest.approx(exact, rel=1e-11, abs=1e-15)


def test_rows_that_tie_up_to_rounding_are_shown_in_order():
    truth = np.random.default_rng(0).random((50, 4))
    sheet = of(truth, truth + 0.1).tables["extreme_rows"]
    assert sheet.drop_duplicates(["kind", "rank"]).row.tolist() == [1, 2, 3] * 2


def test_images_must_have_their_axes_in_one_order(tmp_path):
    images = np.random.default_rng(0).random((5, 4, 6, 3))
    np.save(tmp_path / "first.npy", first := np.moveaxis(images, 3, 1))
    for prediction in ("p", tmp_path / "first.npy"):
        with pytest.raises(heldout.InputError, match=r"shape \(4, 6, 3\).*\(3, 4, 6\)"):
            evaluate({"t": images, "p": first}, prediction=prediction)
    for alike in (images.reshape(5, -1), images[:, None]):
        assert values(evaluate({"t": images, "p": alike}), "rmse") == [0]
