"""A unit, and an audit, mean the same to every command."""

import numpy as np
import pandas as pd
import pytest

import heldout
from synthetic import classifier_table, classify

SUFFIXES = ["", "_rot90", "_rot180", "_flip_h"]
COPIES = classifier_table(200, 2).assign(
    id=[f"image{row // 4}{SUFFIXES[row % 4]}.png" for row in range(200)], image=np.arange(200) // 4
)
SIDES = classifier_table(40, 2).assign(split=["train"] * 20 + ["test"] * 20, day=range(40))


def test_augmented_copies_are_one_unit():
    assert len(heldout.split(COPIES, id="id").units) == 50
    named, declared = classify(COPIES, id="id"), classify(COPIES, unit="image")
    assert named.units == 50
    assert named.metrics["accuracy"] == declared.metrics["accuracy"]


def audited(table, **options):
    """The states that `evaluate` and `check_leakage` give each level, which must agree."""
    ours = classify(table, split="split", allow_leakage=True, **options).leakage
    options["time"] = options.pop("timestamp", None)
    theirs = heldout.check_leakage(table, split="split", truth="y", allow_leakage=True, **options)
    states = [{x.level: x.status for x in own.splits[0].checks} for own in (ours, theirs)]
    assert (ours.status, states[0]) == (theirs.status, states[1])
    return states[0]


def test_evaluate_checks_the_order_of_times():
    assert audited(SIDES, timestamp="day")["time_order"] == "passed"
    assert audited(SIDES.assign(day=-SIDES["day"]), timestamp="day")["time_order"] == "allowed"


def test_evaluate_finds_equal_features():
    table = SIDES.join(pd.DataFrame(np.random.default_rng(0).random((40, 3))).add_prefix("x_"))
    assert audited(table, id="id", features="x_*")["features"] == "passed"
    table.loc[39, ["x_0", "x_1", "x_2"]] = table.loc[0, ["x_0", "x_1", "x_2"]]
    assert audited(table, id="id", features="x_*")["features"] == "warning"


def test_evaluate_finds_equal_files_and_its_bundle_needs_them_no_more(tmp_path):
    for row, name in enumerate(SIDES["id"]):
        (tmp_path / name).write_text(str(row % 39))
    options = {"content": "id", "root": str(tmp_path)}
    assert audited(SIDES, **options)["content"] == "allowed"
    with pytest.raises(heldout.LeakageError):
        classify(SIDES, split="split", **options)
    result = classify(SIDES.drop(columns="unit"), **options, report=False)
    assert result.units == 39
    for name in SIDES["id"]:
        (tmp_path / name).unlink()
    (outcome,) = heldout.validate(heldout.save(result, tmp_path / "b"), recompute=True)
    assert (outcome.problems, outcome.not_recomputed) == ((), ())


def test_overlapping_windows_are_one_unit():
    table = SIDES.assign(tape="a", start=SIDES["day"] // 2 * 10, end=SIDES["day"] // 2 * 10 + 5)
    options = {"source": "tape", "window": ["start", "end"]}
    assert classify(table, **options).units == len(heldout.split(table, **options).units) == 20
