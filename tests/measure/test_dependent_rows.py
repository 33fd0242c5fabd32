"""Crossed clusters and seeds against outside formulas, and what rounding or order must not move."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats
from sklearn.linear_model import LinearRegression

import heldout
from synthetic import classify
from task_helpers import codes


def mean_of(table, **options):
    return heldout.evaluate(table, "scores", score="s", better="higher", report=False, **options)


def test_the_crossed_variance_is_that_of_two_way_clustering():
    generator = np.random.default_rng(0)
    case, reader = np.divmod(np.arange(1200) // 2, 20)
    score = (
        generator.normal(size=30)[case]
        + generator.normal(size=20)[reader]
        + generator.normal(size=1200)
    )
    ours = mean_of({"s": score, "case": case, "reader": reader}, unit="case", cluster="reader")
    groups = {"groups": np.array([case, reader]).T}
    theirs = sm.OLS(score, np.ones(1200)).fit(cov_type="cluster", cov_kwds=groups)
    assert ours.metrics["mean"].se == pytest.approx(theirs.bse[0])


def runs(means, generator, cases=200):
    """Each seed shifts every case alike, so the seeds' means are all that varies."""
    noise = generator.normal(size=cases)
    each = (
        pd.DataFrame({"id": range(cases), "seed": x, "s": noise + mean})
        for x, mean in means.items()
    )
    return mean_of(pd.concat(each), id="id", repeat="seed")


def test_models_with_other_seeds_get_welchs_test():
    first, second = {"a": 0.5, "b": 0.9, "c": 0.4}, dict(enumerate([0.1, 0.3, 0.0, 0.2, 0.25]))
    models = [runs(x, np.random.default_rng(0), 20_000) for x in (first, second)]
    gap = heldout.compare(*models, interval="classical").differences["mean"]
    welch = stats.ttest_ind([*first.values()], [*second.values()], equal_var=False)
    assert gap.p_value == pytest.approx(welch.pvalue, rel=0.01)
    assert (gap.low, gap.high) == pytest.approx(tuple(welch.confidence_interval()), rel=0.01)


def test_a_model_without_seeds_is_compared_with_one_that_has_them():
    seeded = runs({1: 0.5, 2: 0.9, 3: 0.4}, np.random.default_rng(0), 20_000)
    single = mean_of(
        {"id": range(20_000), "s": np.random.default_rng(0).normal(size=20_000)}, id="id"
    )
    gap = heldout.compare(seeded, single, interval="classical").differences["mean"]
    assert gap.p_value == pytest.approx(stats.ttest_1samp([0.5, 0.9, 0.4], 0).pvalue, rel=0.01)


