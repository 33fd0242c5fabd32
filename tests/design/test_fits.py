"""Baselines, transforms and the audit all know which model made a prediction, and what it saw."""

import attrs
import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression

import heldout
from heldout.plugin import Baseline
from heldout_regression import Regression
from synthetic import classify, in_files
from task_helpers import codes

COLUMNS = {"truth": "y", "prediction": "p", "report": False}


def regress(table, task="regression", **options):
    return heldout.evaluate(table, task, **COLUMNS, **options)


def drifting(rows=600):
    """Errors that grow with time, and five origins."""
    generator = np.random.default_rng(0)
    days = pd.DataFrame({"day": range(rows), "p": generator.normal(0, 0.01, rows)})
    days["y"] = generator.normal(size=rows) * np.linspace(1, 6, rows) + days["day"] / 100
    origins = (
        days[: (k + 1) * 100].assign(fold=k, split=np.repeat(["train", "test"], [k * 100, 100]))
        for k in range(1, 6)
    )
    return pd.concat(origins, ignore_index=True)


IN_TIME = {"id": "day", "unit": "day", "fold": "fold", "split": "split", "timestamp": "day"}


@pytest.mark.parametrize("embargo", [0, 30])
@pytest.mark.parametrize("parts", [False, True])
def test_conformal_limits_come_from_the_past_alone(embargo, parts, tmp_path):
    table = drifting()
    table = table[(table["split"] == "test") | (table["day"] < table["fold"] * 100 - embargo)]
    source = in_files(table, tmp_path / "parts") if parts else table
    result = regress(source, conformal=0.9, embargo=embargo, **IN_TIME)
    test = table[table["split"] == "test"].eval("error = abs(y - p)")
    held = []
    for fold in range(2, 6):
        past = np.sort(test["error"][test["day"] < fold * 100 - embargo])
        held += list(
            test["error"][test["fold"] == fold] <= past[int(np.ceil(0.9 * (len(past) + 1))) - 1]
        )
    assert result.metrics["interval_coverage"].value == pytest.approx(np.mean(held))
    assert result.metrics["mae"].value == pytest.approx(test["error"].mean())
    assert result.summary.counts["all"].without_fit == 100 and "100 rows" in result.summary.verdict
    overall = result.tables["metrics"].query("scope == 'overall' and split == 'test'")
    assert overall.set_index("metric")["rows"][["mae", "interval_coverage"]].tolist() == [500, 400]


def test_a_calibrator_leaves_the_first_origin_out_of_everything_and_so_does_compare():
    table = drifting().assign(y=lambda x: x["y"] > 3, p=lambda x: 0.2 + x["day"] % 7 / 10)
    result = classify(table, probabilities="p", calibrate="sigmoid", **IN_TIME)
    later = table.query("split == 'test' and fold > 1")
    assert result.rows == 400 and "ROWS_WITHOUT_FIT" in codes(result)
    assert result.metrics["brier_binary[raw]"].value == pytest.approx(
        ((later.p - later.y) ** 2).mean()
    )
    assert result.predictions["predicted_class"][table["fold"] == 1].isna().all()

    models = [regress(drifting(), conformal=x, **IN_TIME) for x in (0.9, 0.8)]
    gap = heldout.compare(*models).differences["interval_coverage"]
    assert gap.value == pytest.approx(
        np.subtract(*(x.metrics["interval_coverage"].value for x in models))
    )


def test_calibration_rows_from_the_future_are_a_leak():
    table = drifting().replace({"split": {"train": "calibration"}}).eval("day = -day")
    with pytest.raises(heldout.LeakageError, match="do not come before"):
        regress(
            table.query("fold == 3"), conformal=0.9, fold="fold", split="split", timestamp="day"
        )


def test_a_baseline_in_time_is_fitted_on_earlier_folds_and_leaves_the_first_out():
    test = drifting().query("split == 'test'")
    baseline = regress(test, fold="fold", timestamp="day", allow_leakage=True).baselines[0]
    means = {fold: test["y"][test["fold"] < fold].mean() for fold in range(2, 6)}
    later = test[test["fold"] > 1]
    assert baseline.baseline == pytest.approx(((later["y"] - later["fold"].map(means)) ** 2).mean())
    assert baseline.value == pytest.approx(((later["y"] - later["p"]) ** 2).mean())
    assert "4 of 5 folds" in baseline.reference


