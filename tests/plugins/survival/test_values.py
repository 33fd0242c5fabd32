"""Survival's values against scikit-survival, R's survival and sums over all pairs."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sksurv import metrics as peer
from sksurv.nonparametric import kaplan_meier_estimator
from sksurv.util import Surv

import heldout
from heldout_survival import counting

HORIZONS = (5, 12.5, 20)
KINDS = ("concordant", "discordant", "tied_risk", "tied_time")


def close(expected):
    return pytest.approx(expected, rel=1e-9)


def values(result, *keys):
    return [result.metrics[key].value for key in keys]


def at(result, name, horizons=HORIZONS):
    return values(result, *(f"{name}[{horizon}]" for horizon in horizons))


def by_scikit_survival(training, test, tau=30):
    fitted, scored = (Surv.from_dataframe("event", "time", rows) for rows in (training, test))
    chances = test.filter(like="s_").to_numpy()
    harrell, *counts = peer.concordance_index_censored(test.event, test.time, test.risk)
    aucs, mean = peer.cumulative_dynamic_auc(fitted, scored, test.risk, HORIZONS)
    briers = peer.brier_score(fitted, scored, chances, HORIZONS)[1]
    return {
        "concordance": harrell,
        "uno_concordance": peer.concordance_index_ipcw(fitted, scored, test.risk, tau)[0],
        "mean_auc": mean,
        "integrated_brier": peer.integrated_brier_score(fitted, scored, chances, HORIZONS),
        **{f"{kind}_pairs": count for kind, count in zip(KINDS, counts, strict=True)},
        **{f"auc[{t}]": auc for t, auc in zip(HORIZONS, aucs, strict=True)},
        **{f"brier[{t}]": brier for t, brier in zip(HORIZONS, briers, strict=True)},
    }


@pytest.fixture
def table(cohort):
    """Each fold has a row that outlasts all others, as scikit-survival needs of training rows."""
    table = cohort()
    table.loc[:2, ["time", "event"]] = 500, False
    return table


@pytest.mark.parametrize("name", ["lung", "lung_split"])
def test_lung(name, reference, oracle, score):
    path, split = reference / "oracles" / f"{name}.csv", "split" if "split" in name else None
    for tau in (363, 730):
        result = score(
            path,
            survival="surv_*",
            split=split,
            tau=tau,
            interval="classical",
            censoring="training",
        )
        assert values(result, "uno_concordance") == close(
            [oracle(name, f"risk.uno_tau_{tau}.sksurv")]
        )
    harrell, auc, brier = (
        oracle(name, key)
        for key in ("risk.harrell.sksurv", "risk.cumulative_dynamic_auc", "surv.brier")
    )
    assert result.metrics["concordance"].value == close(harrell["c"])
    assert result.metrics["concordance"].se == close(oracle(name, "risk.harrell.survival")["se"])
    assert values(result, *(f"{kind}_pairs" for kind in KINDS)) == [harrell[k] for k in KINDS]
    assert at(result, "auc", auc["times"]) == close(auc["auc"])
    assert at(result, "brier", brier["times"]) == close(brier["brier"])
    means = [auc["mean_auc"], brier["integrated"]]
    assert values(result, "mean_auc", "integrated_brier") == close(means)


@pytest.mark.parametrize("risk", ["risk_age_sex", "ph_ecog"])
def test_lung_with_many_tied_risks(risk, reference, oracle, score):
    result = score(reference / "oracles" / "lung.csv", risk=risk, interval="classical")
    expected, found = oracle("lung", f"{risk}.harrell.survival"), result.metrics["concordance"]
    assert (found.value, found.se) == close((expected["c"], expected["se"]))
    assert values(result, *(f"{k}_pairs" for k in KINDS[:3])) == [expected[k] for k in KINDS[:3]]


def test_lung_paired_difference(reference, oracle, score):
    models = [
        score(reference / "oracles" / "lung.csv", risk=x, id="id") for x in ("risk", "risk_age_sex")
    ]
    gap = heldout.compare(*models, interval="classical").differences["concordance"]
    expected = oracle("lung", "risk_vs_risk_age_sex.harrell_difference")
    assert (gap.value, gap.se) == close((expected["difference"], expected["se"]))


def test_the_scored_rows_give_the_censoring_curve(table, score):
    result, expected = score(table, survival="s_*", tau=30), by_scikit_survival(table, table)
    assert values(result, *expected) == close(list(expected.values()))
    assert result.summary.details["censoring_curve"] == "scored rows"


def test_training_rows_give_the_censoring_curve_and_need_no_prediction(table, score):
    training, test = table[table.split == "train"], table[table.split == "test"]
    table.loc[training.index, ["risk", "s_5"]] = np.nan
    result = score(table, survival="s_*", tau=30, split="split", censoring="training")
    expected = by_scikit_survival(training, test)
    assert values(result, *expected) == close(list(expected.values()))
    assert result.summary.details["censoring_curve"] == "training rows"


def test_each_fold_takes_its_curve_from_the_others(table, score):
    folds = [by_scikit_survival(table[table.fold != k], table[table.fold == k]) for k in range(3)]
    result = score(table, survival="s_*", tau=30, fold="fold", censoring="training")
    for key in folds[0]:
        combine = np.sum if key.endswith("pairs") else np.mean
        assert result.metrics[key].value == close(combine([fold[key] for fold in folds])), key


def test_pooled_folds_are_scored_as_one_table(table, score):
    table["fold"] = np.arange(len(table)) % 10
    result = score(table, survival="s_*", tau=30, fold="fold", pool_folds=True)
    expected = by_scikit_survival(table, table)
    assert values(result, *expected) == close(list(expected.values()))


def test_very_many_folds_share_one_curve(table, score):
    result = score(
        table.assign(fold=range(len(table))), survival="s_*", fold="fold", metric="brier"
    )
    assert at(result, "brier") == close(at(score(table, survival="s_*"), "brier"))


def test_a_slice_has_its_own_curve(table, score):
    table.loc[:1, "site"] = "a", "b"
    found = score(table, survival="s_*", tau=30, by="site").slice("site", "a")
    expected = by_scikit_survival(*[table[table.site == "a"]] * 2)
    assert [found[key].value for key in expected] == close(list(expected.values()))


def test_weights_reach_the_training_curve(table, score):
    repeated = table.loc[table.index.repeat(table.w)]
    expected = by_scikit_survival(*(repeated[repeated.split == side] for side in ("train", "test")))
    result = score(table, survival="s_*", tau=30, split="split", weight="w", censoring="training")
    assert values(result, *expected) == close(list(expected.values()))


def test_survival_curves_alone_rank_at_each_horizon(table, score):
    result = score(table, risk=None, survival="s_*")
    assert at(result, "auc") == close(at(score(table, horizons=HORIZONS), "auc"))
    assert result.summary.headline == "integrated_brier"
    assert "concordance" not in result.metrics


small = st.integers(0, 4)


@given(st.lists(st.tuples(small, st.booleans(), small, st.floats(0.1, 9)), min_size=1, max_size=25))
def test_concordance_is_the_sum_over_all_pairs(score, rows):
    time, event, risk, weight = map(np.array, zip(*rows, strict=True))
    outlasts = (time > time[:, None]) | ((time == time[:, None]) & ~event)
    pairs = outlasts * (event * weight)[:, None] * weight
    credit = (np.sign(risk[:, None] - risk) + 1) / 2
    result = score({"time": time, "event": event, "risk": risk, "w": weight}, weight="w")
    assert result.metrics["comparable_pairs"].value == close(pairs.sum())
    expected = close((pairs * credit).sum() / pairs.sum()) if pairs.any() else None
    assert result.metrics["concordance"].value == expected


@pytest.mark.parametrize("place_bits", [3, 16])
@pytest.mark.parametrize("keys", [1, 2, 5, 64, 300])
def test_counting_agrees_whether_or_not_it_splits(keys, place_bits, monkeypatch):
    monkeypatch.setattr(counting, "_PLACE_BITS", place_bits)
    generator = np.random.default_rng(keys)
    key, weight = generator.permutation(300) % keys, generator.random((2, 300))
    counted = np.triu(key[:, None] > key, 1)
    np.testing.assert_array_equal(counting.greater_before(key, None), counted.sum(axis=0))
    np.testing.assert_allclose(counting.greater_before(key, weight), weight @ counted, atol=1e-11)


def test_more_rows_than_one_sweep_holds(score):
    from scipy.stats import kendalltau

    generator = np.random.default_rng(0)
    time = generator.random(70_000)
    risk = generator.normal(-time)
    table = {"time": time, "event": np.ones(len(time), int), "risk": risk}
    found = score(table, metric="concordance").metrics["concordance"]
    assert found.value == close((1 - kendalltau(time, risk).statistic) / 2)
    assert found.se == pytest.approx(1 / (3 * np.sqrt(len(time))), rel=0.1)


def test_direction(score):
    table = {"time": [2, 4, 6], "event": [1, 1, 1], "risk": [9, 5, 1]}
    assert values(score(table), "concordance", "uno_concordance") == [1, 1]
    backwards = score(table, risk=None, predicted_time="risk")
    assert values(backwards, "concordance") == [0]
    assert "RISK_REVERSED" in [one.code for one in backwards.findings]


def test_a_censored_row_is_compared_only_with_earlier_events(score):
    result = score({"time": [1, 2, 4], "event": [1, 0, 1], "risk": [3, 1, 2]})
    assert values(result, "concordance", "comparable_pairs", "events") == [1, 2, 2]


NEAR_TIES = {
    "noise": lambda risk, noise: risk + noise * 1e-13,
    "short chains": lambda risk, noise: risk + noise * 1e-8,
    "one chain": lambda risk, noise: (risk + noise) * 3e-8,
    "eight decimals": lambda risk, _: (0.3 + risk * 1e-7).round(8),
}


@pytest.mark.parametrize("kind", NEAR_TIES)
def test_near_risks_tie_as_in_scikit_survival(kind, table, score):
    table["risk"] = NEAR_TIES[kind](table.risk, np.random.default_rng(1).normal(size=len(table)))
    for weight, rows in ((None, table), ("w", table.loc[table.index.repeat(table.w)])):
        result = score(table, survival="s_*", tau=30, weight=weight)
        expected = by_scikit_survival(rows, rows)
        assert values(result, *expected) == close(list(expected.values()))


@pytest.mark.parametrize("kind", NEAR_TIES)
def test_near_ties_reach_the_intervals(kind, table, score):
    table["risk"] = NEAR_TIES[kind](table.risk, np.random.default_rng(1).normal(size=len(table)))
    time, event, risk = (table[name].to_numpy() for name in ("time", "event", "risk"))
    pairs = ((time > time[:, None]) | ((time == time[:, None]) & ~event)) * event[:, None]
    gap = risk[:, None] - risk
    won = pairs * np.where(abs(gap) <= 1e-8, 0.5, gap > 0)
    surplus = (won - pairs * won.sum() / pairs.sum()) / pairs.sum()
    assert score(table, interval="classical").metrics["concordance"].se == close(
        np.linalg.norm(surplus.sum(axis=0) + surplus.sum(axis=1))
    )
    table["unit"] = np.arange(len(table)) % 5
    kept = [np.ix_(table.unit != k, table.unit != k) for k in range(5)]
    shifts = [won[rows].sum() / pairs[rows].sum() - won.sum() / pairs.sum() for rows in kept]
    found = score(table, unit="unit").metrics["concordance"]
    assert found.se == close(np.linalg.norm(shifts) * np.sqrt(4 / 5))


def test_risks_too_small_to_tell_apart_raise_a_warning(table, score):
    tiny = score(table.assign(risk=table.risk * 1e-12))
    assert values(tiny, "concordance") == [0.5]
    assert "TINY_RISKS" in [one.code for one in tiny.findings]
    assert "TINY_RISKS" not in [one.code for one in score(table.assign(risk=table.event)).findings]


def test_a_pattern_passes_over_the_column_of_times(table, score):
    result = score(table.rename(columns={"time": "s_time"}), time="s_time", survival="s_*")
    assert at(result, "brier") == at(score(table, survival="s_*"), "brier")


def test_kaplan_meier_by_risk_group(table, score):
    sheet = score(table, risk_groups=2).tables["kaplan_meier"]
    for group, rows in table.groupby(table.risk > table.risk.median()):
        curve = dict(zip(*kaplan_meier_estimator(rows.event, rows.time), strict=True)) | {0: 1}
        own = sheet[sheet.group == group + 1]
        assert list(own.survival) == close([curve[time] for time in own.time])
        assert list(own.at_risk) == [(rows.time > time).sum() for time in own.time]
        assert own.events.iloc[-1] == rows.event.sum()


@pytest.mark.parametrize("share", [0.1, 0.9])
def test_a_yes_no_risk_gives_two_groups(share, table, score):
    table["risk"] = table.risk > table.risk.quantile(share)
    assert set(score(table).tables["kaplan_meier"].group) == {1, 2}


def test_horizons_sheet(table, score):
    sheet = score(table, survival="s_*").tables["horizons"]
    assert list(sheet.horizon) == list(HORIZONS)
    assert list(sheet.predicted) == close(list(table.filter(like="s_").mean()))
    assert list(sheet.at_risk + sheet.events + sheet.censored) == [len(table)] * 3


def test_baselines(table, score):
    result = score(table, survival="s_*", split="split", censoring="training")
    found = {baseline.metric: baseline for baseline in result.baselines}
    assert (found["concordance"].baseline, found["concordance"].verdict) == (0.5, "better")
    training, test = table[table.split == "train"], table[table.split == "test"]
    times, curve = kaplan_meier_estimator(training.event, training.time)
    flat = test.assign(**{f"s_{t}": curve[times <= t][-1] for t in HORIZONS})
    expected = by_scikit_survival(training, flat)["integrated_brier"]
    assert found["integrated_brier"].baseline == close(expected)
    assert "training rows" in found["integrated_brier"].reference
    assert "test rows" in score(table, survival="s_*").baselines[-1].reference


def test_metrics_over_other_times_are_not_compared(table, score):
    whole = score(table, survival="s_*")
    for options, unlike in (
        ({"tau": 10}, {"uno_concordance"}),
        ({"horizons": [5, 20]}, {"mean_auc", "integrated_brier"}),
    ):
        gaps = heldout.compare(score(table, survival="s_*", **options), whole).differences
        assert {"uno_concordance", "mean_auc", "integrated_brier"} - set(gaps) == unlike
        assert {gap.verdict for gap in gaps.values()} <= {"indistinguishable", None}


def test_a_cohort_with_other_follow_up_is_weighed_by_its_own_curve():
    generator = np.random.default_rng(0)
    death, external = generator.exponential(10, 8000), np.arange(8000) >= 4000
    leaving = generator.exponential(np.where(external, 8, 100))
    table = {"time": np.minimum(death, leaving), "event": death <= leaving, "s_7": [0.5] * 8000}
    table["split"] = np.where(external, "test", "train")
    options = {"time": "time", "event": "event", "survival": "s_*", "split": "split"}
    assert heldout.evaluate(table, "survival", **options).metrics["brier[7]"].value == close(0.25)
