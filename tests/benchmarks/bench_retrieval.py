"""Retrieval on synthetic ranked lists."""

import numpy as np
import pandas as pd
import pytrec_eval
from harness import Race

import heldout

MEASURES = {
    "ndcg(k=10)": "ndcg_cut_10",
    "mean_average_precision": "map",
    "reciprocal_rank": "recip_rank",
    "precision_at(k=10)": "P_10",
    "recall_at(k=10)": "recall_10",
}


def lists(queries, items):
    generator = np.random.default_rng(0)
    query, item = np.divmod(np.arange(queries * items), items)
    grade = generator.choice(4, len(query), p=[0.94, 0.03, 0.02, 0.01])
    noisy = (grade + generator.normal(size=len(query))).reshape(queries, items)
    score = noisy.argsort().argsort().ravel() / items  # trec_eval would break a tie by id
    names = {
        "query": np.char.add("q", query.astype(str)),
        "doc": np.char.add("d", item.astype(str)),
    }
    return pd.DataFrame(names | {"grade": grade, "score": score})


def same_values(result, by_query):
    means = pd.DataFrame(by_query).mean(axis=1)
    for ours, theirs in MEASURES.items():
        np.testing.assert_allclose(result.metrics[ours].value, means[theirs], err_msg=ours)


def against_pytrec_eval(work, table, target):
    """Each side is given its own form of input, ready made."""
    qrels, run = (
        {q: dict(zip(x["doc"], x[name].tolist(), strict=True)) for q, x in table.groupby("query")}
        for name in ("grade", "score")
    )
    columns = {"query": "query", "item": "doc", "relevance": "grade", "score": "score"}
    return Race(
        f"Five retrieval metrics with intervals, {work}",
        lambda: heldout.evaluate(table, "retrieval", **columns),
        "pytrec_eval, no intervals",
        lambda: pytrec_eval.RelevanceEvaluator(qrels, set(MEASURES.values())).evaluate(run),
        target,
        same_values,
    )


def races(queries=5000, items=200):
    table, work = lists(queries, items), f"{queries:,} queries × {items}"
    yield against_pytrec_eval(work, table, 2)
    yield against_pytrec_eval(f"{work}, rows shuffled", table.sample(frac=1, random_state=0), 2)
