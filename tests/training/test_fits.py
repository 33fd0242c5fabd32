import json
import shutil

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import FunctionTransformer

import heldout
from training.support import SpyStep, features_table, scored, train

TABLE = features_table(classes=3)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """A calibrated fit on a single split, and its evaluation."""
    folder = tmp_path_factory.mktemp("fits") / "fit"
    keywords = {"recipe": ["scale", {"name": "select_best", "k": 3}], "calibrate": "temperature"}
    return folder, train(
        TABLE, splitter={"test_size": 0.25}, save_fit=folder, abstain=0.6, **keywords
    )


def test_a_saved_fit_repeats_the_scored_predictions(saved):
    folder, result = saved
    expected = scored(result)
    rows = TABLE[TABLE["id"].isin(expected["id"])].drop(columns=["y", "unit"])
    predicted = heldout.load_fit(folder).predict(rows[rows.columns[::-1]])
    np.testing.assert_allclose(predicted["probability_b"], expected["calibrated_b"])
    for column in ("id", "predicted_class", "abstained"):
        assert list(predicted[column]) == list(expected[column])
    sha256 = heldout.load_fit(folder).contract.model_sha256
    assert result.documents["training"].folds[0].model_sha256 == sha256


def test_cross_validation_saves_a_fit_on_all_rows_and_each_folds_on_request(tmp_path):
    result = train(TABLE, splitter={"folds": 2}, save_fit=tmp_path / "fit", save_fold_fits=True)
    x = TABLE.filter(like="x_").to_numpy()
    expected = LogisticRegression().fit(x, TABLE["y"]).predict_proba(x)[:, 0]
    np.testing.assert_allclose(
        heldout.load_fit(tmp_path / "fit").predict(TABLE)["probability_a"], expected
    )
    own = (scored(result)["fold"] == "2").to_numpy()
    predicted = heldout.load_fit(tmp_path / "fit" / "fold_2").predict(TABLE[own])
    np.testing.assert_allclose(predicted["probability_a"], scored(result)["probability_a"][own])
    with pytest.raises(heldout.LeakageError, match="use a fold's fit"):
        heldout.rank_for_annotation(tmp_path / "fit", TABLE, skip_held_out=True)


@pytest.mark.parametrize(
    ("table", "keywords", "message"),
    [
        (TABLE.drop(columns="x_2"), {}, "'x_2'"),
        (TABLE.assign(x_9=0.0), {}, "also takes in 'x_9'"),
        (TABLE, {"input_unit": "counts"}, "records no unit"),
        (TABLE.assign(x_1=np.nan), {}, "Prediction failed"),
    ],
)
def test_prediction_refuses_other_inputs(saved, table, keywords, message):
    with pytest.raises(heldout.InputError, match=message):
        heldout.load_fit(saved[0]).predict(table, **keywords)


def test_a_fit_that_was_changed_or_has_no_contract_is_refused(saved, tmp_path):
    folder = shutil.copytree(saved[0], tmp_path / "copy")
    (folder / "model.skops").write_bytes(b"something else")
    with pytest.raises(heldout.BundleError, match="has changed"):
        heldout.load_fit(folder)
    contract = json.loads((folder / "fit.json").read_text())
    del contract["inputs"]
    (folder / "fit.json").write_text(json.dumps(contract))
    with pytest.raises(heldout.BundleError, match="inputs"):
        heldout.load_fit(folder)
    (folder / "fit.json").unlink()
    with pytest.raises(heldout.InputError, match="contract"):
        heldout.load_fit(folder)


def test_unregistered_types_load_only_when_trusted(tmp_path):
    train(TABLE, recipe=[SpyStep()], splitter={"test_size": 0.25}, save_fit=tmp_path / "fit")
    with pytest.raises(heldout.InputError, match=r"training\.support\.SpyStep.*--trust"):
        heldout.load_fit(tmp_path / "fit")
    fit = heldout.load_fit(
        tmp_path / "fit", trust=["training.support.SpyStep", "builtins.frozenset"]
    )
    assert len(fit.predict(TABLE)) == 120


def test_what_cannot_be_saved_is_refused_before_training(tmp_path):
    with pytest.raises(heldout.InputError, match="without pickle"):
        train(TABLE, recipe=[FunctionTransformer(lambda x: x)], save_fit=tmp_path / "fit")


def test_a_spectral_fit_demands_its_bands_and_unit_and_names_its_space(tmp_path):
    spectra, bands = np.random.default_rng(0).uniform(1, 2, (40, 4)), [400, 500, 600, 800]
    keywords = {"recipe": ["snv", "derivative"], "model": {"name": "pca", "n_components": 2}}
    result = heldout.train(
        {"s": spectra},
        "spectral",
        truth="s",
        wavelengths=bands,
        radiometric_unit="reflectance",
        save_fit=tmp_path / "fit",
        **keywords,
    )
    assert result.summary.details["wavelength_range"] == [450, 700]
    fit = heldout.load_fit(tmp_path / "fit")
    predicted = fit.predict({"s": spectra}, input_unit="reflectance", wavelengths=bands)
    slope = np.diff(stats.zscore(spectra, axis=1, ddof=1))[:, 2] / 200
    np.testing.assert_allclose(predicted["observed_700"], slope)
    assert (
        set(predicted["space"]) == {fit.contract.output_space} == {"fitted recipe: snv, derivative"}
    )
    for table, unit, axis, message in [
        (spectra, "radiance", bands, "the fit takes 'reflectance'"),
        (spectra, None, bands, "Declare"),
        (spectra, "reflectance", [400, 500, 600, 801], "not the fit's"),
        (spectra, "reflectance", None, "does not name its bands"),
        (spectra[:, :3], "reflectance", bands, "the fit needs 4"),
    ]:
        with pytest.raises(heldout.InputError, match=message):
            fit.predict({"s": table}, input_unit=unit, wavelengths=axis)


