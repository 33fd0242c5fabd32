"""Recognise a classifier's table: the truth, and whatever output goes with its classes."""

import re
from contextlib import suppress

import numpy as np

from heldout.plugin import (
    Array,
    InputError,
    Labels,
    Suggestion,
    Table,
    canonical,
    listing,
    named_as,
    numbers_in,
)
from heldout_classification.classes import in_sorted_order
from heldout_classification.misreadings import marks_for_no_truth

_POSITIVE = re.compile(r"(\d+:)?(1|true|yes|y|pos(itive)?|tested_positive|case|event)", re.I)


def suggest(table: Table) -> Suggestion | None:
    numbers = numbers_in(table)
    labels = {name: own for name in table.names if (own := _few_labels(table, name, numbers))}
    each = [
        _given_truth(table, name, labels, numbers)
        for name, own in labels.items()
        if len(own) > 1 and (named_as("truth", name) or not named_as("prediction", name))
        if not _is_pycarets(name, labels, numbers)
    ]
    ranked = sorted(filter(None, each), key=lambda suggestion: -suggestion.strength)
    if rivals := [x.options["truth"] for x in ranked[1:] if x.strength > ranked[0].strength - 0.1]:
        ranked[0].unsure.append(f"The truth could also be {listing(rivals)}.")
    return ranked[0] if ranked else None


def _is_pycarets(name: str, labels: dict[str, Labels], numbers: dict[str, Array]) -> bool:
    """PyCaret 2 calls the predicted class Label, and its probability Score."""
    sure = (
        name == "Label"
        and "Score" in numbers
        and np.nanmin(numbers["Score"]) * len(labels[name]) >= 0.999
    )
    return bool(sure) and any(
        x != name and set(labels[name].names) <= set(labels[x].names) for x in labels
    )


def _few_labels(table: Table, name: str, numbers: dict[str, Array]) -> Labels | None:
    if name in numbers and (numbers[name] % 1 > 0).any():
        return None
    with suppress(InputError):
        labels = table.labels(name)
        return (
            labels
            if len(labels) <= max(table.rows / 2, 3)
            and (name not in numbers or len(labels) <= 1000)
            else None
        )
    return None


def _given_truth(
    table: Table, truth: str, labels: dict[str, Labels], numbers: dict[str, Array]
) -> Suggestion | None:
    prediction = _prediction(truth, labels, numbers)
    marks = list(marks_for_no_truth(labels[truth], labels[prediction].names if prediction else []))
    classes = [name for name in labels[truth].names if name not in marks]
    named = named_as("truth", truth)
    found = Suggestion(1 + 0.6 * named)
    found.choose("truth", truth, "by its name" if named else "its values are the model's classes")
    if marks:
        found.choose("ignore", marks, "a mark for rows without truth")
    columns = _class_columns(classes, numbers)
    if prediction:
        found.choose("prediction", prediction, "named as a prediction, with the same classes")
        both = labels[prediction].onto(labels[truth].names).codes
        found.strength += 0.2 + 0.5 * np.mean(both == labels[truth].codes)
    if columns:
        _choose_columns(found, table, columns, numbers, prediction)
    elif counted := _counted_columns(classes, numbers):
        found.choose("probabilities", counted, "a column for each class, counted from 0")
        found.choose("classes", in_sorted_order(classes), "the order of those columns")
        found.strength += 1
    elif not _choose_column(found, table, classes, labels, numbers, prediction) and not prediction:
        return None
    if truth in numbers and len(classes) > 20 and not columns:  # counts, more likely
        found.strength = 0.5
    if "distribution" in table:
        found.unsure.append(
            "Weka's distribution is left out. Give each class a named column, without the *."
        )
    if len(classes) == 2:
        _choose_positive(found, table, classes, columns)
    return found


def _prediction(truth: str, labels: dict[str, Labels], numbers: dict[str, Array]) -> str | None:
    true = {*labels[truth].names}
    true |= {"0", "1", "false", "true"} if true in ({"0", "1"}, {"false", "true"}) else set()
    for name, own in labels.items():
        if (
            name != truth
            and (named_as("prediction", name) or _is_pycarets(name, labels, numbers))
            and 2 * len(true & {*own.names}) >= len(own) > 0
        ):
            return name
    return None


def _class_columns(classes: list[str], numbers: dict[str, Array]) -> dict[str, str]:
    """By class and in the table's order, columns whose names differ only by their class."""
    spelled = {name.casefold(): name for name in numbers}
    options = []
    for name in spelled:
        for match in re.finditer(re.escape(classes[0].casefold()), name):
            before, after = name[: match.start()], name[match.end() :]
            own = {spelled.get(before + label.casefold() + after, ""): label for label in classes}
            if "" not in own:
                total = np.nanmedian(sum(numbers[column] for column in own))
                telling = named_as("score", before + after) or named_as(
                    "prediction", before + after
                )
                if abs(total - 1) < 0.02 or telling:
                    options.append((abs(total - 1), {own[x]: x for x in numbers if x in own}))
    return min(options, key=lambda pair: pair[0])[1] if options else {}


