"""Writing spaCR's bundles."""

import csv
import json

import pandas as pd
import pytest
from sklearn import metrics as sk

import heldout
from bundle_edits import MANIFEST, checked
from freeze_bundles import evaluate_case
from synthetic import classifier_table, classify


def exported(result, tmp_path):
    notes = heldout.export(result, folder := tmp_path / "export", format="spacr")
    assert checked(folder, recompute=True).problems == ()
    return folder, " ".join(notes)


def read(folder, name="oof_predictions.csv"):
    return pd.read_csv(folder / name, keep_default_na=False)


def test_spacr_opens_an_export(tmp_path, cli):
    spacr = pytest.importorskip("spacr.classifier_evaluation")
    result = evaluate_case("classification")
    cli(
        "export", heldout.save(result, tmp_path / "a"), "--format", "spacr", "--out", tmp_path / "b"
    )
    opened = spacr.load_evaluation_bundle(tmp_path / "b")
    rows, summary = opened["predictions"], opened["summary"]
    assert (rows["correct"].dtype, opened["leakage"]["passed"]) == (bool, True)
    assert summary["accuracy"] == result.metrics["accuracy"].value == rows["correct"].mean()
    assert set(summary["temperatures_by_held_out_fold"]) == {"0", "1", "2"}
    samples = rows["plate"] + "_A01_1_1"
    theirs = spacr.evaluate_predictions(
        rows["true_label"], rows.filter(regex="^prob_"), samples, classes=summary["classes"]
    )
    assert list(rows) == list(theirs["predictions"])
    for name in ("confusion_counts", "confusion_normalized", "per_plate", "calibration"):
        pd.testing.assert_frame_equal(opened[name], theirs[name], check_dtype=False)


def test_plates_wells_and_metrics(tmp_path):
    table = classifier_table().rename(columns={"site": "plate", "unit": "well"})
    table["fold"] = "f" + table["fold"].astype(str)
    result = classify(table, id="id", unit="plate+well", fold="fold")
    folder, notes = exported(result, tmp_path)
    rows, plates = read(folder), read(folder, "per_plate_metrics.csv").set_index("plate")
    assert (notes, set(rows["fold"])) == ("", {1, 2, 3})
    assert list(rows["well"]) == list(table["plate"] + "_" + table["well"])
    for plate, part in table.groupby("plate"):
        expected = sk.log_loss(part["y"], part.filter(like="p_"))
        assert plates.loc[plate, "log_loss"] == pytest.approx(expected)
    back = heldout.load(folder)
    for key in ("accuracy", "log_loss"):
        assert back.metrics[key].low == pytest.approx(result.metrics[key].low)


def test_five_token_names_are_exported_at_their_true_levels(tmp_path):
    table = classifier_table(12).assign(id=[f"p1_A0{row % 2}_1_1_{row}.png" for row in range(12)])
    folder, _ = exported(classify(table, id="id"), tmp_path)
    assert set(read(folder)["well"]) == {"p1_A00", "p1_A01"}


def test_raw_and_calibrated_probabilities_are_both_kept(tmp_path):
    table = classifier_table()
    result = classify(table, fold="fold", calibrate="isotonic")
    rows = read(exported(result, tmp_path)[0])
    assert list(rows["raw_prob_a"]) == pytest.approx(list(table["p_a"]))
    assert list(rows["prob_a"]) == pytest.approx(list(result.predictions["calibrated_a"]))


def test_what_the_format_cannot_keep_is_said(tmp_path):
    table = classifier_table(classes=2)
    table.loc[:9, "y"] = None
    folder, notes = exported(classify(table, positive="b", threshold=0.9, weight="w"), tmp_path)
    assert all(words in notes for words in ("of the decisions", "no weights", "not checked"))
    assert json.loads((folder / MANIFEST).read_text())["leakage_passed"] is False
    assert len(read(folder)) == 110


def test_views_are_exported_as_their_items(tmp_path):
    assert len(read(exported(evaluate_case("tta"), tmp_path)[0])) == 24


