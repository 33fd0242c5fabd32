"""Remember the rows that a calibration was fitted on, and know them again."""

import base64
from collections.abc import Iterator

import numpy as np

from heldout.design.design import Design
from heldout.design.names import originals
from heldout.kernel.registry import registry
from heldout.kernel.target import Target
from heldout.support.arrays import Array
from heldout.support.errors import InputError, listing
from heldout.tables.hashing import row_hashes, text_hashes
from heldout.tables.labels import Labels, renumber
from heldout.transforms.document import FittedRows

_DEVIATIONS_FROM_CHANCE = 5
_MOST_KEPT = 250_000  # beyond this, the lowest hashes stand for the rest


def remember(predictions: Array, design: Design, rows: Array) -> FittedRows:
    """From the hashes of some rows' predictions, and their places in the design."""
    ids = None if design.ids is None else _hashes(design.ids, rows)
    order = np.argsort(predictions if ids is None else predictions ^ ids >> 32)[:_MOST_KEPT]
    units = {
        key: _pack(np.sort(text_hashes(level.values.take(renumber(level.codes[rows])[1]))))
        for key, level in design.levels.items()
    }
    return FittedRows(
        rows=len(rows),
        predictions=_pack(predictions[order]),
        ids=None if ids is None else _pack(ids[order]),
        units=units,
    )


def recognise(
    fitted: FittedRows, new: Array, design: Design, rows: Array
) -> Iterator[tuple[bool, str]]:
    """What these rows share with the fitted ones, and whether that shows them to be the same."""
    stored = {key.casefold(): text for key, text in fitted.units.items()}
    for key, level in design.levels.items():
        renamed = len(stored) == len(design.levels) == 1
        text = next(iter(stored.values())) if renamed else stored.get(key.casefold())
        if text and (seen := np.isin(_hashes(level, rows), _unpack(text))).any():
            yield True, f"the units {_names(level, rows[seen])}"
    old = _unpack(fitted.predictions, min(fitted.rows, _MOST_KEPT))
    if fitted.ids is not None and design.ids is not None:
        old_ids, new_ids = _unpack(fitted.ids, len(old)), _hashes(design.ids, rows)
        if (same := np.isin(new_ids + new, old_ids + old)).any():
            yield True, f"the rows {_names(design.ids, rows[same])}"
            return
        if (named := np.isin(new_ids, old_ids)).any():
            yield False, f"the ids {_names(design.ids, rows[named])}"
        stems = Labels(
            design.ids.codes, originals(design.ids.values, registry().all("augmentation"))
        )
        if (copied := np.isin(_hashes(stems, rows), old_ids) & ~named).any():
            yield False, f"the originals of {_names(design.ids, rows[copied])}"
    if _beyond_chance(old, new, max(fitted.rows, 1)):
        yield True, "rows with these very predictions"


def _beyond_chance(old: Array, new: Array, fitted_rows: int) -> bool:
    """Whether more predictions recur than their rounding explains."""
    values, counts = np.unique(old, return_counts=True)
    if len(values) > 1 and np.array_equal(np.sort(old), np.sort(new)):
        return True
    # Good and Turing: a new row hits a value seen once about as often as values were seen twice.
    expected = len(new) * (2 * np.count_nonzero(counts == 2) + 2) / fitted_rows
    spread = np.sqrt(expected * (1 + 2 * len(new) / fitted_rows))
    recurring = np.count_nonzero(np.isin(values[counts == 1], new))
    return bool(recurring > 2 * expected + _DEVIATIONS_FROM_CHANCE * spread)


def prediction_hashes(target: Target, array: str) -> Array:
    """In single precision, so that a trip through a text file changes none."""
    names = dict.fromkeys(name for name in (array, "prediction") if name in target)
    columns = [target[name].reshape(target.rows, -1).astype(np.float32) for name in names]
    return row_hashes(np.hstack(columns))


def _hashes(labels: Labels, rows: Array) -> Array:
    return np.asarray(text_hashes(labels.values)[labels.codes[rows]])


def _names(labels: Labels, rows: Array) -> str:
    return listing(labels.values.take(np.unique(labels.codes[rows])[:9]).to_pylist())


def _pack(hashes: Array) -> str:
    return base64.b64encode(hashes[:_MOST_KEPT].astype("<u8").tobytes()).decode()


def _unpack(text: str, count: int = -1) -> Array:
    try:
        return np.frombuffer(base64.b64decode(text, validate=True), "<u8").reshape(count)
    except ValueError:
        raise InputError(
            "The calibration's fitted_on is damaged. Use the file as written."
        ) from None
