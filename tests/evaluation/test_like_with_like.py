"""What is compared, frozen or written up must be what it is said to be."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.dummy import DummyClassifier

import heldout
from heldout.report.paper import methods
from synthetic import in_files


def table(rows=600):
    x, noise, other = np.random.default_rng(0).normal(size=(3, rows))
    columns = {"x": x, "y": x + noise, "sick": x + noise > 0, "p": expit(1.7 * x)}
    columns |= {"old": other, "older": 2 * other, "s": np.full(rows, 0.5), "e": np.abs(other)}
    return pd.DataFrame(columns).assign(id=np.arange(rows), fold=np.arange(rows) % 3)


TABLE = table()
classify = partial(heldout.evaluate, task="classification", truth="sick", probabilities="p")
regress = partial(heldout.evaluate, task="regression", truth="y", prediction="x")


def test_a_comparison_gives_each_models_interval_at_its_own_level():
    narrow, usual = classify(TABLE, level=0.5), classify(TABLE)
    metrics = heldout.compare({"a": narrow, "b": usual}, level=0.99).metrics
    right = classify(TABLE, level=0.99).metrics
    for key in ("accuracy", "roc_auc"):
        assert metrics["a"][key] == metrics["b"][key] == right[key]


@pytest.mark.parametrize(
    ("run", "key", "one", "other"),
    [
        (regress, "relative_mae", {"baseline": "old"}, {"baseline": "older"}),
        (partial(regress, uncertainty="s"), "crps", {}, {"label_error": "e"}),
        (partial(classify, fold="fold"), "set_size", {"conformal": 0.8}, {"conformal": 0.95}),
    ],
)
@pytest.mark.parametrize("parts", [False, True])
def test_settings_of_the_scoring_make_no_model_better(run, key, one, other, parts, tmp_path):
    source = in_files(TABLE, tmp_path / "parts", 2) if parts else TABLE
    assert key not in heldout.compare(run(source, **one), run(source, **other)).differences
    assert heldout.compare(run(source, **other), run(source, **other)).differences[key].value == 0


def test_another_censoring_curve_makes_no_model_better():
    rows = TABLE.assign(time=np.exp(-TABLE["y"]), event=TABLE["old"] > -0.5, s_1=1 - TABLE["p"])
    options = {"time": "time", "event": "event", "risk": "x", "survival": "s_*", "fold": "fold"}
    each = [
        heldout.evaluate(rows, "survival", censoring=x, **options) for x in ("scored", "training")
    ]
    assert list(heldout.compare(each).differences) == ["concordance"]


@pytest.mark.parametrize(
    ("frozen", "asked"),
    [
        ({"threshold": "specificity=0.9"}, {"threshold": "sensitivity=0.95"}),
        ({"conformal": 0.9}, {"conformal": 0.99}),
        ({"conformal": 0.9}, {"conformal_score": "aps"}),
    ],
)
def test_what_was_frozen_for_one_goal_does_not_serve_another(frozen, asked, tmp_path):
    file = str(
        heldout.save(classify(TABLE[:300], fold="fold", report=False, **frozen), tmp_path / "a")
        / "calibration.json"
    )
    with pytest.raises(heldout.InputError, match="It was fitted for that"):
        classify(TABLE[300:], calibrate=file, **frozen | asked)
    assert "calibrated" not in methods(classify(TABLE[300:], calibrate=file, **frozen))


def test_a_frozen_factor_keeps_what_was_added_to_the_uncertainty():
    added = {"scatter_floor": "0.4", "label_error": "e"}
    result = regress(TABLE[:300], uncertainty="s", fold="fold", calibrate="scale", **added)
    factor = result.documents["calibration"].targets[0].parameters["factor"]
    apply = partial(heldout.apply_calibration, calibration=result, prediction="x", uncertainty="s")
    new = TABLE[300:].drop(columns="y")
    floor = np.hypot(0.5, 0.4)
    np.testing.assert_allclose(
        apply(new)["calibrated_uncertainty"], factor * np.hypot(floor, new["e"])
    )
    np.testing.assert_allclose(
        apply(new.drop(columns="e"))["calibrated_uncertainty"], factor * floor
    )


def test_the_methods_describe_each_model():
    first = classify(TABLE, threshold=0.3, fold="fold", conformal=0.9)
    second = classify(TABLE, threshold=0.6, fold="fold", conformal=0.9, calibrate="isotonic")
    text = methods(heldout.compare({"a": first, "b": second}))
    shared, _, own = text.partition("For a:")
    assert "Conformal sets for 0.9 coverage" in shared
    assert own.index("0.3") < own.index("For b:") < own.index("0.6") < own.index("isotonic")


@pytest.mark.parametrize("goal", [{"conformal": 0.9}, {"threshold": "specificity=0.9"}])
def test_a_training_run_fits_a_goal_inside_each_training_set(goal):
    options = {"truth": "sick", "features": "x", "model": DummyClassifier(), **goal}
    result = heldout.train(TABLE, "classification", **options)
    assert result.documents["calibration"].scheme == "calibration_rows"


def test_more_units_are_not_promised_to_settle_what_the_seeds_blur():
    def seeded(seed):
        noise = np.random.default_rng(seed).normal(size=(4, 1)) * TABLE["old"].to_numpy()
        rows = pd.concat([TABLE.assign(x=TABLE["x"] + x, seed=at) for at, x in enumerate(noise)])
        return regress(rows, id="id", repeat="seed")

    comparison = heldout.compare(seeded(1), seeded(2))
    gap = comparison.differences["mse"]
    assert (gap.verdict, gap.units_needed) == ("indistinguishable", None)
    assert "conditional on the fitted" not in methods(comparison)


def test_winning_most_folds_narrowly_does_not_make_up_for_a_heavy_loss():
    rows = TABLE.assign(x=TABLE["x"] + 5 * (TABLE["fold"] == 0))
    verdict = regress(rows, fold="fold").summary.verdict
    assert verdict.startswith("The model is worse than its baseline, winning 2 of 3")


def test_a_slice_that_is_wrong_in_every_row_alike_is_weak():
    rows = TABLE.assign(site=TABLE["id"] % 13)
    rows.loc[rows["site"] == 7, ["sick", "p"]] = True, 0.1
    (weak,) = (x for x in classify(rows, by="site").findings if x.code == "WEAK_SLICE")
    assert "site=7 has accuracy 0" in weak.message


def test_regression_refuses_a_recipes_output_against_native_truth():
    rows = {"x_a": TABLE["y"], "observed_a": TABLE["x"], "rebuilt_a": TABLE["x"] + 1}
    rows = pd.DataFrame(rows).assign(space="fitted recipe: scale")
    with pytest.raises(heldout.InputError, match="fitted recipe: scale"):
        regress(rows, truth="x_*", prediction="rebuilt_*")
    assert regress(rows, truth="observed_a", prediction="rebuilt_a").metrics[
        "mae"
    ].value == pytest.approx(1)


def test_an_auc_within_folds_is_not_compared_with_a_pooled_one():
    within, pooled = (classify(TABLE, fold="fold", pool_folds=x) for x in (False, True))
    compared = heldout.compare(within, pooled).differences
    assert "accuracy" in compared and "roc_auc" not in compared
    assert "roc_auc" in heldout.compare(within, classify(TABLE)).differences


def test_bunched_scores_in_parts_are_ranked_or_undefined(tmp_path):
    exact = classify(TABLE).metrics["roc_auc"].value
    rows = TABLE.assign(near_one=1 - 1e-7 * (1 - TABLE["p"]), far=1e6 + TABLE["p"])
    folder = in_files(rows, tmp_path / "parts")
    near, far = (
        classify(folder, probabilities=None, score=x).metrics["roc_auc"]
        for x in ("near_one", "far")
    )
    assert abs(near.value - exact) <= near.error_bound < 1e-3
    assert far.value is None and "subtract their mean" in far.reason


@pytest.mark.parametrize("extension", ["", ".PNG", ".ome.tif"])
def test_a_frozen_calibration_knows_augmented_copies_of_its_rows(extension, tmp_path):
    def named(suffix, **columns):
        return TABLE.assign(
            id=[f"v1.2/cell_{n}{suffix}{extension}" for n in TABLE["id"]], **columns
        )

    heldout.save(classify(named(""), id="id", fold="fold", calibrate="sigmoid"), tmp_path / "fit")
    frozen = {"id": "id", "calibrate": tmp_path / "fit" / "calibration.json"}
    for suffix, seen in (("_rot90", True), ("_other", False)):
        findings = classify(named(suffix, p=TABLE["p"] ** 1.1), **frozen).findings
        assert ("CALIBRATION_IDS_RECUR" in {x.code for x in findings}) == seen


@pytest.mark.parametrize("switch", [True, False])
def test_a_folder_is_no_switch(switch):
    options = {"truth": "sick", "features": "x", "model": DummyClassifier(), "save_fit": switch}
    with pytest.raises(heldout.InputError, match="save_fit is no switch"):
        heldout.train(TABLE, "classification", **options)
