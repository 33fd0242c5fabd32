"""Read and check a classifier's columns."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import special

from heldout.plugin import Array, InputError, Table, Target, canonical, in_runs, limits, listing
from heldout_classification.classes import find_classes, find_positive, position_of, read_labels
from heldout_classification.options import ClassificationOptions

_RUN_VALUES = 1 << 18
_OUTPUTS = ("probabilities", "logits", "score")


def bind_classifier(table: Table, options: ClassificationOptions) -> Target:
    """A `table`'s raw outputs as a target, with truth if the `options` name it.

    >>> from heldout_classification import ClassificationOptions
    >>> table = read_table({"p_cat": [0.25], "p_dog": [0.75]})
    >>> bind_classifier(table, ClassificationOptions(probabilities="p_*"))["classes"]
    ['cat', 'dog']
    """
    kind, spec = _output_of(options)
    columns = _class_columns(table, spec, options) if spec and "*" in spec else {}
    classes = find_classes(table, options, list(columns), binary=bool(spec and not columns))
    if not classes:
        raise table.error("no row has a label. Check the column.", options.truth)
    positive = find_positive(classes, options)
    arrays: dict[str, Array] = {}
    known: dict[str, Array] = {}
    for name, column in (("truth", options.truth), ("label", options.prediction)):
        if column:
            codes = read_labels(table, column, classes).codes
            arrays[name], known[name] = np.maximum(codes, 0), codes >= 0
    if spec:
        if columns:
            arrays |= _from_pattern(table, kind, _in_class_order(columns, classes), arrays)
        else:
            arrays |= _from_column(table, kind, spec, classes, positive)
        output = arrays.get("probabilities", arrays.get("score"))
        assert output is not None
        # Rescaling leaves a row of probabilities with all of its values, or none.
        first = (
            output if output.ndim == 1 else output.sum(axis=1) if kind == "score" else output[:, 0]
        )
        known["output"] = ~np.isnan(first)
    _check_threshold(options, classes, positive, "probabilities" in arrays)
    has_truth = known.pop("truth", None)
    has_prediction = np.logical_and.reduce(list(known.values()))
    return Target(
        arrays | _hierarchy(table, options),
        _facts(classes, positive, options, kind),
        labels=plain_labels(classes),
        has_truth=None if has_truth is None or has_truth.all() else has_truth,
        has_prediction=None if has_prediction.all() else has_prediction,
        source=f"the prediction in {listing(filter(None, (options.prediction, spec)))}",
    )


def _output_of(options: ClassificationOptions) -> tuple[str, str | None]:
    given = [kind for kind in _OUTPUTS if getattr(options, kind)]
    if len(given) > 1:
        raise InputError(f"{' and '.join(given)} each give the model's output. Keep one.")
    if not given and not options.prediction:
        raise InputError("Name the model's output with prediction, probabilities, logits or score.")
    return (given[0], getattr(options, given[0])) if given else ("", None)


def _class_columns(table: Table, pattern: str, options: ClassificationOptions) -> dict[str, str]:
    matched = table.match(pattern)
    others = [options.truth, options.prediction, options.id, options.fold, options.split]
    others += [options.weight, *options.unit, *options.by]
    for other in others:
        if other and other in table and table.find(other) in matched.values():
            raise table.error(
                f"the pattern {pattern!r} takes in {other!r}, which is not a class. Narrow it."
            )
    columns = {canonical(star): name for star, name in matched.items()}
    if len(columns) < len(matched) or not 2 <= len(columns) <= limits.CLASSES:
        raise table.error(
            f"the pattern {pattern!r} matches {listing(matched.values())}, but must match one "
            f"column for each of 2 to {limits.CLASSES:,} classes. Name a single column without a *."
        )
    return columns


def _in_class_order(columns: Mapping[str, str], classes: list[str]) -> list[str]:
    if sorted(columns) == sorted(classes):
        return [columns[name] for name in classes]
    placed = {
        position_of(star, classes, "A column's class"): name for star, name in columns.items()
    }
    if lacking := [name for position, name in enumerate(classes) if position not in placed]:
        raise InputError(f"The pattern matches no column for {listing(lacking)}. Add one.")
    return [placed[position] for position in range(len(classes))]


def _from_pattern(
    table: Table, kind: str, names: list[str], labels: Mapping[str, Array]
) -> dict[str, Array]:
    try:
        matrix = table.matrix(names)
        if kind == "score":
            return {"score": matrix}
        if kind == "logits":
            return {"probabilities": special.softmax(matrix, axis=1)}
        if not _is_flawless(matrix):
            _refuse_non_probabilities(table, matrix, names)
            matrix = _rescaled(table, matrix)
        return {"probabilities": matrix}
    except InputError as error:
        seen = np.bincount(labels["truth"], minlength=len(names)) if "truth" in labels else None
        if seen is None or seen.all():
            raise
        strangers = listing(name for name, rows in zip(names, seen, strict=True) if not rows)
        raise InputError(
            f"{error} The pattern takes in {strangers}, which no true label names: "
            "if that is not a class, rename the column or narrow the pattern."
        ) from None


def _from_column(
    table: Table, kind: str, name: str, classes: list[str], positive: int | None
) -> dict[str, Array]:
    values = table.numbers(name)
    if len(classes) > 2:
        raise InputError(
            f"One column of {kind} cannot describe the {len(classes):,} classes "
            f"{listing(classes)}. Give a pattern such as 'p_*', whose * is the class."
        )
    if kind == "probabilities":
        _refuse_non_probabilities(table, values[:, None], [name])
    if positive is None:
        raise InputError(
            f"Column {name!r} belongs to one of the classes {listing(classes)}. "
            "Say which with positive (--positive)."
        )
    if kind == "score":
        return {"score": values}
    matrix = np.empty((len(values), 2), order="F")
    if kind == "logits":
        matrix[:, positive], matrix[:, 1 - positive] = special.expit(values), special.expit(-values)
        return {"probabilities": matrix, "score": values}  # logits still rank where a sigmoid ties
    matrix[:, positive], matrix[:, 1 - positive] = values, 1 - values
    return {"probabilities": matrix}


def _is_flawless(matrix: Array) -> bool:
    """Whether every row is a distribution as it stands, in one pass over the memory."""

    def fits(rows: slice) -> bool:
        sums = (run := matrix[rows]).sum(axis=1)
        return bool(run.min() >= 0 and sums.min() >= 1 - 1e-12 and sums.max() <= 1 + 1e-12)

    return all(in_runs(fits, len(matrix), max(_RUN_VALUES // matrix.shape[1], 4096)))


def _refuse_non_probabilities(table: Table, matrix: Array, names: list[str]) -> None:
    if np.fmin.reduce(matrix, axis=None) < 0 or np.fmax.reduce(matrix, axis=None) > 1 + 1e-6:
        for name, values in zip(names, matrix.T, strict=True):
            table.refuse(
                (values < 0) | (values > 1 + 1e-6),
                name,
                "{} is not a probability between 0 and 1. Give logits as logits (--logits), "
                "and any other ranking as score (--score).",
            )


def _rescaled(table: Table, matrix: Array) -> Array:
    """Allow for rounding in a row's sum, and for nothing more."""
    sums = matrix.sum(axis=1)
    off = np.abs(sums - 1)
    if (bad := off > min(0.005 * matrix.shape[1], 0.05) + 1e-12).any():
        row = int(bad.argmax())
        raise table.error(
            f"the probabilities sum to {sums[row]:.6g}, not 1. Give one column for every class, "
            "or give rankings as score (--score).",
            row=row,
        )
    rounded = ~(off <= 1e-12)
    return matrix / np.where(rounded, sums, 1)[:, None] if rounded.any() else matrix


