import json

import numpy as np
import pytest

import heldout
from regression_tables import STARS, regress, simple, stars, values


def biases(table, **options):
    return values(regress(table, metric="bias", **options))


@pytest.mark.parametrize(
    ("truth", "prediction", "uncertainty"),
    [("y_*", "mu_*", "s_*"), ("y_*", "y_pred_*", "y_pred_*_err"), ("*", "*_hat", "*_hat_sd")],
)
def test_targets_bind_by_name_and_the_longer_pattern_wins(truth, prediction, uncertainty):
    table = {"id": ["r1", "r2"]}
    for pattern, columns in (
        (truth, {"a": [1, 2], "b": [10, 20]}),
        (prediction, {"B": [12, 22], "a": [2, 3]}),
        (uncertainty, {"b": [4, 4], "a": [1, 1]}),
    ):
        table |= {pattern.replace("*", name): column for name, column in columns.items()}
    found = values(regress(table, truth=truth, prediction=prediction, uncertainty=uncertainty))
    found = {key.lower(): value for key, value in found.items()}
    assert [found[key] for key in ("bias[a]", "bias[b]", "z_median[b]")] == [1, 2, 0.5]


HEADS = {
    "apogee_teff": [10, 20, np.nan],
    "apogee_logg": [1, 2, 3],
    "galah_teff": [np.nan, np.nan, 33],
    "mu_apogee_teff": [11, 21, 0],
    "mu_apogee_logg": [1, 2, 3],
    "mu_galah_teff": [0, 0, 30],
    "shared_teff": [12, 22, 32],
    "shared_logg": [2, 3, 4],
}


@pytest.mark.parametrize(
    ("prediction", "expected"), [("mu_{head}_*", [1, 0, -3]), ("shared_*", [2, 1, -1])]
)
def test_heads_are_scored_on_their_own_labels(prediction, expected):
    result = regress(HEADS, truth="{head}_*", prediction=prediction, head=["apogee", "galah"])
    counts = {name: count.rows for name, count in result.summary.counts.items()}
    assert counts == {"apogee_teff": 2, "apogee_logg": 3, "galah_teff": 1}
    assert [result.metrics[f"bias[{name}]"].value for name in counts] == expected


def test_heads_of_one_parameter():
    found = biases(HEADS, truth="{head}_teff", prediction="shared_teff", head=["apogee", "galah"])
    assert found == {"bias[apogee]": 2, "bias[galah]": -1}


def test_target_chooses_among_columns_that_do_not_all_pair_up():
    table = stars().drop(columns="mu_logg")
    assert list(biases(table, **STARS, target="TEFF")) == ["bias[teff]"]


def test_a_mask_hides_placeholders():
    table = {"y": [100, -9999, 1000], "mu": [110, 500, 1010], "ok": [1, 0, 1]}
    result = regress(table, mask="ok", normalize="log10:2:1")
    assert (result.metrics["bias"].value, result.summary.counts["all"].without_truth) == (10, 1)


def test_a_target_without_labels_is_undefined_and_the_others_stand():
    result = regress(stars().assign(y_teff=np.nan), **STARS)
    assert result.metrics["rmse[teff]"].value is None
    assert result.summary.counts["teff"].rows == 0
    assert result.metrics["rmse[logg]"].value > 0


def test_matrices_give_one_target_per_column(tmp_path):
    truth = np.arange(12.0).reshape(4, 3)
    np.save(tmp_path / "mu.npy", truth + np.arange(3))
    result = regress({"y": truth}, prediction=tmp_path / "mu.npy", metric="bias", report=False)
    assert values(result) == {"bias[0]": 0, "bias[1]": 1, "bias[2]": 2}
    assert heldout.load(heldout.save(result, tmp_path / "run")).prepared().targets[2].name == "2"


