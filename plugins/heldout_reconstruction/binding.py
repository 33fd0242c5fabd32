"""Read the true and the reconstructed matrix, feature against feature."""

from typing import Any

import numpy as np

from heldout.plugin import Array, InputError, Table, Target, listing
from heldout_reconstruction.declared import check_abundances, check_range
from heldout_reconstruction.options import ReconstructionOptions
from heldout_reconstruction.spaces import shared_space

Columns = dict[str, str]
"""The column of each feature that a pattern matched."""


def bind_matrices(table: Table, options: ReconstructionOptions) -> Target:
    """The fact "named" lists the sides whose features have names."""
    if not (options.truth and options.prediction):
        raise InputError(
            "Name both truth (--truth) and prediction (--prediction): each a pattern such as "
            "'x_*', a column that holds a matrix, or a .npy or .npz file."
        )
    true_columns, predicted_columns = _match(table, options.truth, options.prediction)
    truth = table.matrix(true_columns.values() or options.truth)
    prediction = table.matrix(predicted_columns.values() or options.prediction)
    width = truth.shape[1]
    has_prediction = _complete_rows(prediction) if prediction.size else None
    space = shared_space(table, options, has_prediction)
    if width != prediction.shape[1] or not width:
        raise table.error(
            f"truth has {width:,} features and prediction has {prediction.shape[1]:,}. "
            "Give both the same features."
        )
    if not (true_columns or predicted_columns):
        _refuse_unlike_axes(table, options.truth, options.prediction)
    features = tuple(true_columns or predicted_columns or map(str, range(1, width + 1)))
    sides = {"truth": true_columns, "prediction": predicted_columns}
    has_truth = _complete_rows(truth)
    if has_truth is not None and not has_truth.any():
        _refuse_empty_features(table, truth, features)
    check_abundances(table, {"truth": truth, "prediction": prediction}, features, options)
    facts: dict[str, Any] = {"features": features, "space": space}
    if options.data_range is not None:
        check_range(table, truth, options.data_range)
        facts["data_range"] = options.data_range
    return Target(
        {"truth": truth, "prediction": prediction, "row": np.arange(table.rows)},
        facts | {"named": tuple(filter(sides.get, sides))},
        has_truth=has_truth,
        has_prediction=has_prediction,
        source=f"a value of {options.prediction!r}",
    )


def _match(table: Table, truth: str, prediction: str) -> tuple[Columns, Columns]:
    """Both sides' columns, in the truth's order. A side that is one matrix has none."""
    if truth.strip().casefold() == prediction.strip().casefold():
        raise InputError(f"truth and prediction are both {truth!r}. Name each one's own columns.")
    true, predicted = (
        table.match(name) if "*" in name and name not in table else {}
        for name in (truth, prediction)
    )
    if not (true and predicted):
        return true, predicted
    # x_* also matches x_1_hat, which belongs to the narrower pattern x_*_hat.
    wide, narrow = (true, predicted) if len(truth) < len(prediction) else (predicted, true)
    claimed = set(narrow.values())
    for feature in [feature for feature, column in wide.items() if column in claimed]:
        del wide[feature]
    lone = [
        f"only {pattern!r} has {listing(extra)}"
        for pattern, own, other in ((truth, true, predicted), (prediction, predicted, true))
        if (extra := [feature for feature in own if feature not in other])
    ]
    if lone:
        raise table.error(
            f"the features of truth and prediction differ: {'; '.join(lone)}. "
            "Features are paired by name, so give both the same names."
        )
    return true, {feature: predicted[feature] for feature in true}


def _refuse_unlike_axes(table: Table, truth: str, prediction: str) -> None:
    """Flattening would pair the wrong cells of channels-first and channels-last images."""
    shapes = [table.shapes.get(table.find(name), ()) for name in (truth, prediction)]
    true, predicted = ([length for length in shape if length > 1] for shape in shapes)
    if len(true) > 1 and len(predicted) > 1 and true != predicted:
        raise table.error(
            f"a row of truth has the shape {shapes[0]}, and one of prediction {shapes[1]}. "
            "Put their axes in the same order."
        )


def _complete_rows(matrix: Array) -> Array | None:
    """None when no value is missing. The maximum carries NaN without a full-size mask."""
    return ~np.isnan(matrix.max(axis=1)) if np.isnan(matrix.max()) else None


def _refuse_empty_features(table: Table, truth: Array, features: tuple[str, ...]) -> None:
    empty = np.isnan(np.fmax.reduce(truth, axis=0))
    if empty.any() and not empty.all():
        raise table.error(
            f"the features {listing(np.array(features)[empty])} have no truth in any row, and a "
            "row needs all of its features. Remove them from truth and prediction."
        )
