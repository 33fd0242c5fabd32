"""Work out the classes, and which of them is positive, without guessing."""

from collections import Counter
from collections.abc import Sequence

from heldout.plugin import InputError, Labels, Table, canonical, limits, listing, natural_key
from heldout_classification.options import ClassificationOptions

_SELF_EVIDENT = (["0", "1"], ["false", "true"])


def find_classes(
    table: Table, options: ClassificationOptions, named: Sequence[str], *, binary: bool
) -> list[str]:
    """Those declared, else those `named` by a column pattern, else those among the labels."""
    if options.classes:
        return list(dict.fromkeys(map(canonical, options.classes)))
    if named:
        return sorted(_as_truth_spells(table, options.truth, named), key=natural_key)
    positive = [] if options.positive is None else [canonical(options.positive)]
    spellings: dict[str, str] = {}
    seen: list[list[str]] = []
    for column in filter(None, (options.prediction, options.truth)):
        names = table.labels(column, [name for name in positive if name == "NA"]).names
        folded = Counter(name.casefold() for name in names)
        twins = [name for name in names if folded[name.casefold()] > 1]
        if twins and column == options.prediction:
            raise table.error(
                f"{listing(twins)} differ only by letter case. Name each class with classes "
                "(--classes), once if they are the same and in both spellings if they are not.",
                column,
            )
        spellings = {name.casefold(): name for name in reversed(names)} | spellings
        seen.append(names)
    if len(seen) == 2 and min(map(len, seen)) > 1 and len(spellings) == sum(map(len, seen)):
        raise table.error(
            f"no predicted class ({listing(seen[0], 4)}) is a true one ({listing(seen[1], 4)}). "
            "Name the classes alike in both columns, or give numbers as probabilities "
            "(--probabilities). If every row is indeed wrong, name all with classes (--classes).",
            options.prediction,
        )
    classes = sorted(spellings.values(), key=natural_key)
    for pair in _SELF_EVIDENT:
        if classes and {*classes, *positive} <= set(pair) and (binary or len(classes) == 2):
            return pair
    if len(classes) == 1 and positive:
        other = f"not {classes[0]}" if positive[0].casefold() in spellings else positive[0]
        classes = sorted([*classes, other], key=natural_key)
    return classes


def _as_truth_spells(table: Table, truth: str | None, named: Sequence[str]) -> Sequence[str]:
    """A header in another letter case does not rename the classes."""
    if not truth or len({name.casefold() for name in named}) < len(named):
        return named
    labels = table.at_most(limits.CLASSES, table.text(truth), table.find(truth)).names
    spellings = Counter(label.casefold() for label in labels)
    only = {
        label.casefold(): canonical(label) for label in labels if spellings[label.casefold()] == 1
    }
    return [only.get(name.casefold(), name) for name in named]


def find_positive(classes: list[str], options: ClassificationOptions) -> int | None:
    if options.positive is None:
        return next(
            (classes.index(pair[1]) for pair in _SELF_EVIDENT if sorted(classes) == pair), None
        )
    return position_of(options.positive, classes, "The positive class")


def position_of(name: str, classes: list[str], what: str) -> int:
    name = canonical(name)
    alike = [name] if name in classes else [c for c in classes if c.casefold() == name.casefold()]
    if len(alike) != 1:
        raise InputError(f"{what} {name!r} is not among the classes {listing(classes)}. Name one.")
    return classes.index(alike[0])


def read_labels(table: Table, column: str, classes: list[str]) -> Labels:
    labels = table.labels(column, classes)
    known = set(classes)
    if strangers := [name for name in labels.names if name not in known]:
        raise table.error(
            f"the label {strangers[0]!r} is not among the classes {listing(classes)}. "
            "Correct it, or give that class a column of its own.",
            table.find(column),
            labels.first_row(strangers[0]),
        )
    return labels.onto(classes)