def test_a_missing_uncertainty_is_a_missing_prediction():
    table = {"y": [1, 2, 3], "mu": [2, 3, 9], "s": [1, 1, np.nan]}
    with pytest.raises(heldout.InputError, match=r"row 3.*'s'.*drop_missing"):
        regress(table)
    assert biases(table, drop_missing=True) == {"bias": 1}


@pytest.mark.parametrize(
    ("changes", "options", "message"),
    [
        ({"s_teff": 0.0}, {}, "column 's_teff', row 1: the uncertainty 0.0 is not positive"),
        ({"s_logg": -1.0}, {}, "is not positive"),
        ({"mu_teff": np.inf}, {}, "infinite"),
        ({"mu_feh": 1.0}, {}, "'feh' has no truth: there is no column 'y_feh'"),
        ({"y_feh": 1.0}, {}, "'feh' has no prediction"),
        ({"y_feh": 1.0, "mu_feh": 1.0}, {}, "'feh' has no uncertainty"),
        ({"y_TEFF": 1.0}, {}, "name one target"),
        ({"ok": np.nan}, {"mask": "ok"}, "the flag is missing"),
        ({}, {"truth": None}, "Name the true"),
        ({}, {"truth": "y_teff"}, "Give both as patterns"),
        ({}, {"uncertainty": "s_teff", "truth": "*", "prediction": "*"}, "name no target"),
        ({}, {"head": "apogee"}, "Give both or neither"),
        ({}, {"target": "tef"}, "Did you mean 'teff'"),
        ({}, {"normalize": "tef=log10"}, "Did you mean 'teff'"),
        ({}, {"normalize": "ln"}, "cannot use 'ln'"),
        ({}, {"normalize": "linear:1"}, "cannot use"),
        ({}, {"normalize": "linear:1:0"}, "positive scale"),
        ({}, {"normalize": "linear:nan:1"}, "cannot use"),
        ({}, {"normalize": ["teff=log10", "Teff=linear"]}, "Keep one"),
        ({}, {"normalize": "linear"}, "no row that split marks as train"),
        ({"y_logg": 2.0}, {"normalize": "linear", "split": "split"}, "interquartile range"),
        ({"mu_teff": -1.0}, {"normalize": "teff=log10:3:1"}, "-1.0 has no log10"),
        ({}, {"prediction_space": "normalized"}, "has no normalisation"),
        ({}, {"truth_space": "normalized", "normalize": "linear"}, "normalised already"),
        ({}, {"prediction_space": "normalized", "normalize": "log10:3:1"}, "out of range"),
        ({}, {"uncertainty_factor": "0"}, "positive number"),
        ({}, {"uncertainty_factor": "teff=wide"}, "positive number"),
        ({}, {"uncertainty_factor": 2, "calibrate": "scale"}, "Keep one"),
        ({}, {"uncertainty": None, "calibrate": "scale"}, "Name its column"),
    ],
)
def test_bad_input_is_refused(changes, options, message):
    with pytest.raises(heldout.InputError, match=message):
        regress(stars().assign(**changes), **(STARS | options))


def test_matrices_of_different_widths_are_refused():
    with pytest.raises(heldout.InputError, match="'y' has 3, 'mu' has 2"):
        regress({"y": np.ones((4, 3)), "mu": np.ones((4, 2))})


def test_command_line_and_config_agree(cli, tmp_path):
    simple().to_csv(tmp_path / "t.csv", index=False)
    (tmp_path / "run.toml").write_text(
        'task = "regression"\ntable = "t.csv"\ntruth = "y"\nprediction = "mu"\n'
        'uncertainty = "s"\nnormalize = "linear:10:2"\nuncertainty_factor = 1.5\n'
    )
    flags = "--truth y --prediction mu --uncertainty s --normalize linear:10:2"
    flags += " --uncertainty-factor 1.5 --json"
    direct = json.loads(cli("evaluate", "regression", tmp_path / "t.csv", *flags.split()).stdout)
    assert "z_median[normalized,raw]" in direct["metrics"]
    assert json.loads(cli("run", tmp_path / "run.toml", "--json").stdout) == direct
