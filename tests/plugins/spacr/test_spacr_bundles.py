"""Reading spaCR's bundles."""

import contextlib
import json
import shutil

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import heldout
from bundle_edits import MANIFEST, checked, edit_json, edit_text, said
from heldout_spacr.layout import EXPORTED, column_suffixes
from heldout_spacr.names import as_spacr_reads, corrected
from heldout_spacr.scores import Scores
from synthetic import classifier_table, classify

REFERENCE = ("binary_raw", "multiclass_temperature")
PREDICTIONS = "oof_predictions.csv"


@pytest.fixture(scope="module")
def spacr():
    return pytest.importorskip("spacr.classifier_evaluation")


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """A synthetic bundle laid out as spaCR's own: no mark of an export, and a clean audit."""
    table = classifier_table(60)
    wells = table["unit"].str[1:].astype(int)
    table["id"] = [f"train/p{w % 2}_A{w + 1:02}_1_{row}.png" for row, w in enumerate(wells)]
    folder = tmp_path_factory.mktemp("spacr") / "bundle"
    heldout.export(classify(table, id="id", unit="unit", fold="fold"), folder, format="spacr")
    edit_json(folder / MANIFEST, lambda data: data.pop(EXPORTED))
    counts = {"augmentation_family": 0, "object": 0, "field": 0, "well": 0, "plate": 2}

    def as_whole_cv(record):
        whole = {"n_samples": 60, "n_folds": 3, "overlap_counts": counts}
        whole |= {f"validation_membership_{x}": [] for x in ("missing", "duplicate")}
        record["folds"] = [record["folds"][0] | whole]

    edit_json(folder / "leakage.json", as_whole_cv)
    return folder


@pytest.fixture
def bundle(original, tmp_path):
    return shutil.copytree(original, tmp_path / "bundle")


def edit_summary(folder, change):
    edit_json(folder / "summary.json", change)
    edit_json(folder / MANIFEST, lambda data: change(data["summary"]))


def edit_table(path, change):
    frame = pd.read_csv(path, dtype=str, keep_default_na=False)
    change(frame).rename(columns={"Unnamed: 0": ""}).to_csv(path, index=False)


@pytest.mark.parametrize("name", REFERENCE)
def test_the_reference_bundles_validate_recompute_and_load(reference, name):
    folder = reference / "spacr_bundles" / name
    outcome = checked(folder, recompute=True)
    assert (outcome.kind, outcome.problems, outcome.warnings) == ("spacr", (), ())
    assert {problem.file for problem in outcome.not_recomputed} == {"leakage.json"}
    result, summary = heldout.load(folder), json.loads((folder / "summary.json").read_text())
    assert (result.rows, result.leakage.status) == (summary["n"], "passed")
    for key in ("accuracy", "balanced_accuracy", "f1_macro", "log_loss", "brier_multiclass"):
        assert result.metrics[key.removesuffix("_multiclass")].value == pytest.approx(summary[key])


def test_a_temperature_must_be_the_fitted_one(reference, tmp_path):
    folder = shutil.copytree(reference / "spacr_bundles" / REFERENCE[1], tmp_path / "a")
    edit_summary(folder, lambda data: data["temperatures_by_held_out_fold"].update({"2": 2.2}))
    found = said(checked(folder, recompute=True).problems)
    assert "fold.2: this has 2.2, but refitting gives 2.132" in found
    assert "column 'prob_cultivar_1'" in found


def test_it_loads_compares_and_migrates(bundle, tmp_path, cli):
    outcome = checked(bundle, recompute=True)
    assert (outcome.problems, outcome.warnings) == ((), ())
    assert heldout.load(bundle).units == heldout.read_summary(bundle).units == 12
    cli("migrate", bundle, "--out", tmp_path / "ours")
    assert checked(tmp_path / "ours", recompute=True).problems == ()
    compared = json.loads(cli("compare", bundle, tmp_path / "ours", "--json").stdout)
    assert compared["differences"]["accuracy"]["value"] == 0


