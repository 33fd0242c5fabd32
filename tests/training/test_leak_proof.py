import types

import numpy as np
import pandas as pd
import pytest

import heldout
from heldout.plugin import Calibrator, Metric, hookimpl
from training.support import SpyLearner, SpyStep, features_table, scored, train


@pytest.fixture
def numbered():
    SpyStep.fits.clear()
    SpyLearner.fits.clear()
    table = features_table()
    return table.assign(x_0=np.arange(len(table), dtype=float))


def rows_in(frame):
    return {int(name[1:]) for name in frame["id"]}


@pytest.mark.parametrize("final", ["refit", "ensemble"])
@pytest.mark.parametrize("early_stopping", [False, True])
def test_no_held_out_row_reaches_a_fit_a_choice_or_a_calibrator(numbered, final, early_stopping):
    judged, calibrated = [], []

    def judge(truth, probabilities):
        judged.append(rows_of(probabilities))
        return probabilities[:, 0].mean()

    def calibrate(target):
        calibrated.append(rows_of(target["probabilities"]))
        return {}

    def rows_of(probabilities):
        return set(np.rint(probabilities[:, 0] * 1000 - 1).astype(int))

    class Telltale(SpyLearner):
        def predict_proba(self, X):
            chance = (X[:, 0] + 1) / 1000  # so that a probability gives its row away
            return np.column_stack([chance, 1 - chance])

    plugin = types.ModuleType("spies")
    needs = ("truth", "probabilities")
    metric = Metric.from_function("spy", judge, task="classification", better="lower", needs=needs)
    calibrator = Calibrator("spy", "classification", "probabilities", calibrate, lambda _, p: p)
    plugin.heldout_metrics = hookimpl(lambda: [metric])
    plugin.heldout_calibrators = hookimpl(lambda: [calibrator])
    with heldout.using(plugin):
        result = train(
            numbered,
            recipe=[SpyStep()],
            model=Telltale(),
            grid={"C": [0.1, 1]},
            splitter={"test_size": 0.25},
            tune_metric="spy",
            calibrate="spy",
            final=final,
            early_stopping=early_stopping,
            metric="accuracy",
        )
    held_out = rows_in(scored(result))
    units = numbered["unit"].to_numpy()
    assert len(judged) == 6 and calibrated and len(SpyLearner.fits) == 9 + (final == "refit")
    for seen in [*SpyStep.fits, *(a | b for a, b in SpyLearner.fits), *judged, *calibrated]:
        assert not set(units[list(seen)]) & set(units[list(held_out)])
    assert calibrated[0] == set(range(120)) - held_out
    for fitted, stopped_on in SpyLearner.fits:
        assert bool(stopped_on) == early_stopping
        assert not set(units[list(fitted)]) & set(units[list(stopped_on)])


def test_changing_a_folds_labels_leaves_its_calibrated_predictions_alone():
    table = features_table().assign(part=np.arange(120) % 24 % 3)
    flipped = table.assign(
        y=table["y"].mask(table["part"] == 0, table["y"].map({"a": "b", "b": "a"}))
    )
    keywords = {
        "fold": "part",
        "splitter": {"stratify": ""},
        "recipe": ["scale", {"name": "select_best", "k": 2}],
        "grid": {"C": [0.01, 1]},
        "calibrate": "temperature",
    }
    one, other = (scored(train(t, **keywords)) for t in (table, flipped))
    own = (table["part"] == 0).to_numpy()
    np.testing.assert_array_equal(one["calibrated_a"][own], other["calibrated_a"][own])
    assert not np.allclose(one["calibrated_a"][~own], other["calibrated_a"][~own])


def test_a_recipe_is_fitted_once_per_split_and_variant(numbered):
    grid = {"C": [0.1, 1, 10], "spystep.flavour": [0, 1]}
    train(numbered, recipe=[SpyStep()], model=SpyLearner(), grid=grid, splitter={"folds": 2})
    assert len(SpyStep.fits) == 2 * (3 * 2 + 1)
    assert len(SpyLearner.fits) == 2 * (3 * 6 + 1)


def test_noise_with_strong_unit_effects_scores_at_chance_when_grouped():
    generator = np.random.default_rng(0)
    unit = np.repeat(np.arange(200), 5)
    x = 5 * generator.normal(size=(200, 6))[unit] + generator.normal(size=(1000, 6))
    table = pd.DataFrame(x).add_prefix("x_").assign(unit=unit, y=unit % 2)
    keywords = {"id": None, "model": {"name": "knn", "n_neighbors": 1}, "metric": "accuracy"}
    grouped = train(table, **keywords).metrics["accuracy"]
    assert grouped.low < 0.5 < grouped.high and abs(grouped.value - 0.5) < 0.08
    assert train(table, unit=(), **keywords).metrics["accuracy"].value > 0.95


def test_pure_noise_with_selection_scores_at_chance_when_nested():
    from sklearn.feature_selection import SelectKBest

    x, y = np.random.default_rng(1).normal(size=(100, 2000)), np.arange(100) % 2
    keywords = {"id": None, "unit": (), "features": "x", "truth": "y", "metric": "accuracy"}
    grid = {"select_best.k": [10, 30]}
    nested = train({"x": x, "y": y}, recipe=["select_best"], grid=grid, **keywords)
    accuracy = nested.metrics["accuracy"]
    assert accuracy.low < 0.5 < accuracy.high
    assert set(nested.config.fitting.learner_columns) <= {10, 30}
    preselected = {"x": SelectKBest(k=30).fit_transform(x, y), "y": y}
    assert train(preselected, **keywords).metrics["accuracy"].value > 0.8