def seeds(splits):
    generator = np.random.default_rng(0)
    truth = generator.normal(size=400)
    return pd.concat(
        pd.DataFrame({"id": range(400), "seed": seed, "split": split, "y": truth}).assign(
            p=truth + generator.normal(size=400) * (0.5 + seed)
        )
        for seed, split in enumerate(splits)
    )


def test_each_seed_has_its_own_transform():
    table = seeds([["calibration", "test"] * 200] * 3)
    options = {"id": "id", "split": "split", "conformal": 0.9}
    result = regress(table, repeat="seed", by="seed", **options)
    for seed, rows in table.groupby("seed"):
        alone = regress(rows, **options).metrics["interval_width"].value
        assert result.slice("seed", seed)["interval_width"].value == pytest.approx(alone)


def test_a_repeated_hold_out_is_audited_and_given_a_baseline_repeat_by_repeat():
    generator = np.random.default_rng(1)
    table = seeds([generator.permutation(["train"] * 300 + ["test"] * 100) for _ in range(3)])
    result = regress(table, id="id", unit="id", split="split", repeat="seed")
    test, means = (
        table.query("split == 'test'"),
        table.query("split == 'train'").groupby("seed").y.mean(),
    )
    assert result.summary.leakage == "passed"
    assert result.baselines[0].baseline == pytest.approx(
        ((test.y - test.seed.map(means)) ** 2).mean()
    )


def test_calibrating_a_constant_under_leave_one_out_leaves_it_at_chance():
    table = {"y": np.arange(60) % 3 == 0, "p": np.full(60, 0.4), "fold": range(60)}
    result = classify(table, probabilities="p", fold="fold", pool_folds=True, calibrate="sigmoid")
    assert result.metrics["roc_auc"].value == 0.5
    assert "worse" not in {baseline.verdict for baseline in result.baselines}


def test_a_baseline_that_only_some_folds_offer_is_tested_on_those():
    class Choosy(Regression):
        name, extends = "choosy", "regression"

        def baselines(self, test, training):
            if test["truth"].min() >= 20:
                yield Baseline("mae", "twenty", {"prediction": np.broadcast_to(20.0, test.rows)})

    plugin = attrs.make_class(
        "Plugin", [], class_body={"heldout_tasks": heldout.hookimpl(lambda self: [Choosy()])}
    )
    table = {
        "y": np.arange(60.0),
        "p": np.arange(60.0) + np.arange(60) // 20,
        "fold": np.arange(60) // 20,
    }
    with heldout.using(plugin()):
        (baseline,) = regress(table, "choosy", fold="fold").baselines
    assert (baseline.value, baseline.baseline, baseline.folds_compared) == (1.5, 19.5, 2)
    assert "2 of 3 folds" in baseline.reference


@pytest.mark.parametrize("seed", range(4))
def test_refits_with_a_calibrator_survive_an_empty_inner_fold(seed):
    generator = np.random.default_rng(seed)
    features = generator.normal(size=(40, 2))
    truth = features[:, 0] + generator.normal(size=40) > 0
    options = {"model": "logistic", "calibrate": "temperature", "refits": 3, "seed": seed}
    splitter = {"folds": 3, "inner_folds": 10}
    result = heldout.train(
        task="classification", features=features, truth=truth, splitter=splitter, **options
    )
    assert result.metrics["accuracy"].method.endswith("+refits")
    assert result.summary.differences["log_loss[raw]"].method.endswith("+refits")


def test_refits_reach_the_test_against_a_baseline():
    generator = np.random.default_rng(1)
    features = generator.normal(size=(160, 30))
    truth = features @ generator.normal(size=30) * 0.2 + generator.normal(size=160)
    options = {
        "task": "regression",
        "model": LinearRegression(),
        "features": features,
        "truth": truth,
    }
    plain, refitted = (heldout.train(**options, refits=x).baselines[0] for x in (0, 6))
    assert refitted.method.endswith("+refits")
    assert refitted.high - refitted.low > 1.2 * (plain.high - plain.low)
