"""Line up the scored rows of two evaluations, and refuse any that are not the same rows."""

from collections.abc import Sequence

import attrs
import numpy as np
import pyarrow.compute as pc

from heldout.kernel.target import Target
from heldout.measure.selection import Selection
from heldout.support.arrays import Array
from heldout.support.errors import InputError, listing
from heldout.tables.labels import Labels

_FLOAT32_ROUNDING = 1e-6
_REMEDY = "Evaluate the models on the same rows, with the same options for"


@attrs.frozen(eq=False)
class Side:
    """One model's scored rows of one target."""

    model: str
    ids: Labels | None
    """Of those rows, where they are matched by id."""
    test: Selection


def align(first: Side, second: Side, observed: Sequence[str]) -> Selection:
    """The second, with its rows in the order of the first's."""
    both = f"{first.model!r} and {second.model!r}"
    if first.ids and second.ids:
        _refuse_unmatched(first.model, first.ids, second.model, second.ids)
        _refuse_unmatched(second.model, second.ids, first.model, first.ids)
    if first.test.target.rows != second.test.target.rows:
        raise InputError(
            f"{both} were scored on different rows: {first.test.target.rows:,} and "
            f"{second.test.target.rows:,}. {_REMEDY} split and drop_missing."
        )
    test = _reordered(first, second) if first.test.target.rows else second.test
    ours, theirs = first.test.target, test.target
    if not ours.rows:
        return test

    def refuse(differs: Array, what: str, option: str) -> None:
        if differs.any():
            at = int(differs.argmax())
            where = f"scored row {at + 1} (without id in both, rows are matched by position)"
            if first.ids:
                where = f"id {first.ids.values[first.ids.codes[at]].as_py()!r}"
            raise InputError(f"{both} have different {what}, first at {where}. {_REMEDY} {option}.")

    for name in observed:
        if (name in ours) != (name in theirs):
            raise InputError(f"Only one of {both} has {name}. {_REMEDY} {name}.")
        if name in ours:
            refuse(
                _unequal_truth(ours, theirs, name),
                "truth",
                name if ours[name].shape == theirs[name].shape else "classes",
            )
    refuse(_first_of_unit(ours) != _first_of_unit(theirs), "units", "unit")
    if len(first.test.design.groupings) != len(test.design.groupings):
        raise InputError(
            f"{both} differ in how rows depend. {_REMEDY} cluster, timestamp and repeat."
        )
    refuse(_unequal(*(_relative_weight(side) for side in (ours, theirs))), "weights", "weight")
    return attrs.evolve(test, target=attrs.evolve(theirs, unit=ours.unit, weight=ours.weight))


def _refuse_unmatched(one: str, own: Labels, other: str, others: Labels) -> None:
    ours, theirs = own.compact().values, others.compact().values
    if unmatched := ours.filter(pc.invert(pc.is_in(ours, theirs))):
        raise InputError(
            f"{one!r} and {other!r} were scored on different rows: {len(unmatched):,} "
            f"ids are only in {one!r} ({listing(unmatched.slice(0, 9).to_pylist())}). "
            f"{_REMEDY} split and drop_missing."
        )


def _reordered(first: Side, second: Side) -> Selection:
    if first.ids is None or second.ids is None:
        return second.test
    known = pc.fill_null(pc.index_in(second.ids.values, first.ids.values), -1).to_numpy()
    ours, theirs = first.ids.codes, known[second.ids.codes]
    our_order, their_order = _order(first, ours), _order(second, theirs)
    if not np.array_equal(ours[our_order], theirs[their_order]):
        raise InputError(
            f"{first.model!r} and {second.model!r} were scored on different rows: they test some "
            f"ids a different number of times. {_REMEDY} fold and repeat."
        )
    if np.array_equal(our_order, their_order):
        return second.test
    moved = np.empty_like(their_order)
    moved[our_order] = their_order
    rows = moved if second.test.rows is None else second.test.rows[moved]
    return attrs.evolve(second.test, target=second.test.target.take(moved), rows=rows)


def _order(side: Side, ids: Array) -> Array:
    """By id and, where an id is tested more than once, by repetition and fold."""
    folds = side.test.codes(side.test.design.models)
    return np.argsort(ids if folds is None else ids * (folds.max() + 1) + folds, kind="stable")


def _unequal_truth(one: Target, other: Target, name: str) -> Array:
    if one.labels is None or other.labels is None or np.array_equal(one.labels, other.labels):
        return _unequal(one[name], other[name])
    texts = (
        side.labels.astype(str)[side[name]] for side in (one, other) if side.labels is not None
    )
    return _unequal(*texts)


def _unequal(one: Array, other: Array) -> Array:
    if one.shape != other.shape:
        return np.ones(len(one), bool)
    differs = one != other
    if one.dtype.kind == "f" and differs.any():
        differs = ~np.isclose(one, other, rtol=_FLOAT32_ROUNDING, atol=0, equal_nan=True)
    return np.asarray(differs.reshape(len(one), -1).any(axis=1))


def _first_of_unit(target: Target) -> Array:
    """For each row, the first row of its unit: the same for equal units, whatever their names."""
    rows = np.arange(target.rows)
    if target.unit is None:
        return rows
    first = np.full(target.units, target.rows)
    np.minimum.at(first, target.unit, rows)
    return np.asarray(first[target.unit])


def _relative_weight(target: Target) -> Array:
    return np.ones(target.rows) if target.weight is None else target.weight / target.weight.mean()