def test_given_folds_that_divide_a_unit_fail_before_any_fit(numbered):
    leaky = numbered.assign(part=np.arange(120) // 60)
    with pytest.raises(heldout.LeakageError):
        train(leaky, fold="part", model=SpyLearner())
    assert SpyLearner.fits == []
    assert train(leaky, fold="part", allow_leakage=True).leakage.status == "allowed"


def test_tuning_on_the_scored_fold_is_marked_optimistic():
    keywords = {"grid": {"C": [0.001, 1]}, "splitter": {"folds": 2}}
    honest, optimistic = (
        train(features_table(), tune_on=on, **keywords) for on in ("inner", "test")
    )
    assert optimistic.documents["training"].optimistic and optimistic.config.fitting.tuned_on_test
    assert not honest.documents["training"].optimistic
    added = {f.code for f in optimistic.findings if f.severity == "warning"}
    assert added - {f.code for f in honest.findings}
    assert list(optimistic.tables["tuning"]["scored_on"].unique()) == ["fold 1", "fold 2"]


def test_a_given_split_must_fit_the_table_and_protect_the_units(tmp_path):
    table = features_table()
    split = heldout.split(table, id="id", unit="unit", folds=3)
    split.save(tmp_path / "split")
    for splitter in (split, tmp_path / "split"):
        folds = scored(train(table, splitter=splitter))["fold"].astype(int).to_numpy()
        assert np.array_equal(np.flatnonzero(folds == 1), split.folds[0].test)
        with pytest.raises(heldout.BundleError):
            train(table[::-1], splitter=splitter)
    with pytest.raises(heldout.InputError, match="made without the unit 'unit'"):
        train(table, splitter=heldout.split(table, id="id"))


def test_windows_of_one_source_are_one_unit_in_the_evaluation_too():
    result = train(features_table(), unit=(), splitter={"source": "unit"})
    assert result.units == 24


def test_a_temporal_run_trains_only_on_the_past():
    table = features_table().assign(day=np.arange(120))
    splitter = {"time": "day", "cutoff": [60, 90], "embargo": 5}
    result = train(table, unit=(), splitter=splitter, grid={"C": [0.1, 1]}, calibrate="sigmoid")
    assert result.rows == 60
    for _, part in result.predictions.groupby("fold"):
        test = part["split"] == "test"
        assert max(rows_in(part[~test])) + 5 < min(rows_in(part[test]))


class LikeXGBoost(SpyLearner):
    def fit(self, X, y, sample_weight=None, eval_set=None, sample_weight_eval_set=None):
        [(X_val, y_val)], [weight] = eval_set, sample_weight_eval_set
        return self.stop_on(X, y, X_val, y_val, weight)

    def stop_on(self, X, y, X_val, y_val, weight):
        rows = X_val[:, 0].astype(int)
        assert list(y_val) == list(features_table()["y"][rows]) and list(weight) == list(rows + 1)
        return SpyLearner.fit(self, X, y, X_val)


class LikeLightGBM(LikeXGBoost):
    def fit(self, X, y, sample_weight=None, eval_set=None, eval_sample_weight=None):
        [(X_val, y_val)], [weight] = eval_set, eval_sample_weight
        return self.stop_on(X, y, X_val, y_val, weight)


class LikeScikitLearn(LikeXGBoost):
    def fit(self, X, y, sample_weight=None, X_val=None, y_val=None, sample_weight_val=None):
        return self.stop_on(X, y, X_val, y_val, sample_weight_val)


@pytest.mark.parametrize("learner", [LikeXGBoost, LikeLightGBM, LikeScikitLearn])
def test_a_learner_stops_on_weighted_rows_of_other_training_units(numbered, learner):
    result = train(
        numbered.assign(w=numbered["x_0"] + 1),
        model=learner(),
        grid={"C": [0.1, 1]},
        splitter={"test_size": 0.25},
        weight="w",
        early_stopping=True,
    )
    units = numbered["unit"].to_numpy()
    assert len(SpyLearner.fits) == 7
    for fit in SpyLearner.fits:
        fitted, stopped_on, tested = (set(units[list(x)]) for x in (*fit, rows_in(scored(result))))
        assert stopped_on and len(fitted) + len(stopped_on) + len(tested) == 24
        assert fitted | stopped_on | tested == set(units)


def test_a_misspelt_gate_is_refused_before_any_fit(numbered):
    with pytest.raises(heldout.InputError, match=r"require 'acuracy > 0'.*mean 'accuracy'"):
        train(numbered, model=SpyLearner(), require="acuracy > 0")
    assert not SpyLearner.fits


def test_rows_entered_twice_are_a_warning_and_their_labels_are_checked():
    table = features_table()
    copies = table.assign(id="c" + table["id"], unit=[f"c{row // 5}" for row in range(120)])
    copies.loc[0, "y"] = {"a": "b", "b": "a"}[copies["y"][0]]
    result = train(pd.concat([table, copies]))
    [finding] = [x for x in result.findings if x.code == "POSSIBLE_COPIES"]
    assert finding.severity == "warning" and "equal features" in finding.message
    checks = {check.level: check for check in result.leakage.splits[0].checks}
    assert checks["conflicting_labels"].examples == ("row 1",)
    assert "POSSIBLE_COPIES" not in str(train(table).findings)
