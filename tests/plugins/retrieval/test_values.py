"""Retrieval's values, against other implementations and every order of ties."""

from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import average_precision_score, ndcg_score

import heldout
from heldout.testing import checks
from synthetic_rankings import lists, nested

COLUMNS = {"query": "query", "relevance": "relevance", "score": "score"}
NDCG, MAP = "ndcg(k=10)", "mean_average_precision"
AT_THREE = ["ndcg(k=3)", "precision_at(k=3)", "recall_at(k=3)"]


def evaluate(table, **options):
    return heldout.evaluate(table, "retrieval", **COLUMNS | options)


def values(metrics):
    return {key: estimate.value for key, estimate in metrics.items()}


def codes(result):
    return {finding.code for finding in result.findings}


@pytest.mark.parametrize("level", [1, 2])
def test_matches_trec_eval(level):
    trec = pytest.importorskip("pytrec_eval")
    table = lists(60)
    names = {MAP: "map", "reciprocal_rank": "recip_rank"}
    for ours, theirs in (("ndcg", "ndcg_cut"), ("precision_at", "P"), ("recall_at", "recall")):
        names |= {f"{ours}(k={k})": f"{theirs}_{k}" for k in (1, 10, 100)}
    peer = trec.RelevanceEvaluator(nested(table, "relevance"), set(names.values()), level)
    expected = pd.DataFrame(peer.evaluate(nested(table, "score"))).mean(axis=1)
    found = values(evaluate(table, metric=list(names), min_relevance=level).metrics)
    assert found == pytest.approx({ours: expected[theirs] for ours, theirs in names.items()})


def test_matches_scikit_learn():
    table = lists().dropna()
    table = table[table.groupby("query")["relevance"].transform("max") > 0]
    each = [(rows["relevance"], rows["score"]) for _, rows in table.groupby("query")]
    precision = np.mean([average_precision_score(grade > 0, score) for grade, score in each])
    assert evaluate(table).metrics[MAP].value == pytest.approx(precision)
    # scikit-learn's nDCG is also the mean over the orders of ties.
    tied = np.mean([ndcg_score([grade], [score.round()], k=10) for grade, score in each])
    assert evaluate(table.round()).metrics[NDCG].value == pytest.approx(tied)


def test_a_worked_example_with_an_item_that_was_not_retrieved():
    table = {"query": ["a"] * 5, "relevance": [0, 2, None, 1, 3], "score": [4, 3, 2, 1, None]}
    result = evaluate(table, metric=[*AT_THREE, MAP, "reciprocal_rank"])
    ndcg = (2 / np.log2(3)) / (3 + 2 / np.log2(3) + 1 / 2)
    expected = dict(zip(AT_THREE, (ndcg, 1 / 3, 1 / 3), strict=True))
    assert values(result.metrics) == pytest.approx(expected | {MAP: 1 / 3, "reciprocal_rank": 0.5})
    assert "UNJUDGED_ITEMS" in codes(result) and "ALL_RETRIEVED" not in codes(result)


@pytest.mark.parametrize("score", [[3, 2, 2, 2, 2, 1], [1, 1, 1, 1, 1, 1], [1, 2, 2, 1, 2, 1]])
def test_ties_give_the_mean_over_their_orders(score):
    grade, orders = [0, 1, 0, 2, 0, 1], np.array(list(permutations(range(6))))
    every = {
        "query": np.repeat(np.arange(len(orders)), 6),
        "relevance": np.tile(grade, len(orders)),
        "score": np.ravel(score + orders / 10),
    }
    tied = evaluate({"query": [1] * 6, "relevance": grade, "score": score}, also=AT_THREE)
    broken = evaluate(every, also=AT_THREE)
    assert values(tied.metrics) == pytest.approx(values(broken.metrics))
    assert "TIED_SCORES" in codes(tied) - codes(broken)


def test_the_baseline_is_the_retrieved_items_in_random_order():
    table = lists()
    result, level = evaluate(table), evaluate(table.assign(score=table["score"] * 0)).metrics
    assert len(result.baselines) == 3 and result.baselines[0].verdict == "better"
    for baseline in result.baselines:
        assert baseline.baseline == pytest.approx(level[baseline.metric].value)


def test_queries_without_a_list_a_relevant_item_or_a_judgement():
    table = {
        "query": list("aabbccdd"),
        "relevance": [1, 0, 1, 0, 0, 0, None, None],
        "score": [2, 1, None, None, 2, 1, 2, 1],
    }
    result = evaluate(table)
    assert (result.rows, result.metrics[MAP].value) == (3, pytest.approx(1 / 3))
    assert {"NOTHING_RETRIEVED", "NOTHING_RELEVANT", "UNJUDGED_QUERIES"} <= codes(result)
    assert evaluate(table, drop_missing=True).metrics[MAP].value == 0.5