def test_a_slice_of_one_hospital_rests_on_its_patients_and_says_so():
    generator = np.random.default_rng(0)
    table = pd.DataFrame({"hospital": np.arange(600) // 200, "person": np.arange(600) // 10})
    table["s"] = generator.normal(size=60)[table["person"]] + generator.normal(size=600)
    result = mean_of(table, unit=["hospital", "person"], by="hospital")
    sliced, alone = (
        result.slice("hospital", 0)["mean"],
        mean_of(table[:200], unit="person").metrics["mean"],
    )
    assert (sliced.low, sliced.high) == pytest.approx((alone.low, alone.high))
    assert sliced.method.endswith("+within") and "SLICES_WITHIN_UNITS" in codes(result)
    by_chance = mean_of(table.assign(lone=table["person"] == 0), unit="person", by="lone")
    assert by_chance.slice("lone", "true")["mean"].low is None


def test_the_rest_that_a_weak_slice_is_held_against_heeds_weights():
    generator = np.random.default_rng(0)
    group = np.repeat(["a", "b", "c"], [2000, 6000, 2000])
    right = generator.random(10_000) < pd.Series(group).map({"a": 0.78, "b": 0.95, "c": 0.6})
    table = {"g": group, "s": right * 1.0, "w": np.where(group == "b", 0.05, 1)}
    (weak,) = (x for x in mean_of(table, weight="w", by="g").findings if x.code == "WEAK_SLICE")
    rest = np.average(right[:8000], weights=table["w"][:8000])
    assert "g=a" not in weak.message and f"against a mean of {rest:.3f}" in weak.message


def test_tied_scores_give_one_bound_in_any_order():
    generator = np.random.default_rng(1)
    table = pd.DataFrame({"site": np.arange(400) // 20, "y": generator.integers(0, 2, 400)})
    table["rating"] = np.round(2.5 + 1.2 * table["y"] + generator.normal(size=400)).clip(1, 5)
    key = "sensitivity_at(specificity=0.8)"
    orders = (table, table.sample(frac=1, random_state=0))
    one, other = (classify(x, score="rating", unit="site", metric=key).metrics[key] for x in orders)
    assert (one.low, one.high) == pytest.approx((other.low, other.high))


@pytest.mark.parametrize("seed", range(10))
def test_rounding_of_weights_makes_no_value_and_no_finding(seed):
    generator = np.random.default_rng(seed)
    weight = generator.lognormal(size=60)
    one_class = {"y": ["a"] * 60, "p": ["a"] * 60, "w": weight}
    kappa = classify(one_class, prediction="p", classes=["a", "b"], weight="w", also="kappa")
    assert kappa.metrics["kappa"].value is None
    truth = np.arange(60) % 3
    scores = generator.normal(size=(60, 3)) + 20 * np.eye(3)[truth]
    perfect = classify({"y": truth, "s": scores, "w": weight}, score="s", weight="w")
    assert "FEW_CARRY_THE_VALUE" not in codes(perfect)


def test_one_odd_row_among_thousands_moves_a_bound_little():
    generator = np.random.default_rng(0)
    for _ in range(40):
        table = pd.DataFrame(
            {"unit": np.arange(3000) % 8, "s": generator.beta(9, 1, 8)[np.arange(3000) % 8]}
        )
        deviations = table["s"] - table["s"].mean()
        # Make the deviations all but symmetric, so that one row decides the sign of their skew.
        table.loc[table["unit"] >= 4, "s"] = (
            table["s"].mean() - deviations[table["unit"] < 4]
        ).to_numpy()
        table["s"] = 0.9 + (table["s"] - table["s"].mean()) / 4
        odd = (table.assign(s=table["s"].where(table.index > 0, x)) for x in (0, 1))
        one, other = (mean_of(x, unit="unit", range="0:1").metrics["mean"] for x in odd)
        assert abs(one.high - other.high) < 0.03 * (one.high - one.low) + 1e-3


def panel(seed=0):
    """Countries within regions, over years."""
    generator = np.random.default_rng(seed)
    country, year = np.divmod(np.arange(60 * 12), 12)
    effects = generator.normal(size=60)[country] + 0.3 * generator.normal(size=12)[year]
    table = {"s": effects + generator.normal(size=len(year)), "country": country, "year": year}
    return pd.DataFrame(table | {"region": country // 2})


def test_a_unit_within_a_cluster_is_not_counted_twice():
    with_unit, without = (
        mean_of(panel(), unit=unit, cluster="region", timestamp="year").metrics["mean"]
        for unit in ("country", None)
    )
    assert with_unit.se == pytest.approx(without.se)


def test_slices_by_a_unit_that_lies_within_a_cluster():
    options = {"cluster": "region", "timestamp": "year"}
    sliced = mean_of(panel(), unit="country", by="country", **options).slice("country", 3)["mean"]
    alone = mean_of(panel().query("country == 3"), timestamp="year").metrics["mean"]
    assert (sliced.low, sliced.high) == pytest.approx((alone.low, alone.high))
    assert sliced.method.endswith("+within")


def test_a_cluster_with_one_value_leaves_the_others_test():
    table = panel().query("year == 0").assign(y=lambda x: x["s"] > 0, p=np.linspace(0.1, 0.9, 60))
    both, alone = (
        classify(table, probabilities="p", cluster=x).baselines for x in (["country", "year"], None)
    )
    assert [(x.p_value, x.only_model) for x in both] == [(x.p_value, x.only_model) for x in alone]


def test_too_many_clusters_are_refused():
    table = panel().assign(**dict.fromkeys("abcdef", 1))
    with pytest.raises(heldout.InputError, match="at most 5"):
        mean_of(table, cluster=list("abcdef"))


def test_crossing_leaves_the_degrees_of_freedom_of_the_smaller_clustering():
    generator = np.random.default_rng(3)
    for _ in range(20):
        speaker, seed = np.divmod(np.arange(25), 5)
        table = {"s": generator.normal(size=25), "speaker": speaker, "seed": seed}
        mean = mean_of(table, cluster=["speaker", "seed"]).metrics["mean"]
        assert mean.high - mean.low < 2.5 * stats.t.ppf(0.975, 1.5) * mean.se


def test_a_third_model_leaves_a_pairs_seeds_paired():
    generator = np.random.default_rng(0)
    first, second = (runs({x: 0.3 * x + shift for x in range(4)}, generator) for shift in (0, 0.2))
    third = runs({7: 0.0, 8: 0.1}, generator)
    alone = heldout.compare(first, second).differences["mean"]
    among = heldout.compare(third, first, second).pairs[-1].differences["mean"]
    assert (among.low, among.high) == pytest.approx((alone.low, alone.high))
    assert among.unadjusted_p_value == pytest.approx(alone.p_value)


def trained_in_time(seed=0, **options):
    table = panel(seed).assign(x=lambda x: x["s"] + np.sin(x.index), s=lambda x: np.exp(x["s"]))
    model = {"truth": "s", "features": "x", "model": LinearRegression(), "report": False}
    return heldout.train(table, "regression", training_scores=False, **model, **options)


def test_the_time_that_a_run_is_split_by_is_its_timestamp():
    implied = trained_in_time(splitter={"time": "year", "folds": 3})
    named = trained_in_time(splitter={"folds": 3}, timestamp="year")
    assert (implied.metrics, implied.baselines) == (named.metrics, named.baselines)


@pytest.mark.parametrize("seed", range(4))
def test_refits_never_narrow_a_test(seed):
    plain, refitted = (trained_in_time(seed, unit="country", refits=x).baselines for x in (0, 3))
    for one, other in zip(plain, refitted, strict=True):
        assert one.low is None or (other.low <= one.low and other.high >= one.high)
        assert one.p_value is None or other.p_value >= one.p_value
