"""A split, a calibration, a fit and unusual bundles, as each release stored them."""

import json
import shutil

import pandas as pd
import pytest

import heldout
from bundle_edits import checked, edit_text, said
from freeze_bundles import FROZEN
from freeze_extras import features
from synthetic import classifier_table, classify

EXTRAS = FROZEN.with_name("frozen_extras")
EVERY = [*sorted(EXTRAS.glob("*/bundles/*")), *sorted(FROZEN.glob("[12]/*"))]
EVERY.remove(EXTRAS / "2" / "bundles" / "comparison")
each_format = pytest.mark.parametrize("extras", sorted(EXTRAS.iterdir()), ids=lambda x: x.name)


@each_format
def test_the_split_opens_with_its_folds(extras):
    split = heldout.load_split(extras / "split", features())
    stored = pd.read_csv(extras / "split" / "folds.csv", dtype=str)
    assert split.frame()["fold"].tolist() == stored["fold"].tolist()
    assert len(split.folds[0].inner) == 2


@each_format
def test_the_fit_predicts_as_it_did(extras):
    predicted = heldout.load_fit(extras / "fit").predict(features())
    stored = pd.read_csv(extras / "predicted.csv")
    pd.testing.assert_frame_equal(predicted.astype(stored.dtypes), stored)


def test_the_calibration_applies_and_knows_its_rows():
    folder, new = FROZEN / "1" / "classification", classifier_table(30, seed=1)
    stored = json.loads((folder / "calibration.json").read_text())
    sharpened = new[["p_a", "p_b", "p_c"]] ** (
        1 / stored["targets"][0]["parameters"]["temperature"]
    )
    applied = heldout.apply_calibration(new, folder, probabilities="p_*")
    assert applied["calibrated_a"].tolist() == pytest.approx(
        sharpened["p_a"] / sharpened.sum(axis=1)
    )
    with pytest.raises(heldout.LeakageError, match="was fitted on"):
        classify(
            heldout.load(folder).predictions, id="id", calibrate=str(folder / "calibration.json")
        )


@pytest.mark.parametrize("folder", EVERY, ids=lambda folder: "-".join(folder.parts[-3:]))
def test_values_and_intervals_load_and_migrate_as_written(folder, tmp_path):
    written = json.loads((folder / "summary.json").read_text())["metrics"]
    heldout.migrate(folder, tmp_path / "new")
    for result in map(heldout.load, (folder, tmp_path / "new")):
        loaded = {key: (x.value, x.low, x.high, x.method) for key, x in result.metrics.items()}
        assert loaded == {
            k: (x["value"], x["low"], x["high"], x["method"]) for k, x in written.items()
        }
    assert json.loads((tmp_path / "new" / "summary.json").read_text())["schema"] == "summary/3"
    before, after = (checked(x, recompute=True) for x in (folder, tmp_path / "new"))
    assert (after.problems, after.not_recomputed) == (before.problems, before.not_recomputed)
    saved = heldout.save(heldout.load(folder), tmp_path / "saved")
    assert checked(saved, recompute=True).valid == before.valid


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("trained", "only the training run can make this"),
        ("trained_without_units", "only the training run can make this"),
        ("trained_on_one_split", "only the training run can make this"),
        ("slices_in_folds", "dependent rows has a newer revision"),
        ("copies", "the linking of units has a newer revision"),
        ("in_parts", "the evaluation of parts has a newer revision"),
        ("percentiles_in_parts", "the evaluation of parts has a newer revision"),
        ("one_large_unit", "has another revision"),
    ],
)
def test_what_is_now_done_otherwise_is_listed_with_its_reason(name, reason):
    outcome = checked(EXTRAS / "1" / "bundles" / name, recompute=True)
    assert (outcome.problems, outcome.recomputed) == ((), "partly")
    assert reason in said(outcome.not_recomputed)


def test_two_values_under_one_key_are_a_fault():
    assert "two different values have the same key" in said(
        checked(EXTRAS / "1" / "bundles" / "class_called_raw").problems
    )


@pytest.mark.parametrize("folder", sorted(EXTRAS.glob("2/bundles/*")), ids=lambda x: x.name)
def test_every_bundle_of_format_2_recomputes(folder):
    outcome = checked(folder, recompute=True)
    assert (outcome.problems, outcome.recomputed) == ((), "partly")


def test_an_edited_value_is_caught_where_the_rest_has_been_revised(tmp_path):
    folder = shutil.copytree(EXTRAS / "2" / "bundles" / "crossed", tmp_path / "edited")
    value = heldout.load(folder).metrics["mse"].value
    for name in ("metrics.csv", "summary.json"):
        edit_text(folder / name, repr(value), "0.125")
    assert "recomputing gives" in said(checked(folder, recompute=True).problems)


def test_a_doubt_that_format_2_left_to_its_findings_is_in_the_status():
    summary = heldout.read_summary(EXTRAS / "2" / "bundles" / "doubtful")
    assert summary.leakage == "doubtful" and "'patient'" in summary.leakage_reasons[0]
