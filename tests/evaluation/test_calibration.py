import json
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import heldout
from heldout import InputError, LeakageError
from heldout.evaluation.driver import assess
from heldout.plugin import Calibrator


def synthetic(rows=300, seed=0, prefix="a"):
    generator = np.random.default_rng(seed)
    logits = generator.normal(size=rows) * 2
    chance = expit(3 * logits)
    return pd.DataFrame(
        {
            "id": [f"{prefix}{row}" for row in range(rows)],
            "u": [f"{prefix}{row // 2}" for row in range(rows)],
            "f": np.arange(rows) // 2 % 3,
            "y": np.where(generator.random(rows) < expit(logits), "sick", "well"),
            "p_sick": chance,
            "p_well": 1 - chance,
        }
    )


def evaluate(table, calibrate="temperature", **options):
    options = {"truth": "y", "probabilities": "p_*", "report": False, **options}
    result = heldout.evaluate(table, "classification", calibrate=calibrate, **options)
    assert "METRIC_FAILED" not in codes(result)
    return result


def codes(result):
    return {finding.code for finding in result.findings}


def spied(table, **options):
    """For each row, the rows that its calibrator was fitted on."""
    row_of, seen = {p: row for row, p in enumerate(table.p_sick)}, {}

    def apply(fitted, raw):
        seen.update({row_of[p]: set(fitted["rows"]) for p in raw[:, 0]})
        return raw

    def fit(target):
        return {"rows": [row_of[p] for p in target["probabilities"][:, 0]]}

    spy = Calibrator("spy", "classification", "probabilities", fit, apply)
    with heldout.using(SimpleNamespace(heldout_calibrators=heldout.hookimpl(lambda: [spy]))):
        evaluate(table, "spy", interval="none", **options)
    return seen


def test_cross_fitting_uses_the_other_folds_of_the_same_repeat():
    table = pd.concat([synthetic(30, seed).assign(r=seed) for seed in (1, 2)], ignore_index=True)
    seen = spied(table, id="id", fold="f", repeat="r")
    for row in table.itertuples():
        assert seen[row.Index] == {*table.index[(table.r == row.r) & (table.f != row.f)]}


def test_declared_rows_calibrate_their_own_fold_and_training_rows_never_do():
    table = synthetic(60).assign(s=np.repeat(["train", "calibration", "test"], 20))
    per_fold, once = spied(table, fold="f", split="s"), spied(table, split="s")
    crossed = spied(table.replace("calibration", "train"), fold="f", split="s")
    for row in table[table.s == "test"].itertuples():
        assert once[row.Index] == {*range(20, 40)}
        assert per_fold[row.Index] == {
            *table.index[(table.s == "calibration") & (table.f == row.f)]
        }
        assert crossed[row.Index] == {*table.index[(table.s == "test") & (table.f != row.f)]}


def test_very_many_folds_are_calibrated_in_blocks():
    seen = spied(synthetic(1200), fold="u", pool_folds=True, metric="log_loss")
    assert len(seen) == 1200
    assert all(len(rows) == 1140 and not {row, row ^ 1} & rows for row, rows in seen.items())


def test_raw_and_calibrated_are_both_kept_whatever_the_row_order():
    table = synthetic()
    table.loc[3, "y"] = None
    result = evaluate(table, fold="f", id="id", unit="u")
    assert result.metrics["log_loss"].value < result.metrics["log_loss[raw]"].value
    raw = evaluate(table, "none", fold="f", unit="u").metrics["log_loss"]
    assert result.metrics["log_loss[raw]"] == raw
    shuffled = evaluate(table.sample(frac=1, random_state=0), fold="f", id="id", unit="u")
    ours, theirs = (x.documents["calibration"].targets[0] for x in (result, shuffled))
    assert ours.parameters == pytest.approx(theirs.parameters, rel=1e-9)
    assert ours.fitted_on == theirs.fitted_on and ours.fitted_on.rows == 299