def _check_threshold(
    options: ClassificationOptions, classes: list[str], positive: int | None, probabilities: bool
) -> None:
    if options.abstain is not None and not probabilities:
        raise InputError("abstain acts on confidence. Give probabilities or logits.")
    if options.threshold is None:
        return
    if options.prediction:
        raise InputError("prediction and threshold each set the predicted class. Keep one.")
    if len(classes) != 2 or positive is None:
        raise InputError("threshold needs two classes, and positive to name one of them.")
    if probabilities and not 0 <= options.threshold <= 1:
        raise InputError("threshold is a probability, also with logits. Give one from 0 to 1.")


def _hierarchy(table: Table, options: ClassificationOptions) -> dict[str, Array]:
    if len(options.hierarchy) not in (0, 2):
        raise InputError("hierarchy takes two columns: the subject, then the acquisition.")
    pairs = zip(("subject", "acquisition"), options.hierarchy, strict=False)
    return {level: table.ids(column).codes for level, column in pairs}


def _facts(
    classes: list[str], positive: int | None, options: ClassificationOptions, output: str
) -> dict[str, Any]:
    return ({} if positive is None else {"positive": positive}) | {
        "classes": classes,
        "bins": options.bins,
        "skip_absent": options.absent_classes == "skip",
        "multiclass": len(classes) > 2,
        "scores": bool(output),
        "decided": bool(options.prediction) or options.threshold is not None,
        "logits": output == "logits",
        "calibrated": False,
    }


def plain_labels(classes: list[str]) -> Array:
    """The labels as a plugin's own function would expect them."""
    if sorted(classes) == ["false", "true"]:
        return np.array([name == "true" for name in classes])
    whole = all(len(name) < 18 and name.isdecimal() and str(int(name)) == name for name in classes)
    return np.array([int(name) for name in classes] if whole else classes)