def _counted_columns(classes: list[str], numbers: dict[str, Array]) -> list[str]:
    """As predict_proba's columns are often saved, whatever the classes are called."""
    own = _class_columns(list(map(str, range(len(classes)))), numbers)
    summing = own and abs(np.nanmedian(sum(numbers[x] for x in own.values())) - 1) < 0.02
    return [own[str(at)] for at in range(len(classes))] if summing else []


def _choose_columns(
    found: Suggestion,
    table: Table,
    columns: dict[str, str],
    numbers: dict[str, Array],
    prediction: str | None,
) -> None:
    label, name = next(iter(columns.items()))
    at = name.casefold().rfind(label.casefold())
    pattern = f"{name[:at]}*{name[at + len(label) :]}"
    matched = [x for x in table.match(pattern).values() if x != prediction and x in numbers]
    shares = all(np.nanmin(numbers[x]) >= 0 and np.nanmax(numbers[x]) <= 1 for x in matched)
    summing = shares and abs(np.nanmedian(sum(numbers[x] for x in matched)) - 1) < 0.02
    exact = summing or set(matched) == set(columns.values())
    values = [numbers[x] for x in (matched if exact else columns.values())]
    kind = "logits" if "logit" in name.casefold() else "score"
    kind = (
        "probabilities"
        if np.nanmin(values) >= 0 and abs(np.nanmedian(sum(values)) - 1) < 0.02
        else kind
    )
    found.choose(
        kind,
        pattern if exact and pattern != "*" else list(columns.values()),
        "a column for each class",
    )
    found.strength += 1
    if prediction:  # where it only follows from those, nobody chose it
        likeliest = np.array(list(columns))[
            np.argmax([numbers[x] for x in columns.values()], axis=0)
        ]
        stated = table.labels(prediction)
        needed = (
            pattern != "*"
            and prediction in table.match(pattern).values()
            and prediction != ".pred_class"
        )
        if not needed and (stated.texts()[: len(likeliest)] == likeliest).all():
            del found.options["prediction"], found.reasons["prediction"]


def _choose_column(
    found: Suggestion,
    table: Table,
    classes: list[str],
    labels: dict[str, Labels],
    numbers: dict[str, Array],
    prediction: str | None,
) -> bool:
    named = [
        x
        for x in table.names
        if x not in labels and (named_as("score", x) or named_as("prediction", x))
        if x != "prediction margin"  # Weka works that out from the truth
    ]
    for name in (name for name in named if name not in numbers):
        with suppress(InputError):
            if table.width(name) == len(classes):
                kind = "logits" if "logit" in name.casefold() else "probabilities"
                found.choose(kind, name, "a list with a value for each class, in sorted order")
                found.strength += 1
                return True
    if not (named := [name for name in named if name in numbers]):
        return False
    name, (low, high) = named[0], (extreme(numbers[named[0]]) for extreme in (np.nanmin, np.nanmax))
    if prediction and 1 / len(classes) - 1e-3 <= low and high <= 1:
        found.choose("confidence", name, "never under an even chance, so the predicted class's")
    elif len(classes) != 2:
        return False
    elif low >= 0 and high <= 1:
        found.choose("probabilities", name, "by its name, and it lies between 0 and 1")
    else:
        found.choose("logits" if "logit" in name.casefold() else "score", name, "by its name")
    found.strength += 0.7
    if named[1:]:
        found.unsure.append(f"The model's output could also be {listing(named[1:])}.")
    return True


def _choose_positive(
    found: Suggestion, table: Table, classes: list[str], columns: dict[str, str]
) -> None:
    lone = [x for x in found.options.values() if isinstance(x, str) and x in table][1:]
    own = [
        x for x in classes if any(re.search(rf"(?i)[\W_]{re.escape(x)}$", name) for name in lone)
    ]
    if columns and any(name in table for name in (".pred_class", "obs", "response")):
        choice, reason = next(iter(columns)), "R's tools take the first class for the event"
        if "obs" in table and choice != min(columns):  # some of caret's models reverse the columns
            choice = min(columns) if "size" in table and "decay" in table else choice
            found.unsure.append(f"Check that {choice!r} is the first level of the outcome in R.")
    elif len(own) == 1:
        choice, reason = own[0], "the output is named after it"
    elif sorted(map(canonical, classes)) in (["0", "1"], ["false", "true"]):
        return
    elif len(usual := [name for name in classes if _POSITIVE.fullmatch(name)]) == 1:
        choice, reason = usual[0], "by its name"
    else:
        choice, reason = max(classes), "a guess: the later in sorted order"
        found.unsure.append(f"Check that {choice!r} is the positive class, and not the other.")
    found.choose("positive", choice, reason)