def test_a_calibrator_across_a_unit_is_refused_naming_the_units():
    table = synthetic(4).assign(u=list("AABB"), s=["calibration", "test"] * 2)
    with pytest.raises(LeakageError, match="'A', 'B'"):
        evaluate(table, unit="u", split="s")
    assert "CALIBRATION_LEAKAGE" in codes(evaluate(table, unit="u", split="s", allow_leakage=True))
    # Each fold's own split is sound here, yet A's first test row would calibrate its second.
    folded = synthetic(4).assign(u=list("ABAB"), f=[1, 1, 2, 2], s=["test", "train"] * 2)
    with pytest.raises(LeakageError, match="calibrator would be fitted on the units 'A'"):
        evaluate(folded, unit="u", fold="f", split="s")


def test_a_bound_is_a_finding():
    table = synthetic(60)
    table["y"] = np.where(table.p_sick > 0.5, "sick", "well")
    [finding] = [x for x in evaluate(table, fold="f").findings if x.code == "CALIBRATION_FIT"]
    assert "bound of 0.05" in finding.message and "'0', '1', '2'" in finding.message


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "needs fold, or a split with calibration rows"),
        ({"split": "s"}, "training rows never"),
        ({"split": "trained", "fold": "f"}, "Training rows never"),
        ({"fold": "trained"}, "two folds or more"),
        ({"fold": "f", "split": "once"}, "No calibration row for fold '1'"),
        ({"fold": "f", "probabilities": None, "score": "p_*"}, "acts on probabilities"),
        ({"fold": "f", "calibrate": "tempreature"}, "Did you mean 'temperature'"),
        ({"calibrate": "absent.json"}, "cannot be read"),
    ],
)
def test_refusals(options, message):
    roles = {
        "s": ["train", "test"] * 6,
        "trained": "train",
        "once": ["calibration"] + ["test"] * 11,
    }
    with pytest.raises(InputError, match=message):
        evaluate(synthetic(12).assign(**roles), **options)


@pytest.fixture
def frozen(tmp_path):
    result = evaluate(synthetic(), fold="f", id="id", unit="u", abstain=0.8)
    return heldout.save(result, tmp_path / "first") / "calibration.json"


def test_frozen_calibration_applies_with_its_threshold(frozen):
    new = synthetic(seed=1, prefix="b")
    temperature = json.loads(frozen.read_text())["targets"][0]["parameters"]["temperature"]
    expected = expit(np.log(new.p_sick / new.p_well) / temperature)
    accepted = np.maximum(expected, 1 - expected) >= 0.8
    wrong = (expected > 0.5) != (new.y == "sick")
    result = evaluate(new, frozen, id="id", unit="u")
    assert result.rows == 300
    assert result.metrics["coverage"].value == pytest.approx(accepted.mean())
    assert result.metrics["selective_risk"].value == pytest.approx(wrong[accepted].mean())
    for columns in ({"probabilities": "p_*"}, {"probabilities": "p_sick", "positive": "sick"}):
        applied = heldout.apply_calibration(new.drop(columns="y"), frozen, id="id", **columns)
        np.testing.assert_allclose(applied.calibrated_sick, expected)
        assert list(applied.abstained) == list(~accepted) and list(applied.id) == list(new.id)
    from_bundle = heldout.apply_calibration(new, frozen.parent, probabilities="p_*")
    np.testing.assert_allclose(from_bundle.calibrated_sick, expected)
    assert "CALIBRATION_OVERRIDDEN" in codes(evaluate(new, frozen, abstain=0.6))


@pytest.mark.parametrize("name", ["temperature", "sigmoid", "isotonic"])
def test_calibrated_bundles_recompute_without_outside_files(name, tmp_path):
    first = heldout.save(evaluate(synthetic(), name, fold="f", abstain=0.7), tmp_path / "a")
    new = evaluate(synthetic(seed=1), first / "calibration.json")
    loaded = [heldout.load(first), heldout.load(heldout.save(new, tmp_path / "b"))]
    (first / "calibration.json").unlink()
    for result in loaded:
        again = assess(result.job())
        assert again.metrics == result.metrics
        assert again.documents["calibration"] == result.documents["calibration"]


