"""Find which column belongs to which class."""

from collections.abc import Mapping, Sequence
from itertools import product, takewhile

import attrs

from heldout.plugin import Columns, InputError, Table, canonical, limits, listing
from heldout_classification.classes import position_of
from heldout_classification.coding import recoded, true_labels
from heldout_classification.options import ClassificationOptions


def is_one_column(table: Table, spec: Columns) -> bool:
    """Whether a `spec` names a single number for each of the `table`'s rows.

    >>> is_one_column(read_table({"p": [0.5]}), "p")
    True
    """
    return isinstance(spec, str) and "*" not in spec and table.width(spec) == 1


def class_columns(table: Table, spec: Columns, options: ClassificationOptions) -> dict[str, str]:
    """By class, from a pattern or a list. Nothing for a single column."""
    if not spec or (isinstance(spec, str) and ("*" not in spec or spec in table)):
        return {}
    declared = [canonical(name) for name in options.classes]
    known = declared or (true_labels(table, options).names if options.truth else [])
    if isinstance(spec, str):
        matched = _of_pattern(table, spec, options, known)
    else:
        matched = _of_list([table.find(name) for name in spec], known, declared)
    stars = list(map(canonical, matched))
    columns = dict(
        zip(map(recoded(stars, options, known).get, stars), matched.values(), strict=True)
    )
    if len(columns) < len(matched) or not 2 <= len(columns) <= limits.CLASSES:
        raise table.error(
            f"the pattern {spec!r} matches {listing(matched.values())}, but must match one "
            f"column for each of 2 to {limits.CLASSES:,} classes. Name a single column without a *."
        )
    return {str(name): column for name, column in columns.items()}


def _of_pattern(
    table: Table, pattern: str, options: ClassificationOptions, known: Sequence[str]
) -> dict[str, str]:
    """Less the columns that other options name, and those that are neither a class nor a share."""
    named, folded = table.named_by(options), {name.casefold() for name in known}
    matched = {star: name for star, name in table.match(pattern).items() if name not in named}
    classes = {x: name for x, name in matched.items() if canonical(x).casefold() in folded}
    if len(classes) < max(len(folded), 2):
        return matched
    return {
        x: name
        for x, name in matched.items()
        if x in classes or _may_be_class(table, name, x, pattern)
    }


def _may_be_class(table: Table, name: str, star: str, pattern: str) -> bool:
    """A class may have no true row. But tidymodels' .pred_class is none, nor is caret's mtry."""
    try:
        values = attrs.evolve(table, used={}).numbers(name, ranked=True)
    except InputError:
        return pattern.strip() != "*" and star.casefold() != "class"
    if pattern.strip() == "*":
        return bool(((values >= 0) & (values <= 1)).all() and (values % 1).any())
    return star.casefold() != "class"


def _of_list(names: list[str], known: Sequence[str], declared: Sequence[str]) -> dict[str, str]:
    """By their names, less what all of those share; or else in the order of `classes`."""
    folded = {name.casefold() for name in known}
    start, end = (_shared_start([name[::step] for name in names]) for step in (1, -1))
    for cut, trim in product(range(start + 1), range(end + 1)):
        stars = [name[cut : len(name) - trim] for name in names]
        if folded and folded <= {canonical(star).casefold() for star in stars}:
            return dict(zip(stars, names, strict=True))
    if len(declared) == len(names):
        return dict(zip(declared, names, strict=True))
    raise InputError(
        f"The names {listing(names)} do not tell which of the classes {listing(known)} each column "
        "is for. List the classes in the same order, with classes (--classes)."
    )


def _shared_start(names: list[str]) -> int:
    return sum(takewhile(bool, (len(set(letters)) == 1 for letters in zip(*names, strict=False))))


def in_class_order(columns: Mapping[str, str], classes: list[str]) -> list[str]:
    if sorted(columns) == sorted(classes):
        return [columns[name] for name in classes]
    placed = {
        position_of(star, classes, "A column's class"): name for star, name in columns.items()
    }
    if lacking := [name for position, name in enumerate(classes) if position not in placed]:
        raise InputError(f"The pattern matches no column for {listing(lacking)}. Add one.")
    return [placed[position] for position in range(len(classes))]