def test_a_model_that_finds_nothing_scores_0():
    result = evaluate({"query": list("aabb"), "relevance": [0, 1] * 2, "score": [1, None] * 2})
    assert set(values(result.metrics).values()) == {0}


def test_ratings_need_a_lowest_relevant_grade():
    table = {"query": list("aabb"), "relevance": [5, 1, 2, 4], "score": [2, 1, 2, 1]}
    assert {"ALL_RELEVANT", "ALL_RETRIEVED"} <= codes(evaluate(table))
    assert evaluate(table, min_relevance=4).metrics[MAP].value == 0.75


def test_arrays_and_yes_or_no():
    result = heldout.evaluate(
        task="retrieval", query=list("aabb"), relevance=["no", "yes"] * 2, score=[2, 1, 1, 2]
    )
    assert result.metrics["reciprocal_rank"].value == 0.75


def test_slices_folds_weights_and_units():
    table = lists()
    each = evaluate(table).predictions["average_precision"].to_numpy()
    weights, mixed = 1 + np.arange(30) % 3, table.sample(frac=1, random_state=0)
    result = evaluate(mixed, unit="user", by="kind", fold="fold", weight="w")
    assert (result.rows, result.units, result.leakage.status) == (30, 15, "passed")
    assert result.metrics[MAP].value == pytest.approx(np.average(each, weights=weights))
    expected = np.average(each[::2], weights=weights[::2])
    assert result.slice("kind", "long")[MAP].value == pytest.approx(expected)
    assert evaluate(table).units == 30 and "UNDECLARED_UNIT" in codes(evaluate(table))
    with pytest.raises(heldout.LeakageError):
        evaluate(table, unit="kind", fold="fold")


def test_seeds_rank_apart_and_add_no_queries():
    runs = [lists(skill=skill).assign(seed=seed) for seed, skill in enumerate((1, 0.8))]
    result = evaluate(pd.concat(runs), repeat="seed", item="doc_id")
    mean = np.mean([evaluate(run).metrics[MAP].value for run in runs])
    assert (result.units, result.metrics[MAP].value) == (30, pytest.approx(mean))


def test_compare_pairs_queries_whatever_was_retrieved():
    worse = lists(skill=0).sample(frac=1, random_state=0)
    worse = worse[(worse["relevance"] > 0) | (worse["doc_id"] != "d3")]
    good, bad = (evaluate(table, item="doc_id") for table in (lists(), worse))
    gaps = heldout.compare(good, bad).differences
    for key, estimate in good.metrics.items():
        assert gaps[key].value == pytest.approx(estimate.value - bad.metrics[key].value)
    assert gaps[NDCG].verdict == "better"
    assert set(
        heldout.compare(good, evaluate(worse, item="doc_id", min_relevance=2)).differences
    ) == {NDCG}


def test_compare_refuses_other_judgements():
    table = lists()
    for other, item in (
        (table.dropna(subset="score"), None),
        (table.assign(doc_id=table["doc_id"].str.upper()), "doc_id"),
    ):
        with pytest.raises(heldout.InputError, match="different truth"):
            heldout.compare(evaluate(table, item=item), evaluate(other, item=item))


TABLE = lists(4)


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (pd.concat([TABLE, TABLE[:1]]), {"item": "doc_id"}, "'q0' has the item 'd0' twice"),
        (pd.concat([TABLE.assign(model=x) for x in "ab"]), {}, "several lists"),
        (TABLE, {"by": "doc_id"}, "row 2: this varies within a query"),
        (TABLE, {"id": "doc_id"}, "Name the items with item"),
        (TABLE.drop_duplicates("query"), {}, "task classification"),
        (TABLE.assign(relevance=0), {}, "no item is relevant"),
        (TABLE.assign(relevance="high"), {}, "column 'relevance', row 1"),
        (TABLE.assign(score=np.nan), {}, "no item has a score"),
        (TABLE.assign(rank=1), {"score": "rank"}, "Negate it"),
        (TABLE.assign(w=[1] * 25 + [-1] * 75), {"weight": "w"}, "row 26"),
        (TABLE, {"query": None}, "qrels"),
        (TABLE, {"also": "ndcg(k=0)"}, "'k' must be"),
    ],
)
def test_bad_input_is_refused(table, options, message):
    with pytest.raises(heldout.InputError, match=message):
        evaluate(table, **options)


@pytest.mark.parametrize(
    "check",
    checks(
        "retrieval", lists().round(1), **COLUMNS, item="doc_id", unit="user", worse=lists(skill=-1)
    ),
)
def test_conforms(check):
    check()
