"""Read columns of labels, with each tool's way of coding them undone."""

from collections.abc import Collection, Sequence

import numpy as np

from heldout.plugin import InputError, Labels, Table, canonical, listing
from heldout_classification.options import ClassificationOptions

_AS_NUMBERS = {"false": "0", "true": "1"}


def renames(options: ClassificationOptions) -> dict[str, str]:
    """By each old label in lower case."""
    pairs: dict[str, str] = {}
    for entry in options.relabel:
        # A label such as <=50K holds an = of its own.
        marks = [at for at, mark in enumerate(entry) if mark == "=" and entry[at - 1] not in "<>"]
        old, new = map(canonical, (entry[: marks[0]], entry[marks[0] + 1 :]) if marks else ("", ""))
        if not (old and new) or pairs.setdefault(old.casefold(), new) != new:
            raise InputError(f"relabel: cannot use {entry!r}. Give OLD=NEW, once for each OLD.")
    return pairs


def recoded(
    names: Collection[str], options: ClassificationOptions, truth: Collection[str]
) -> dict[str, str]:
    """What each of an output's labels is called among the `truth`'s, which are relabelled."""
    pairs = renames(options)
    fresh = set(pairs.values()) - set(pairs)
    # After 1=0 and 2=1, a column that holds a 0 is in the new coding already.
    if set(pairs.values()) & set(pairs) and fresh & set(names):
        pairs = {}
    new = {name: pairs.get(name.casefold(), name) for name in names}
    for twins in (_AS_NUMBERS, {number: word for word, number in _AS_NUMBERS.items()}):
        if truth and set(truth) <= set(twins.values()) and set(new.values()) <= set(twins):
            return {name: twins[label] for name, label in new.items()}
    return new


def true_labels(table: Table, options: ClassificationOptions, known: Sequence[str] = ()) -> Labels:
    assert options.truth
    pairs, ignored = renames(options), {canonical(name).casefold() for name in options.ignore}
    labels = table.labels(options.truth, [*known, *(x.upper() for x in pairs if x == "na")])
    if not (pairs or ignored):
        return labels
    spelling = {name.casefold(): name for name in known}

    def rename(name: str) -> str | None:
        new = pairs.get(name.casefold(), name)
        return (
            None
            if {name.casefold(), new.casefold()} & ignored
            else spelling.get(new.casefold(), new)
        )

    return labels.renamed(rename).in_order()


def predicted_labels(
    table: Table, options: ClassificationOptions, truth: Labels | None, known: Sequence[str] = ()
) -> Labels:
    """A mark for no truth is no prediction either, unless it stands where there is truth."""
    assert options.prediction
    labels = table.labels(options.prediction, known)
    new = recoded(labels.names, options, truth.names if truth else known)
    if truth is not None and options.ignore:
        labels = Labels(np.where(truth.codes < 0, -1, labels.codes), labels.values).compact()
    return (
        labels
        if all(old == name for old, name in new.items())
        else labels.renamed(new.get).in_order()
    )


def onto_classes(table: Table, column: str, labels: Labels, classes: list[str]) -> Labels:
    known = set(classes)
    if strangers := [name for name in labels.names if name not in known]:
        raise table.error(
            f"the label {strangers[0]!r} is not among the classes {listing(classes)}. Correct it, "
            "give that class a column of its own, rename it with relabel (--relabel OLD=NEW) or, "
            "if it marks rows without truth, name it with ignore (--ignore).",
            table.find(column),
            labels.first_row(strangers[0]),
        )
    return labels.onto(classes)
