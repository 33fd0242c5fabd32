"""Retrieval's baseline, findings and tables."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from heldout.plugin import Array, Baseline, Estimate, Finding, Sheet, Target
from heldout_retrieval.rankings import Rankings

_CUTOFFS = (1, 3, 5, 10, 20, 100, 1000)


def _shuffled(test: Target) -> Array:
    return np.asarray(test["ranking"] + len(test["rankings"].wanted) // 2)


def baselines(test: Target, training: Target | None) -> Iterator[Baseline]:
    arrays, reference = {"ranking": _shuffled(test)}, "the retrieved items in random order"
    yield Baseline("ndcg", reference, arrays, code="BASELINE_NDCG")
    yield Baseline("mean_average_precision", reference, arrays)
    yield Baseline("reciprocal_rank", reference, arrays, tested=False)


def findings(test: Target, metrics: Mapping[str, Estimate], options: Any) -> Iterator[Finding]:
    retrieved, unjudged, relevant, found = (
        int(test[name].sum()) for name in ("retrieved", "unjudged", "relevant", "found")
    )
    if left_out := test["unjudged_queries"]:
        yield Finding(
            "UNJUDGED_QUERIES",
            "warning",
            f"Queries left out, as none of their items is judged: {left_out:,}.",
            "If an empty relevance means not relevant, write 0, or the values are too high.",
        )
    if empty := np.count_nonzero(test["retrieved"] == 0):
        yield Finding(
            "NOTHING_RETRIEVED",
            "warning",
            f"Nothing was retrieved for {empty:,} of {test.rows:,} queries, which score 0.",
            "If they were never put to the model, leave them out with drop_missing.",
        )
    if barren := np.count_nonzero(test["relevant"] == 0):
        message = f"{barren:,} of {test.rows:,} queries have no relevant item, and score 0."
        yield Finding("NOTHING_RELEVANT", "note", message)
    if found == retrieved > 0:
        yield Finding(
            "ALL_RELEVANT",
            "warning",
            "Every retrieved item is relevant, so only ndcg can tell one order from another.",
            "List the other retrieved items too or, for ratings, set min_relevance.",
        )
    if found == relevant > 0:
        yield Finding(
            "ALL_RETRIEVED",
            "note",
            "Every relevant item has a score. If those that the model did not retrieve are not "
            "in the table, ndcg, recall and average precision are too high.",
            "Add each as a row with an empty score.",
        )
    if unjudged:
        message = f"{unjudged:,} of {retrieved:,} retrieved items are unjudged, and gain nothing."
        yield Finding("UNJUDGED_ITEMS", "note", message)
    hits = test["rankings"].graded
    if ties := np.count_nonzero(np.isin(test["ranking"], hits.ranking[hits.tied > 1])):
        yield Finding(
            "TIED_SCORES",
            "note",
            f"In {ties:,} of {test.rows:,} queries a relevant item ties with another item. Values "
            "are means over the possible orders, where trec_eval orders ties by their ids.",
        )


def _cutoffs(test: Target) -> dict[str, Any]:
    cutoffs = _CUTOFFS[: np.searchsorted(_CUTOFFS, test["retrieved"].max()) + 1]
    columns: dict[str, Any] = {"k": cutoffs}
    for metric in (Rankings.ndcg, Rankings.precision_at, Rankings.recall_at):
        values = np.array([metric(test["rankings"], k) for k in cutoffs])
        for ending, lists in (("", test["ranking"]), ("_random", _shuffled(test))):
            columns[metric.__name__ + ending] = np.average(values[:, lists], 1, test.weights)
    return columns


def _spread(test: Target) -> dict[str, Any]:
    edges = np.arange(11) / 10
    values = test["rankings"].ndcg(10)[test["ranking"]].round(9)  # so that rounding picks no bin
    return {"low": edges[:-1], "high": edges[1:], "queries": np.histogram(values, edges)[0]}


SHEETS = (Sheet("cutoffs", _cutoffs), Sheet("ndcg_counts", _spread))
