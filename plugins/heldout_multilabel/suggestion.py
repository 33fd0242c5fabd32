"""Recognise a table in which rows have several labels."""

import re
from collections import defaultdict
from contextlib import suppress

import numpy as np

from heldout.plugin import Array, InputError, Suggestion, Table, named_as, numbers_in
from heldout_multilabel.binding import read_labels
from heldout_multilabel.tags import holds_tags

_TAGS = re.compile(r"(?i)tags|genres|topics|categories")
_ROWS = 5000
_STRENGTH = 4  # no other task has rows with several true labels


def suggest(table: Table) -> Suggestion | None:
    head = table.take(np.arange(min(table.rows, _ROWS)))
    groups: dict[str, list[str]] = defaultdict(list)
    for name in numbers_in(head):
        for mark in re.finditer(r"(?<=\w)[_.:](?=.)", name):
            groups[f"{name[: mark.end()]}*"].append(name)
    names = [*head.names, *sorted((x for x in groups if groups[x][1:]), key=len)]
    guesses = [x for x in names if named_as("prediction", x.rstrip("*"))]
    truths = [x for x in names if named_as("truth", x.rstrip("*")) or _TAGS.fullmatch(x)]
    for truth in (name for name in truths if name not in guesses):
        labels = _labels(head, truth)
        if labels is None or labels.sum(axis=1).max() < 2:
            continue
        found = Suggestion(_STRENGTH)
        found.choose("truth", truth, "by its name, and rows have several labels")
        for name in (x for x in names if x in guesses or named_as("score", x.rstrip("*"))):
            if name in guesses and _labels(head, name) is not None:
                role, reason = "prediction", "by its name, and it holds labels"
            elif _are_chances(head, groups.get(name, name), labels.shape[1]):
                role, reason = "probabilities", "a number from 0 to 1 for each label"
            else:
                continue
            if role not in found.options:
                found.choose(role, name, reason)
        if len(found.options) > 1:
            return found
    return None


def _labels(table: Table, name: str) -> Array | None:
    with suppress(InputError):
        labels = read_labels(table, name)
        # One class to a row may have a comma in its name, but its parts never come apart.
        if "*" in name or not holds_tags(table, name):
            return labels
        sets = np.unique(labels, axis=0)
        return labels if sets.sum(axis=0).max() > 1 and len(sets) > sets.shape[1] else None
    return None


def _are_chances(table: Table, columns: list[str] | str, labels: int) -> bool:
    with suppress(InputError):
        values = table.matrix(columns)
        return values.shape[1] == labels and not ((values < 0) | (values > 1)).any()
    return False
