"""Recognise a table of clusters."""

import re
from contextlib import suppress

from heldout.plugin import InputError, Suggestion, Table, listing, named_as

_CLUSTERS = re.compile(
    r"(?i)(.*[\W_])?(cluster(s|ing)?|k_?means|h?dbscan|leiden|louvain|community)([\W_].*)?"
)
_GROUPS = re.compile(r"(?i)species|cell_?type|category|annotation|topic")


def suggest(table: Table) -> Suggestion | None:
    if not any(map(_CLUSTERS.fullmatch, table.names)):
        return None
    truths = [x for x in table.names if named_as("truth", x) or _GROUPS.fullmatch(x)]
    truths = [name for name in truths if _is_grouping(table, name)]
    found = [x for x in table.names if _CLUSTERS.fullmatch(x) and x not in truths]
    if not truths or not (found := [name for name in found if _is_grouping(table, name)]):
        return None
    rest = (name for name in table.names if name not in found)
    # Beside a model's output, clusters are rather a way to slice its results.
    outputs = any(named_as(kind, name) for name in rest for kind in ("prediction", "score"))
    suggestion = Suggestion(0.3 if outputs else 3)
    suggestion.choose("truth", truths[0], "by its name")
    suggestion.choose("prediction", found[0], "named as clusters")
    if found[1:]:
        suggestion.unsure.append(f"The clusters could also be {listing(found[1:])}.")
    return suggestion


def _is_grouping(table: Table, name: str) -> bool:
    with suppress(InputError):
        return 1 < len(table.text(name)) <= table.rows / 2
    return False
