"""The task of scores, on synthetic tables."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import heldout
from heldout.testing import checks
from task_helpers import assert_parts_agree, assert_recomputes, codes, in_parts, values

LM_EVAL = Path(__file__).parents[2] / "cases" / "lm_eval.jsonl"


def answers(rows=240):
    generator = np.random.default_rng(0)
    item = np.arange(rows) // 4
    ease = generator.normal(size=rows)[item]
    return pd.DataFrame(
        {
            "task": item,
            "acc": 1.0 * (ease + generator.normal(size=rows) > -0.5),
            "dice": generator.beta(5, 2, rows),
            "site": generator.choice(["a", "b"], rows),
            "part": item % 3,
            "w": generator.uniform(0.5, 2, rows),
        }
    )


TABLE = answers()


def score(table=TABLE, **options):
    return heldout.evaluate(table, "scores", **{"better": "higher"} | options)


@pytest.mark.parametrize(
    "check",
    [
        check
        for columns in ("acc", "dice", ["acc", "dice"])
        for check in checks(
            "scores",
            TABLE,
            worse=TABLE.assign(acc=TABLE.acc * (TABLE.site == "a"), dice=TABLE.dice / 2),
            score=columns,
            better="higher",
            range="0:1",
        )
    ],
)
def test_conforms(check):
    check()


def test_it_reads_the_samples_of_lm_evaluation_harness(cli):
    mean = score(LM_EVAL, score="acc").metrics["mean"]
    assert (mean.value, mean.method) == (0.75, "clopper_pearson")
    suggested = json.loads(cli("suggest", LM_EVAL, "--json").stdout)
    assert suggested["task"] == "scores"
    assert suggested["options"].items() >= {"score": "acc", "better": "higher"}.items()


@pytest.mark.parametrize("columns", ["acc", ["acc", "dice"]])
def test_zeros_and_ones_get_the_exact_interval(columns):
    mean = score(score=columns).metrics["mean" if columns == "acc" else "mean[acc]"]
    exact = stats.binomtest(int(TABLE.acc.sum()), len(TABLE)).proportion_ci()
    assert (mean.low, mean.high) == pytest.approx(exact)


def test_a_graded_column_is_the_same_beside_a_binary_one():
    alone, beside = score(score="dice").metrics, score(score=["acc", "dice"]).metrics
    for name in ("mean", "median"):
        assert beside[f"{name}[dice]"].method == alone[name].method
        assert beside[f"{name}[dice]"].low == pytest.approx(alone[name].low)


def test_words_for_yes_and_no_are_scores():
    assert score({"ok": ["yes", "no", "yes", "yes"]}, score="ok").metrics["mean"].value == 0.75


def test_a_one_is_no_success_on_another_scale():
    mean = score({"s": [0, 1, 1, 0, 1]}, score="s", range=(0, 100)).metrics["mean"]
    assert mean.method != "clopper_pearson" and mean.high > 1


def test_graded_scores_match_scipy():
    metrics = score(score="dice", interval="classical").metrics
    assert values(metrics) == pytest.approx(TABLE.dice.agg(["mean", "median"]).to_dict())
    exact = stats.ttest_1samp(TABLE.dice, 0).confidence_interval()
    assert (metrics["mean"].low, metrics["mean"].high) == pytest.approx(exact)


def test_attempts_at_one_item_are_one_unit():
    result = score(score="acc", unit="task", interval="classical")
    assert result.units == 60
    assert result.metrics["mean"].se == pytest.approx(stats.sem(TABLE.groupby("task").acc.mean()))


@pytest.mark.parametrize("name", ["question", "doc_id"])
def test_attempts_that_were_not_declared_are_pointed_out(name):
    assert "UNDECLARED_UNIT" in codes(score(TABLE.rename(columns={"task": name}), score="acc"))


def test_slices_folds_and_weights(tmp_path):
    result = score(score=["acc", "dice"], by="site", fold="part", unit="task", weight="w")
    rows = TABLE[TABLE.site == "a"]
    for name in ("acc", "dice"):
        key = f"mean[{name}]"
        assert result.metrics[key].value == pytest.approx(np.average(TABLE[name], weights=TABLE.w))
        own = result.slice("site", "a")[key].value
        assert own == pytest.approx(np.average(rows[name], weights=rows.w))
    assert_recomputes(result, tmp_path / "bundle")
    assert "Distribution of scores" in (tmp_path / "bundle" / "report.html").read_text()


def test_the_range_bounds_the_interval():
    table = {"s": [0.99, 0.98, 1.0, 0.6, 0.97]}
    free, bounded = (score(table, score="s", range=x).metrics["mean"] for x in (None, "0:1"))
    assert bounded.high <= 1 < free.high


@pytest.mark.parametrize(
    ("better", "verdict"), [("higher", "better"), ("lower", "worse"), ("none", None)]
)
def test_the_direction_decides_the_verdict(better, verdict):
    results = [score({"s": x}, score="s", better=better) for x in (TABLE.dice, TABLE.dice**2)]
    gaps = heldout.compare(*results).differences
    assert (gaps["mean"].verdict, gaps["median"].verdict) == (verdict, verdict)
    assert ("NO_DIRECTION" in codes(results[0])) == (verdict is None)


def test_models_of_opposite_directions_are_not_compared():
    with pytest.raises(heldout.InputError, match="no metric in common"):
        heldout.compare(score(score="dice"), score(score="dice", better="lower"))


def test_zeros_and_ones_are_compared_by_mcnemar():
    other = np.where(np.arange(len(TABLE)) < 30, 1 - TABLE.acc, TABLE.acc)
    gap = heldout.compare(score(score="acc"), score({"acc": other}, score="acc")).differences
    assert gap["mean"].method == "mcnemar"
    assert gap["mean"].p_value == pytest.approx(stats.binomtest(int(other[:30].sum()), 30).pvalue)


def test_a_model_without_partial_credit_is_compared_with_one_that_has_it():
    partial = np.where(TABLE.site == "a", 0.5, TABLE.acc)
    results = score(score="acc"), score({"acc": partial}, score="acc")
    gap = heldout.compare(*results, interval="classical").differences["mean"]
    assert gap.p_value == pytest.approx(stats.ttest_rel(TABLE.acc, partial).pvalue)


def test_there_is_no_baseline():
    assert not score(score="acc").review.baselines


def test_equal_scores_are_pointed_out():
    assert "CONSTANT_SCORES" in codes(score({"s": [0] * 20}, score="s"))


@pytest.mark.parametrize("late", [1, 0.5])
def test_parts_agree_with_the_whole(late, tmp_path):
    table = answers(1200)
    table.loc[1150, "acc"] = late
    options = {"score": ["acc", "dice"], "unit": "task"}
    parts = score(in_parts(table, tmp_path / "parts"), **options)
    assert_parts_agree(parts, score(table, **options))
    assert_recomputes(parts, tmp_path / "bundle")


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        ({"s": [1, 2]}, {"score": None}, "Name the column of scores"),
        ({"s": [0.5, 2]}, {"range": "0:1"}, "row 2: 2.0 is outside the range"),
        ({"s": [0.5, 2]}, {"range": "1:0"}, "least possible score"),
        ({"s": [0.5, None]}, {}, "drop_missing"),
        ({"s": [1, 0], "q": [7, 7]}, {"id": "q"}, "unit in place of id"),
        ({"s": ["cat", "dog"]}, {}, "task classification"),
        ({"s": [1, 0], "doc_id": [0, 0], "filter": ["strict", "loose"]}, {}, "--by filter"),
    ],
)
def test_bad_input_is_refused(table, options, message):
    with pytest.raises(heldout.InputError, match=message):
        score(table, **{"score": "s"} | options)
