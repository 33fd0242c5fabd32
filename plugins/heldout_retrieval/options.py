"""The options of the retrieval task."""

import attrs
from attrs import validators as check

from heldout.plugin import Options, option


@attrs.frozen(kw_only=True)
class RetrievalOptions(Options):
    """The columns of a table with a row for each query and item, or TREC's files.

    >>> RetrievalOptions(query="topic", relevance="grade", score="bm25").id
    'topic'
    """

    query: str | None = option("Column of the query, or of the user who gets the list.", None)
    relevance: str | None = option("Column of grades: 0 for not relevant, empty if unjudged.", None)
    score: str | None = option("Column of scores, highest first; empty if not retrieved.", None)
    item: str | None = option("Column of the item, to find repeats and check comparisons.", None)
    qrels: str | None = option(
        "A TREC file of judgements. The table is then a TREC run.", None, file=True
    )
    min_relevance: float | None = option(
        "The lowest grade that is relevant, for all but ndcg. By default, any above 0.",
        None,
        validator=check.optional(check.gt(0)),
    )

    def __attrs_post_init__(self) -> None:
        # A query is what is scored, so it is what comparisons and the audit must match.
        object.__setattr__(self, "id", self.id or self.query)