def test_a_missing_or_cut_file_is_named(bundle):
    for path in list(bundle.iterdir()):
        whole = path.read_bytes()
        for cut in (None, whole[: len(whole) // 2]):
            path.unlink() if cut is None else path.write_bytes(cut)
            assert path.name in {problem.file for problem in checked(bundle).problems}
        path.write_bytes(whole)


@pytest.mark.parametrize(
    ("name", "column", "value"),
    [
        (PREDICTIONS, "confidence", "0.5"),
        (PREDICTIONS, "prob_a", "0.5"),
        (PREDICTIONS, "plate", "p9"),
        (PREDICTIONS, "true_class", "a"),
        ("per_plate_metrics.csv", "f1_macro", "0.99"),
        ("calibration.csv", "calibration_gap", "0"),
        ("confusion_normalized.csv", "b", "0.5"),
    ],
)
def test_recomputing_names_an_edited_column(bundle, name, column, value):
    edit_table(bundle / name, lambda frame: frame.assign(**{column: value}))
    assert checked(bundle).valid
    assert f"{name}: column {column!r}, row" in said(checked(bundle, recompute=True).problems)


def test_recomputing_names_an_edited_metric_or_count(bundle):
    edit_json(bundle / "summary.json", lambda data: data.update(accuracy=0.99))
    assert f"{MANIFEST}: $.summary.accuracy" in said(checked(bundle).problems)
    edit_summary(bundle, lambda data: data.update(accuracy=0.99))
    edit_text(bundle / "leakage.json", '"plate": 2', '"plate": 0')
    assert [x.path for x in checked(bundle, recompute=True).problems] == [
        "$.accuracy",
        "$.folds[0].overlap_counts.plate",
    ]


def test_a_pass_without_an_audit_is_reported(bundle):
    edit_json(bundle / "leakage.json", lambda data: data.update(folds=[]))
    assert "a pass is recorded with no audit" in said(checked(bundle).warnings)


def test_wells_that_leak_behind_five_token_names_are_reported(bundle, cli):
    def timed(frame):  # a field for each fold, all in one well
        field = "plate1_A01_" + frame["fold"]
        name = field + "_1_" + frame.index.astype(str)
        names = {"sample": name, "basename": name, "augmentation_family": name, "object": name}
        return frame.assign(**names, plate="plate1_A01", well=field, field=field + "_1")

    edit_table(bundle / PREDICTIONS, timed)
    printed = cli("validate", bundle, status=1).stdout
    assert "wells leak across folds, which spaCR misses in five-token crop names" in printed
    assert "'plate1_A01'" in printed
    result = heldout.load(bundle)
    assert (result.units, result.leakage.status) == (1, "allowed")


def test_what_spacr_writes_validates_and_its_missed_leak_is_found(spacr, tmp_path, monkeypatch):
    for figure in ("_write_confusion_figure", "_write_calibration_figure"):
        monkeypatch.setattr(spacr, figure, lambda *_: None)
    table = classifier_table(90, classes=4, decimals=0)
    truth = np.minimum(table["y"].map(ord).to_numpy() - ord("a"), 2)  # the last class is absent
    folds = table["fold"].to_numpy() + 1
    names = [f"007_A{row % 9:02}_{fold}_1_{row}.png" for row, fold in enumerate(folds)]
    result = spacr.evaluate_predictions(
        truth,
        table.filter(like="p_").to_numpy(),
        names,
        classes=["NA", "a b", "a/b", "é"],
        fold_ids=folds,
        calibration_method="temperature",
        calibration_bins=7,
    )
    pairs = [(np.flatnonzero(folds != k), np.flatnonzero(folds == k)) for k in (1, 2, 3)]
    audit = spacr.audit_cv_folds(names, pairs, labels=truth)
    assert audit.passed
    spacr.write_evaluation_bundle(tmp_path, result, leakage_reports=[audit])
    (problem,) = checked(tmp_path, recompute=True).problems
    assert "wells leak across folds" in problem.message
    loaded = heldout.load(tmp_path)
    assert loaded.slice("plate", "007")["accuracy"].value == result["summary"]["accuracy"]
    assert "recall[NA]" in loaded.metrics


@pytest.mark.parametrize(
    ("stem", "places"),
    [
        ("p_F01_1_13", ("p", "p_F01", "p_F01_1")),
        ("my_p_r2_c3_f4_o5_rot90_flip_h", ("my_p", "my_p_r2_c3", "my_p_r2_c3_f4")),
        ("p_A01_3_1_7", ("p_A01", "p_A01_3", "p_A01_3_1")),
        ("img", ("img", "", "")),
    ],
)
def test_names_are_read_as_spacr_reads_them(stem, places):
    read = as_spacr_reads(pa.array([f"train/a/{stem}.png"]))
    assert tuple(read[level][0].as_py() for level in ("plate", "well", "field")) == places
    assert corrected(read)[1] == (stem == "p_A01_3_1_7")


def test_any_name_is_read_as_spacr_reads_it(spacr):
    tokens = ["p", "A01", "F01", "f2", "r2", "c3", "1", "13", "o5", "B", "", "aug2", "x.y", "d/e"]
    name = st.lists(st.sampled_from(tokens), min_size=1, max_size=7).map("_".join)
    path = st.tuples(name, st.sampled_from(["", ".png", "."])).map("".join)

    @settings(max_examples=60)
    @given(st.lists(path, min_size=10, max_size=30))
    def alike(paths):
        ours = pa.table({"sample": paths, **as_spacr_reads(pa.array(paths))}).to_pylist()
        assert ours == list(map(spacr.sample_identity, paths))

    alike()


def test_spacrs_conventions():
    chances = np.array([[0.5, 0.5, 0], [0.7, 0.3, 0], [0, 0.4, 0.6]])
    scores = Scores(
        classes="abc",
        truth=np.array([0, 0, 0]),
        raw=chances,
        probabilities=chances,
        plates=pa.array([""] * 3),
        bins=10,
    )
    summary, tables = scores.summary(), scores.tables()
    assert summary["balanced_accuracy"] == pytest.approx(2 / 3)  # the tie goes to the first class
    assert summary["recall_macro"] == pytest.approx(1 / 3)  # over a and c, which was predicted
    assert summary["log_loss"] == pytest.approx((0.6931 + 0.3567 + 36.0437) / 3, abs=1e-4)
    assert tables["calibration"]["bin"].to_pylist()[:3] == [1, 6, 7]  # 0.7 is below its edge
    assert tables["per_plate"]["plate"].to_pylist() == ["unknown"]
    assert column_suffixes(["a b", "a/b", "é"]) == ["a_b", "a_b_2", "class_2"]


def test_a_newer_format_or_a_path_out_is_refused(bundle):
    edit_json(bundle / MANIFEST, lambda data: data["files"].update(predictions="../x.csv"))
    assert [x.path for x in checked(bundle).problems] == ["$.files.predictions"]
    edit_json(bundle / MANIFEST, lambda data: data.update(schema_version=99))
    with pytest.raises(heldout.BundleError, match="upgrade heldout"):
        heldout.load(bundle)


def test_no_link_is_followed(bundle):
    (bundle / PREDICTIONS).symlink_to((bundle / PREDICTIONS).rename(bundle.parent / "x.csv"))
    assert "link" in said(checked(bundle).problems)
    with pytest.raises(heldout.BundleError, match="link"):
        heldout.load(bundle)


def test_damage_ends_in_a_result_or_a_heldout_error(bundle):
    whole = {path: path.read_text() for path in sorted(bundle.iterdir())}

    @settings(max_examples=60)
    @given(st.sampled_from(list(whole)), st.randoms(use_true_random=True))
    def damaged(path, random):
        cells = whole[path].split(",")
        at = random.randrange(len(cells))
        junk = random.choice(["", "nan", "NaN", "-1", "9", "inf", '"', '"x"', "null", "[]"])
        cells[at] = "".join(cells[at].rpartition(":")[:2]) + junk
        path.write_text(",".join(cells))
        checked(bundle, recompute=True)
        with contextlib.suppress(heldout.HeldoutError):
            heldout.load(bundle)
        path.write_text(whole[path])

    damaged()
