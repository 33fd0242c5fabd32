"""Clusters, time and seeds count towards intervals, and only units towards leakage."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import heldout
from regression_tables import regress
from synthetic import assert_same_estimates, classifier_table, classify, in_files


def forecasts():
    """20 cities × 60 days, of which the last 30 are held out."""
    generator = np.random.default_rng(0)
    city, day = np.divmod(np.arange(1200), 60)
    error = generator.normal(size=20)[city] + generator.normal(size=60)[day]
    table = pd.DataFrame({"city": city, "day": day, "y": generator.normal(size=1200)})
    return table.assign(mu=table["y"] + error, split=np.where(day < 30, "train", "test"))


def test_a_cluster_may_lie_on_both_sides_and_counts_as_a_unit_would():
    table = forecasts()
    with pytest.raises(heldout.LeakageError):
        regress(table, split="split", unit="city")
    clustered = regress(table, split="split", cluster="city")
    assert clustered.units == 20
    assert clustered.metrics == regress(table[table["split"] == "test"], unit="city").metrics


def test_crossed_variances_add_less_that_of_the_rows():
    table = forecasts()
    error = table["mu"] - table["y"]
    by_city, by_day = (stats.sem(error.groupby(table[name]).mean()) for name in ("city", "day"))
    bias = regress(table, cluster=["city", "day"]).metrics["bias"]
    assert bias.se == pytest.approx(np.sqrt(by_city**2 + by_day**2 - stats.sem(error) ** 2))
    assert bias.method == "crossed"


def test_time_is_cut_into_periods():
    error = np.random.default_rng(0).normal(size=120).cumsum()
    table = pd.DataFrame({"y": 0.0, "mu": error, "day": pd.date_range("2024-01-01", periods=120)})
    bias = regress(table.sample(frac=1, random_state=0), timestamp="day").metrics["bias"]
    assert bias.se == pytest.approx(stats.sem(error.reshape(6, 20).mean(axis=1)))


def seeded(generator, seeds):
    """One model, whose seeds differ in how noisy they are."""
    truth = np.linspace(-2, 2, 200)
    noise = generator.normal(size=(5, 200)) * generator.lognormal(0, 0.2, (5, 1))
    table = {"id": np.tile(range(200), 5), "seed": np.repeat(seeds, 200), "y": np.tile(truth, 5)}
    return table | {"mu": (truth + noise).ravel()}


def test_other_seeds_of_one_model_are_seldom_called_different():
    generator, verdicts = np.random.default_rng(0), []
    for _ in range(60):
        tables = (seeded(generator, seeds) for seeds in (range(5), range(5, 10)))
        results = [regress(x, id="id", repeat="seed", metric="mae") for x in tables]
        verdicts.append(heldout.compare(*results).differences["mae"].verdict)
    assert results[0].units == 200
    assert verdicts.count("indistinguishable") >= 56


def test_seeds_are_ranked_apart_and_audited_apart():
    table = classifier_table(200, 2).assign(split=["train", "test"] * 100)
    both = pd.concat([table.assign(seed=1), table.assign(seed=2, p_b=table["p_b"] - 1)])
    options = {"score": "p_b", "positive": "b", "id": "id", "split": "split"}
    result = classify(both, repeat="seed", **options)
    assert result.metrics["roc_auc"].value == classify(table, **options).metrics["roc_auc"].value
    both["split"] = np.where(both["seed"] == 1, "train", "test")
    assert classify(both, repeat="seed", unit="id", **options).summary.leakage == "unchecked"
    both["split"] = ["train", "test"] * 200
    with pytest.raises(heldout.LeakageError, match="repeat 1"):
        classify(both.assign(unit=np.arange(400) // 2), repeat="seed", unit="unit", **options)


def test_an_id_may_come_once_for_each_seed():
    table = pd.concat([classifier_table().assign(seed=1)] * 2)
    with pytest.raises(heldout.InputError, match="'r00000' comes twice in one repeat"):
        classify(table, id="id", repeat="seed")


@pytest.mark.parametrize(
    "options",
    [
        {"cluster": "city", "split": "split"},
        {"cluster": ["city", "day"], "by": "split"},
        {"cluster": "city", "timestamp": "day", "split": "split"},
        {"timestamp": "day"},
        {"id": "day", "repeat": "city"},
    ],
    ids=str,
)
def test_in_parts_and_in_a_bundle(options, tmp_path):
    table, options = forecasts(), options | {"metric": ["mse", "r2"], "report": False}
    whole, divided = (regress(x, **options) for x in (table, in_files(table, tmp_path / "parts")))
    assert_same_estimates(whole.metrics, divided.metrics)
    assert (whole.units, whole.baselines[0].verdict) == (
        divided.units,
        divided.baselines[0].verdict,
    )
    for name, result in {"whole": whole, "divided": divided}.items():
        (outcome,) = heldout.validate(heldout.save(result, tmp_path / name), recompute=True)
        assert (outcome.problems, outcome.recomputed) == ((), "fully")


def test_models_that_declare_other_dependence_are_not_compared():
    table = forecasts()
    with pytest.raises(heldout.InputError, match="differ in how rows depend"):
        heldout.compare(regress(table, cluster="city"), regress(table, cluster=["city", "day"]))


@pytest.mark.parametrize("interval", ["auto", "bootstrap"])
def test_seeds_that_agree_add_nothing(interval):
    table, options = classifier_table(200, 2), {"id": "id", "interval": interval, "draws": 99}
    thrice = pd.concat(table.assign(seed=seed) for seed in range(3))
    seeds, once = classify(thrice, repeat="seed", by="seed", **options), classify(table, **options)
    for metrics in (seeds.metrics, seeds.slice("seed", 1)):
        for key in ("roc_auc", "log_loss"):
            assert metrics[key].low == pytest.approx(once.metrics[key].low, abs=2e-3)


def test_a_slice_is_cut_into_periods_of_its_own():
    table = forecasts().assign(early=lambda x: x["day"] < 5)
    result = regress(table, timestamp="day", by="early")
    alone = regress(table[table["early"]], timestamp="day").metrics["mae"]
    assert result.slice("early", "true")["mae"].high == pytest.approx(alone.high)
    assert result.slice("early", "false")["mae"].low and "independent" not in result.summary.verdict


@pytest.mark.parametrize("option", ["cluster", "timestamp", "source"])
def test_a_task_that_reshapes_keeps_the_designs_columns(option, tmp_path):
    items = classifier_table(60, 2).assign(day=np.arange(60) // 2).drop(columns="unit")
    views = pd.concat(items.assign(view=view) for view in ("original", "flip_h"))
    options = {"id": "id", "truth": "y", "probabilities": "p_*", option: "day", "report": False}
    folder = heldout.save(heldout.evaluate(views, "tta", **options), tmp_path / "b")
    assert heldout.validate(folder, recompute=True)[0].problems == ()
