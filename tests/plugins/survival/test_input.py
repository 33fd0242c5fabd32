"""What survival refuses, leaves undefined and warns of."""

import json

import numpy as np
import pytest

import heldout

TABLE = {
    "time": [1, 2, 3, 4],
    "event": [1, 0, 1, 0],
    "risk": [4, 3, 2, 1],
    "s_2": [0.2, 0.5, 0.7, 0.9],
    "s_3": [0.1, 0.4, 0.5, 0.8],
}


def codes(result):
    return {finding.code for finding in result.findings}


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({"time": [1, -2, 3, 4]}, {}, "column 'time', row 2: the time -2 is negative"),
        ({"time": [1, np.inf, 3, 4]}, {}, "row 2: the value is infinite"),
        ({"event": [1, 2, 2, 1]}, {}, "row 2: .*R's 1/2 coding.*Subtract 1"),
        ({"event": [2.0] * 4}, {}, "R's 1/2 coding"),
        ({"event": [0, 1, 2, 1]}, {}, "row 3: .*with cause.*Do not code them as censored"),
        ({"event": [0, 0.5, 1, 1]}, {}, "row 2: '0.5' is neither"),
        ({"risk": [1, np.nan, 2, 3]}, {}, "row 2: column 'risk' is missing.*drop_missing"),
        ({"s_2": [0.2, 50, 0.7, 0.9]}, {"survival": "s_*"}, "'s_2', row 2: 50.0 is no chance"),
        ({"s_end": [0.0] * 4}, {"survival": "s_*"}, "'end', which is no time"),
        ({"s_2.0": [0.0] * 4}, {"survival": "s_*"}, "same horizon"),
        ({}, {"survival": "s_*", "horizons": 7}, "no column for the horizons '7'"),
        ({}, {"survival": "s_2"}, "Give its time with horizons"),
        ({}, {"horizons": range(1001)}, "limit is 1,000"),
        ({}, {"horizons": -1}, "horizons"),
        ({}, {"tau": 0}, "tau"),
        ({}, {"predicted_time": "time"}, "Give one of them"),
        ({}, {"risk": None}, "Name the prediction"),
        ({}, {"event": None}, "--event"),
    ],
)
def test_refused(columns, options, message, score):
    with pytest.raises(heldout.InputError, match=message):
        score(TABLE | columns, **options)


def test_all_censored(score):
    result = score(TABLE | {"event": [0] * 4}, survival="s_*")
    assert result.metrics["comparable_pairs"].value == 0
    assert "no comparable pair" in result.metrics["concordance"].reason
    assert "no event by the horizon" in result.metrics["mean_auc"].reason
    assert result.metrics["brier[2]"].value == pytest.approx((0.3**2 + 0.1**2) / 2)
    assert "FEW_EVENTS" in codes(result)


def test_a_horizon_outside_follow_up_voids_only_itself(score):
    result = score(TABLE | {"s_0.5": [1.0] * 4, "s_9": [0.0] * 4}, survival="s_*")
    undefined = {key for key, found in result.metrics.items() if found.value is None}
    assert undefined == {"auc[0.5]", "auc[9]", "brier[9]", "integrated_brier"}
    assert result.metrics["brier[9]"].reason == "no row is followed beyond the horizon (9)"
    assert result.metrics["brier[2]"].low < result.metrics["brier[2]"].high


def test_events_after_the_training_curve_ends(score):
    table = {
        "time": [1, 2, 1, 3, 4],
        "event": [1, 0, 1, 1, 0],
        "risk": [0, 0, 3, 2, 1],
        "s_3": [0.5] * 5,
        "split": ["train"] * 2 + ["test"] * 3,
    }
    found = score(table, split="split", survival="s_*", censoring="training").metrics
    for key in ("uno_concordance", "auc[3]", "brier[3]"):
        assert found[key].value is None
        assert "censoring curve has fallen to 0" in found[key].reason
    assert found["concordance"].value == 1
    assert score(table, split="split", tau=2).metrics["uno_concordance"].value == 1


def test_rows_without_truth_or_prediction_are_counted(cohort, score):
    table = cohort().astype({"event": float})
    table.loc[0, "time"] = table.loc[1, "event"] = table.loc[2, "s_5"] = np.nan
    result = score(table, survival="s_*", drop_missing=True)
    counts = result.summary.counts["all"]
    assert (counts.rows, counts.without_truth, counts.without_prediction) == (147, 2, 1)
    assert result.metrics == score(table[3:], survival="s_*").metrics


def test_time_may_be_zero_of_either_sign(score):
    result = score({"time": [0.0, -0.0, 1], "event": [1, 1, 0], "risk": [2, 1, 0]})
    assert result.metrics["comparable_pairs"].value == 2


def test_one_column_of_survival(score):
    chosen = score(TABLE, survival="s_*", horizons=3).metrics
    assert score(TABLE, survival="s_3", horizons=3).metrics == chosen
    assert "brier[3]" in chosen
    assert "integrated_brier" not in chosen


def test_findings(cohort, score):
    table = cohort(300)
    table.loc[:2, "time"] = 900, 901, 902
    table.loc[:2, "event"] = True
    table.loc[3:99, "time"], table.loc[3:99, "event"] = 800, False
    assert {"THIN_FOLLOW_UP"} == codes(score(table)) & {"THIN_FOLLOW_UP", "FEW_EVENTS"}
    assert not codes(score(table, tau=30, survival="s_*")) & {"THIN_FOLLOW_UP", "SURVIVAL_RISES"}
    incidence = table.assign(**{name: 1 - table[name] for name in table.filter(like="s_")})
    assert "SURVIVAL_RISES" in codes(score(incidence, survival="s_*"))


def test_command_and_bundle(cohort, cli, tmp_path):
    cohort().to_csv(tmp_path / "t.csv", index=False)
    flags = ["--time", "time", "--event", "event", "--risk", "risk", "--survival", "s_*", "--json"]
    done = cli("evaluate", "survival", tmp_path / "t.csv", *flags, "--out", tmp_path / "b")
    printed = json.loads(done.stdout)["metrics"]
    loaded = heldout.load(tmp_path / "b")
    assert loaded.metrics["brier[12.5]"].value == printed["brier[12.5]"]["value"]
    assert {"kaplan_meier", "horizons"} <= set(loaded.tables)
    cli("validate", tmp_path / "b", "--recompute")
