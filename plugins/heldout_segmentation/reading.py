"""Turn masks into a table with a row of measurements for each case."""

import os
import posixpath
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import attrs
import numpy as np
import pyarrow as pa

from heldout.plugin import (
    Array,
    InputError,
    Table,
    in_threads,
    listing,
    read_table,
    structure,
    track,
    user_path,
)
from heldout_segmentation.binding import DISTANCES, SIZES, surface_dice_column
from heldout_segmentation.geometry import MOST_STRUCTURES, TOO_MANY, Measured, measure
from heldout_segmentation.masks import (
    common_spacing,
    labels_in,
    open_mask,
    refuse_one_hot,
    without_colours,
)
from heldout_segmentation.metrics import EXAMPLE
from heldout_segmentation.options import SegmentationOptions

_SIDES = ("truth", "prediction")
_MEASURING = ("classes", "ignore", "metric", "also", "require")
_DESIGN = ("id", "unit", "cluster", "by", "fold", "repeat", "split", "source", "timestamp")
_BETWEEN_SIZES = re.compile(r"[,x×\s]+")
_ABSOLUTE = re.compile(r"([A-Za-z]:)?/+")


def read_masks(source: Any, given: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    if all(given.get(name) is None for name in (*_SIDES, "spacing", "ignore")):
        return source, given  # it may have been measured before
    if any(given.get(side) is None for side in _SIDES):
        raise InputError("Name the masks with both truth and prediction.")
    chosen = {name: given[name] for name in _MEASURING if given.get(name) is not None}
    options = structure(chosen, SegmentationOptions)
    table, truths, predictions = _cases(source, given)
    spacings = _spacings(table, given.get("spacing"))
    beside = user_path(table.source).parent if table.digest else Path()
    folder = user_path(given["root"]) if given.get("root") else beside
    tolerances = sorted({EXAMPLE.tolerance, *options.tolerances()})
    wanted = tolerances if options.needs_surfaces() else None

    def one(row: int) -> tuple[Measured | None, Array | None]:
        try:
            return _measure(truths[row], predictions[row], spacings[row], folder, options, wanted)
        except InputError as error:
            raise table.error(str(error), row=row) from None

    done = in_threads(one, range(table.rows), size=10**9)
    cases, grids = zip(*track(done, "Reading masks", table.rows), strict=True)
    if len({grid is None for case, grid in zip(cases, grids, strict=True) if case}) > 1:
        raise table.error("only some cases have a spacing, so distances would mix units. Give it.")
    columns = _columns(table, cases, options, wanted)
    for values, name in ((truths, "truth"), (predictions, "prediction")):
        missing = np.array([_is_missing(values[row]) for row in range(table.rows)])
        for label in (x for x in columns if x.startswith(SIZES[_SIDES.index(name)])):
            columns[label][missing] = np.nan
        # A column of paths may also be the id, which a bundle keeps.
        if isinstance(own := given[name], str) and own != given.get("content"):
            columns[table.find(own) if own in table else own] = _names(values, table.rows)
    columns["case name"] = _names(truths, table.rows)
    if any(grid is not None for grid in grids):
        sizes = [np.zeros(3) if x is None else np.append(x, 0)[:3] for x in grids]
        columns["voxel size"] = np.array(sizes)
    if source is None:  # beside the new table, a list of texts would read as names of columns
        lists = {name: x for name in _DESIGN if isinstance(x := given.get(name), list | tuple)}
        given = given | {k: np.array(x) for k, x in lists.items() if x and all(map(np.isscalar, x))}
    spent = {*_SIDES, "spacing", *(() if given.get("content") else ("root",))}
    return table.with_columns(columns), {k: x for k, x in given.items() if k not in spent}


def _cases(source: Any, given: Mapping[str, Any]) -> tuple[Table, Any, Any]:
    """The table, and the true and predicted masks or their paths. No array is copied."""
    sides = [given[side] for side in _SIDES]
    if isinstance(source, Mapping) or hasattr(source, "iloc"):
        # Arrays of varying size cannot be a table's column.
        named = {x: source[x] for x in sides if isinstance(x, str) and x in source}
        named = {name: x for name, x in named.items() if any(map(_is_object, x))}
        sides = [named.get(x, x) if isinstance(x, str) else x for x in sides]
        rows = {name: np.arange(len(values)) for name, values in named.items()}
        source = {**source, **rows} if isinstance(source, Mapping) else source.assign(**rows)
    if len(indexes := [x.index for x in sides if hasattr(x, "iloc")]) > 1 and not indexes[0].equals(
        indexes[1]
    ):
        raise InputError("truth and prediction have different indexes. Align them with reindex.")
    if source is not None:
        table = read_table(source, given.get("encoding"))
    elif all(hasattr(x, "__len__") and not isinstance(x, str) for x in sides):
        table = attrs.evolve(read_table({"case name": range(len(sides[0]))}), source="the masks")
    else:
        raise InputError("There is no table. Give one first, or give a list of masks as truth.")
    truths, predictions = (_values(table, x) for x in sides)
    if not len(truths) == len(predictions) == table.rows:
        raise table.error(
            f"there are {len(truths):,} true and {len(predictions):,} predicted masks for "
            f"{table.rows:,} cases. Give one of each for every case."
        )
    return table, truths, predictions


def _values(table: Table, given: Any) -> Any:
    if isinstance(given, Mapping) or not hasattr(given, "__len__"):
        raise InputError("Give masks as a column's name, or as a list with one for each case.")
    if not isinstance(given, str):
        return given.to_list() if hasattr(given, "to_list") else given
    column = table.columns[name := table.find(given)]
    if isinstance(column, np.ndarray) and column.ndim > 1:
        return column.reshape(table.rows, *table.shapes.get(name, (-1,)))
    if pa.types.is_nested(getattr(column, "type", pa.null())):
        return column.to_pylist()
    return table.text(name).to_arrow().to_pylist()


def _spacings(table: Table, given: Any) -> Sequence[Array | None]:
    """One for each case, from one for all, a list of them, or a column."""
    words = isinstance(given, list | tuple) and all(isinstance(x, str) for x in given)
    if words and (len(given) == 1 or not any(map(_BETWEEN_SIZES.search, given))):
        given = ",".join(given)  # as the command line gives it
    if isinstance(given, str) and given in table:
        each = _values(table, given)
    else:
        listed = hasattr(given, "__len__") and not isinstance(given, str)
        several = listed and any(hasattr(x, "__len__") for x in given)
        each = list(given) if several else [given] * table.rows
    try:
        sizes = (_BETWEEN_SIZES.split(x.strip("()[] ")) if isinstance(x, str) else x for x in each)
        spacings = [None if x is None else np.array(x, float).ravel() for x in sizes]
    except (TypeError, ValueError):
        spacings = []
    if len(spacings) != table.rows:
        raise InputError(
            f"spacing: cannot use {given!r:.60}. Give a size for each axis, as in 2.5,0.8,0.8, or "
            "a column with such sizes for each case."
        )
    return spacings


def _is_object(value: Any) -> bool:
    sized = hasattr(value, "__len__") and not isinstance(value, str)
    return sized or isinstance(value, os.PathLike)


def _is_missing(value: Any) -> bool:
    return value is None or (isinstance(value, float) and value != value)


def _measure(
    truth: Any,
    prediction: Any,
    spacing: Array | None,
    folder: Path,
    options: SegmentationOptions,
    tolerances: Sequence[float] | None,
) -> tuple[Measured | None, Array | None]:
    if _is_missing(truth) or _is_missing(prediction):
        return None, None
    masks = open_mask(truth, folder), open_mask(prediction, folder)
    if spacing is None:
        masks = without_colours(masks[0]), without_colours(masks[1])
    true, predicted = (labels_in(mask.voxels, options.ignore) for mask in masks)
    spacing = common_spacing(*masks, spacing)
    refuse_one_hot(true)
    sizes = np.ones(true.ndim) if spacing is None else spacing
    return measure(true, predicted, sizes, options, tolerances), spacing


def _columns(
    table: Table,
    cases: Sequence[Measured | None],
    options: SegmentationOptions,
    tolerances: Sequence[float] | None,
) -> dict[str, Any]:
    found = {label for case in cases if case for label in case.structures}
    if not found:
        which = f"any of the labels {listing(options.classes)}" if options.classes else "a label"
        raise table.error(f"no pair of masks has {which} other than background. Check the masks.")
    if len(found) > MOST_STRUCTURES and not options.classes:
        raise table.error(TOO_MANY)
    names = [*SIZES]
    if tolerances is not None:
        names += [*DISTANCES, *map(surface_dice_column, tolerances)]
    absent = [0.0] * len(SIZES) + [np.nan] * (len(names) - len(SIZES))
    columns: dict[str, Any] = {
        "voxel count": np.array([case.voxels if case else np.nan for case in cases]),
        "image diagonal": np.array([case.diagonal if case else np.nan for case in cases]),
        "truth digest": np.array([case.digest if case else 0 for case in cases], float),
        "case picture": pa.array([case.picture if case else "" for case in cases]),
    }
    for label in sorted(options.classes or found):
        values = np.array(
            [case.structures.get(label, absent) if case else absent for case in cases]
        )
        columns |= {f"{x} of {label}": own for x, own in zip(names, values.T.copy(), strict=True)}
    return columns


def _names(values: Any, rows: int) -> Any:
    """Each case's path, less the folders that absolute paths share; or else its row."""
    given = (values[row] for row in range(rows))
    paths = [os.fspath(x).replace("\\", "/") if isinstance(x, str | Path) else "" for x in given]
    rooted = {x: x[start.end() :] for x in paths if (start := _ABSOLUTE.match(x))}
    shared = posixpath.commonpath([posixpath.dirname(x) for x in rooted.values()] or [""])
    names = (posixpath.relpath(rooted[x], shared or ".") if x in rooted else x for x in paths)
    return pa.array([name or f"row {row}" for row, name in enumerate(names, 1)])