def test_a_fit_on_bands_is_not_saved_without_a_unit(tmp_path):
    with pytest.raises(heldout.InputError, match="input_unit"):
        train(TABLE, recipe=["derivative"], save_fit=tmp_path / "fit")


def test_a_cox_fit_loads_without_further_trust(tmp_path):
    pytest.importorskip("sksurv")
    table = TABLE.assign(days=np.exp(-TABLE["amount"]), event=np.arange(120) % 5 > 0)
    keywords = {"time": "days", "event": "event", "horizons": 1, "splitter": {"test_size": 0.25}}
    result = train(table, "survival", model="cox", save_fit=tmp_path / "fit", **keywords)
    predicted = heldout.load_fit(tmp_path / "fit").predict(
        table[table["id"].isin(scored(result)["id"])]
    )
    np.testing.assert_allclose(predicted["survival_at_1"], scored(result)["survival_at_1"])


def test_the_predict_command_writes_a_new_file_only(saved, cli, tmp_path):
    TABLE.assign(id="=" + TABLE["id"]).to_csv(tmp_path / "new.csv", index=False)
    arguments = ("predict", saved[0], tmp_path / "new.csv")
    assert "predicted_class" in cli(*arguments, "--out", tmp_path / "p.csv").output
    written = pd.read_csv(tmp_path / "p.csv")
    assert written["id"][0] == "'=r0000"
    printed = pd.DataFrame(json.loads(cli(*arguments, "--json").stdout))
    np.testing.assert_allclose(printed["confidence"], written["confidence"])
    assert "never overwritten" in cli(*arguments, "--out", tmp_path / "p.csv", status=2).output


def test_the_pool_is_ranked_by_entropy(saved):
    folder, result = saved
    pool = TABLE[~TABLE["id"].isin(scored(result)["id"])]
    before, fit = pool.copy(), heldout.load_fit(folder)
    ranked = heldout.rank_for_annotation(fit, pool, budget=5)
    entropy = stats.entropy(fit.predict(pool).filter(like="probability_"), axis=1)
    assert [x.id for x in ranked.proposals] == list(pool["id"].iloc[np.argsort(-entropy)[:5]])
    np.testing.assert_allclose([x.entropy for x in ranked.proposals], np.sort(entropy)[:-6:-1])
    pd.testing.assert_frame_equal(pool, before)
    assert heldout.rank_for_annotation(fit, pool[::-1].drop(columns="y"), budget=5) == ranked
    skipped = heldout.rank_for_annotation(fit, TABLE, budget=5, skip_held_out=True)
    assert (skipped.proposals, skipped.held_out_skipped) == (ranked.proposals, result.rows)
    assert heldout.rank_for_annotation(fit, pool, budget=5, seed=1).run_sha256 != ranked.run_sha256


def test_ties_are_broken_by_the_seed(saved):
    pool = TABLE.iloc[[0] * 30].assign(id=[f"n{k}" for k in range(30)], unit="new")
    orders = [
        heldout.rank_for_annotation(saved[0], pool, seed=seed).proposals for seed in (0, 0, 1)
    ]
    assert orders[0] == orders[1] != orders[2]


@pytest.mark.parametrize("disguise", ["none", "new id", "new unit", "augmented"])
def test_held_out_rows_are_refused(saved, disguise):
    held_out = TABLE["id"].isin(scored(saved[1])["id"])
    row = TABLE[held_out].head(1)
    changes = {
        "none": {},
        "new id": {"id": "new"},
        "new unit": {"unit": "new"},
        "augmented": {"id": row["id"] + "_rot90", "unit": "new"},
    }
    with pytest.raises(heldout.LeakageError, match="1 of the pool's rows"):
        heldout.rank_for_annotation(
            saved[0], pd.concat([TABLE[~held_out], row.assign(**changes[disguise])])
        )


def test_the_annotate_command(saved, cli, tmp_path):
    TABLE.to_csv(tmp_path / "pool.csv", index=False)
    arguments = ("annotate", saved[0], tmp_path / "pool.csv", "--budget", 3)
    assert "--skip-held-out" in cli(*arguments, status=1).output
    assert (
        "No label was changed"
        in cli(*arguments, "--skip-held-out", "--out", tmp_path / "a.json").output
    )
    document = json.loads((tmp_path / "a.json").read_text())
    assert document == json.loads(cli(*arguments, "--skip-held-out", "--json").stdout)
    assert [x["status"] for x in document["proposals"]] == ["pending_annotation_review"] * 3
    cli("validate", tmp_path / "a.json", saved[0] / "fit.json")


def test_a_missing_value_that_the_fit_cannot_take_is_pointed_out(tmp_path):
    train(features_table(), splitter={"test_size": 0.25}, save_fit=tmp_path / "fit")
    fit, pool = heldout.load_fit(tmp_path / "fit"), features_table().assign(unit="new")
    pool["id"] = "n" + pool["id"]
    pool.loc[6, "x_2"] = np.nan
    for use in (fit.predict, lambda rows: heldout.rank_for_annotation(fit, rows)):
        with pytest.raises(heldout.InputError, match="column 'x_2', row 7"):
            use(pool)