def test_formula_like_labels_stay_text_and_come_back(tmp_path):
    names = {"a": "=1+1", "b": "-x", "c": "'@y"}
    table = classifier_table().rename(columns={f"p_{k}": f"p_{v}" for k, v in names.items()})
    table = table.replace({"y": names}).assign(id="@" + table["id"], plate="+" + table["site"])
    folder, _ = exported(classify(table, id="id", by="plate"), tmp_path)
    cells = {cell for x in folder.glob("*.csv") for row in csv.reader(x.open()) for cell in row}
    risky = {cell for cell in cells if cell.startswith(("=", "+", "-", "@"))}
    assert all(float(cell) < 0 for cell in risky)
    summary = json.loads((folder / "summary.json").read_text())
    assert set(read(folder)["true_class"]) == set(summary["classes"])
    back = heldout.load(folder).predictions
    for ours, theirs in (("y", "true_class"), ("id", "sample"), ("plate", "plate")):
        assert list(back[theirs]) == list(table[ours])


def test_refusals_leave_nothing(tmp_path, cli):
    ours = heldout.save(evaluate_case("regression"), tmp_path / "a")
    for name, out, cause in (
        ("spacr", tmp_path / "b", "needs true classes and probabilities"),
        ("spacer", tmp_path / "b", "Did you mean 'spacr'?"),
        ("spacr", ours, "never overwritten"),
    ):
        assert cause in cli("export", ours, "--format", name, "--out", out, status=2).stderr
    assert list(tmp_path.iterdir()) == [ours]


@pytest.mark.parametrize("calibrator", ["temperature", "isotonic"])
@pytest.mark.parametrize("saved", [False, True])
def test_a_loaded_bundle_keeps_its_raw_probabilities_and_calibration(calibrator, saved, tmp_path):
    table = classifier_table()
    ours = classify(table, fold="fold", calibrate=calibrator)
    first, _ = exported(ours, tmp_path / "first")
    result = heldout.load(first)
    if saved:
        heldout.migrate(first, tmp_path / "saved")
        assert checked(tmp_path / "saved", recompute=True).problems == ()
        result = heldout.load(tmp_path / "saved")
    assert list(result.predictions["raw_prob_a"]) == pytest.approx(list(table["p_a"]))
    for title in ("Reliability", "Reliability by class"):
        drawn, right = (heldout.figures(x)[title] for x in (result, ours))
        assert [text.get_text() for text in drawn.legends[0].texts] == ["calibrated", "raw"]
        for line, other in zip(drawn.axes[0].lines, right.axes[0].lines, strict=True):
            assert line.get_xydata() == pytest.approx(other.get_xydata())
    second, _ = exported(result, tmp_path / "second")
    pd.testing.assert_frame_equal(*(read(x).filter(like="prob_") for x in (first, second)))
    one, other = (json.loads((x / "summary.json").read_text()) for x in (first, second))
    for key in ("calibration_method", "temperatures_by_held_out_fold"):
        assert one[key] == other[key]


@pytest.mark.parametrize("options", [{}, {"id": "id"}, {"unit": "id"}, {"unit": "unit"}])
def test_an_export_loads_with_the_same_units_and_leakage(options, tmp_path):
    result = classify(classifier_table(), fold="fold", **options)
    back = heldout.load(exported(result, tmp_path)[0])
    assert (back.units, back.leakage.status) == (result.units, result.leakage.status)


def test_repeats_do_not_come_back_as_leakage(tmp_path):
    table = classifier_table()
    again = table.assign(round="two", fold=table["unit"].str[1:].astype(int) % 2)
    table = pd.concat([table.assign(round="one"), again])
    result = classify(table, id="id", unit="unit", fold="fold", repeat="round")
    folder, notes = exported(result, tmp_path)
    back = heldout.load(folder)
    assert ("no repeats" in notes, back.leakage.status) == (True, "passed")
    assert back.metrics["accuracy"].low == pytest.approx(result.metrics["accuracy"].low)


def test_a_unit_that_crop_names_displace_is_noted(tmp_path):
    table = classifier_table().assign(id=[f"p1_A0{row % 2}_1_{row}.png" for row in range(120)])
    assert "not this result's units" in exported(classify(table, id="id", unit="unit"), tmp_path)[1]
