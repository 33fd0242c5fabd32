"""The coordinates that each side is in: as declared, and as `heldout predict` wrote them down."""

import numpy as np

from heldout.plugin import Array, InputError, Table
from heldout_reconstruction.options import NATIVE, ReconstructionOptions

_COLUMN, _RECIPE = "space", "fitted recipe:"


def shared_space(table: Table, options: ReconstructionOptions, predicted: Array | None) -> str:
    """`predicted` masks the rows that have a prediction, where some have none."""
    truth, prediction = options.truth_space.strip(), options.prediction_space.strip()
    if written := written_space(table, predicted):
        if prediction.casefold() not in (NATIVE, written.casefold()):
            raise table.error(
                f"the prediction is in the space {written!r}, but prediction_space says "
                f"{prediction!r}. If it has been transformed since, remove this column.",
                table.find(_COLUMN),
            )
        if truth.casefold() != written.casefold():
            raise table.error(
                f"the prediction is in the space {written!r} and the truth in {truth!r}, so their "
                "difference means nothing. heldout predict also writes the truth in that space: "
                f"give truth 'observed_*' and truth_space {written!r}. If the prediction has been "
                "transformed back, remove this column.",
                table.find(_COLUMN),
            )
    elif truth.casefold() != prediction.casefold():
        raise InputError(
            f"The truth is in the space {truth!r} and the prediction in {prediction!r}, so their "
            "difference means nothing. Transform one into the other's coordinates, then declare "
            "that with truth_space and prediction_space. A declaration transforms nothing."
        )
    return truth


def written_space(table: Table, predicted: Array | None = None) -> str | None:
    """The space that `heldout predict` wrote in a `table`, for all `predicted` rows, if it did.

    >>> written_space(read_table({"space": ["fitted recipe: scale"]}))
    'fitted recipe: scale'
    """
    try:
        names = table.text(_COLUMN).names if _COLUMN in table else []
    except InputError:
        return None
    if not (space := next((x for x in names if x.casefold().startswith(_RECIPE)), None)):
        return None
    labels = table.ids(_COLUMN, complete=False)
    other = np.asarray(labels.codes != labels.names.index(space))
    table.refuse(
        other if predicted is None else other & predicted,
        _COLUMN,
        f"other rows are in the space {space!r}, and this one is not. Score one space at a time.",
    )
    return space