def test_frozen_calibration_refuses_the_rows_it_was_fitted_on(frozen):
    old, new = synthetic(), synthetic(seed=1, prefix="b")
    mixed = pd.concat([new, old[:1]])
    for table, options, message in [
        (mixed, {"id": "id"}, "the rows 'a0'"),
        (new.assign(u=old.u), {"unit": "u"}, "the units 'a0'"),
        (old, {}, "these very predictions"),
        (pd.concat([new, old[:60]]), {}, "these very predictions"),
    ]:
        with pytest.raises(LeakageError, match=message):
            evaluate(table, frozen, **options)
    assert "CALIBRATION_IDS_RECUR" in codes(evaluate(new.assign(id=old.id), frozen, id="id"))


@pytest.mark.parametrize("decimals", [1, 2, 3, 4])
def test_rounded_predictions_are_not_taken_for_the_fitted_rows(decimals):
    fitted = evaluate(synthetic().round(decimals), fold="f")
    new = synthetic(2000, seed=1).round(decimals)
    assert len(heldout.apply_calibration(new, fitted, probabilities="p_*")) == 2000


def test_frozen_calibration_refuses_other_classes(frozen):
    new = synthetic(seed=1).replace("well", "fine").rename(columns={"p_well": "p_fine"})
    with pytest.raises(InputError, match=r"for the classes \['sick', 'well'\]"):
        evaluate(new, frozen)
    with pytest.raises(InputError, match="not a calibration"):
        evaluate(new, frozen.with_name("summary.json"))


@pytest.mark.parametrize(
    "edit",
    [
        lambda d: d["targets"][0]["parameters"].update(temperature=-1),
        lambda d: d["targets"][0].update(parameters={}),
        lambda d: d["targets"][0]["fitted_on"].update(predictions="?"),
        lambda d: d.update(calibrator="isotonic"),
        lambda d: d.update(task="regression"),
        lambda d: d.update(targets=[]),
        lambda d: d["options"].update(abstain=7),
    ],
)
def test_damaged_calibration_is_refused(frozen, edit):
    edit(document := json.loads(frozen.read_text()))
    frozen.write_text(json.dumps(document))
    with pytest.raises(InputError):
        evaluate(synthetic(seed=1), frozen)


@pytest.mark.parametrize("options", [{}, {"id": "id"}, {"unit": "u"}])
def test_a_sample_stands_for_very_many_fitted_rows(monkeypatch, options):
    monkeypatch.setattr("heldout.transforms.fitted_rows._MOST_KEPT", 60)
    fitted, options = evaluate(synthetic(), fold="f", **options), options | {"probabilities": "p_*"}
    heldout.apply_calibration(synthetic(seed=1, prefix="b"), fitted, **options)
    with pytest.raises(LeakageError):
        heldout.apply_calibration(synthetic(), fitted, **options)


def test_one_of_several_targets_may_have_no_fitting_row():
    noise = np.random.default_rng(0).normal(size=40)
    table = {"part": ["calibration", "test"] * 20, "y_a": noise, "y_b": [np.nan, 1.0] * 20}
    table |= {f"{kind}_{name}": np.ones(40) for kind in ("mu", "sd") for name in "ab"}
    unfitted = {"factor": 1.0, "warning": "No rows."}
    calibrator = Calibrator(
        "twice",
        "regression",
        "uncertainty",
        lambda _: {"factor": 2.0},
        lambda fitted, values: values * fitted["factor"],
        unfitted=unfitted,
    )

    def calibrated(name):
        columns = {"truth": f"y_{name}", "prediction": f"mu_{name}", "uncertainty": f"sd_{name}"}
        return heldout.evaluate(table, "regression", split="part", calibrate="twice", **columns)

    with heldout.using(SimpleNamespace(heldout_calibrators=heldout.hookimpl(lambda: [calibrator]))):
        result = calibrated("*")
        with pytest.raises(InputError, match="No calibration row"):
            calibrated("b")
    records = result.documents["calibration"].targets
    assert [x.parameters for x in records] == [{"factor": 2.0}, unfitted]
    assert "CALIBRATION_FIT" in codes(result)
