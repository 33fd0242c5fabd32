"""Synthetic ranked lists, with graded, unjudged and unretrieved items."""

import numpy as np
import pandas as pd


def lists(queries=30, skill=1.0, items=25):
    """The judgements do not depend on `skill`."""
    generator = np.random.default_rng(0)
    query, item = np.divmod(np.arange(queries * items), items)
    grade = generator.choice([0, 1, 2, 3], len(query), p=[0.8, 0.1, 0.06, 0.04]).astype(float)
    score = skill * grade + generator.normal(size=len(query))
    lot = generator.random(len(query))
    grade[lot < 0.1], score[lot > 0.85] = np.nan, np.nan
    return pd.DataFrame(
        {
            "query": [f"q{x}" for x in query],
            "doc_id": [f"d{x}" for x in item],
            "relevance": grade,
            "score": score.astype(np.float32).astype(float),  # trec_eval holds no more digits
            "user": query // 2,
            "kind": np.array(["long", "short"])[query % 2],
            "fold": query // 2 % 3,
            "w": 1.0 + query % 3,
        }
    )


def nested(table, column):
    """As pytrec_eval takes a run or its judgements."""
    kind, known = (int if column == "relevance" else float), table.dropna(subset=column)
    return {
        query: dict(zip(rows["doc_id"], map(kind, rows[column]), strict=True))
        for query, rows in known.groupby("query")
    }
