"""Reconstruction's figures."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from heldout import drawing
from heldout.drawing import BLUE, GUIDE, ORANGE, name_axes
from heldout.plugin import Array, Evaluation

_MOST_NAMED = 24
_BELOW = 0.55
_MOST_POINTS = 1200


def figures(
    evaluation: Evaluation,
    *,
    feature: str = "feature",
    rows: str = "rows",
    across: str = "Feature",
    values: str = "Value",
) -> dict[str, Figure]:
    """The keywords are the words for one column, the rows, and the two axes."""
    tables, drawn = evaluation.tables, {}
    if "feature_errors" in tables:
        figure = _by_feature(tables["feature_errors"], across, values)
        figure.set_label(f"{evaluation.summary.details.get('space_note', '')} {figure.get_label()}")
        drawn[f"Error by {feature}"] = figure
    if "extreme_rows" in tables:
        drawn[f"Best and worst {rows}"] = _extremes(tables["extreme_rows"], across, values)
    return drawn


def _by_feature(sheet: pd.DataFrame, across: str, values: str) -> Figure:
    figure, (error, mean) = drawing.panels(
        2, "Bias is prediction − truth.", size=(3.5, 2.4), bottom=_room_below(sheet)
    )
    error.axhline(0, **GUIDE)
    entries = [
        (_trace(error, sheet, "rmse", drawing.GREEN), "RMSE"),
        (_trace(error, sheet, "bias", drawing.COLOURS[3], "--"), "bias"),
        (_trace(mean, sheet, "mean_truth", BLUE), "truth"),
        (_trace(mean, sheet, "mean_prediction", ORANGE, "--"), "prediction"),
    ]
    name_axes(error, across, values, "Error")
    name_axes(mean, across, values, "Mean")
    drawing.legend(figure, entries)
    return figure


def _extremes(sheet: pd.DataFrame, across: str, values: str) -> Figure:
    chosen = [part for _, part in sheet.groupby(["kind", "rank"], sort=False)]
    figure, each = drawing.panels(
        len(chosen),
        "The lowest and the highest RMSE. Rows are numbered from 1 as in the input.",
        columns=max(len(chosen) // 2, 2),
        size=(3.4, 2.3),
        bottom=_room_below(chosen[0]),
    )
    for axes, part in zip(each, chosen, strict=True):
        entries = [
            (_trace(axes, part, "truth", BLUE), "truth"),
            (_trace(axes, part, "prediction", ORANGE, "--"), "prediction"),
        ]
        kind, row, rmse = part[["kind", "row", "rmse"]].iloc[0]
        name_axes(axes, across, values, f"{kind.title()}: row {row:,}, RMSE {rmse:.2g}")
        axes.title.set_fontsize(8.5)
    drawing.legend(figure, entries)
    return figure


def _trace(axes: Axes, sheet: pd.DataFrame, column: str, colour: str, dashes: str = "-") -> Line2D:
    x = sheet["wavelength"].to_numpy() if "wavelength" in sheet else np.arange(1, len(sheet) + 1)
    order, few = np.argsort(x), len(sheet) <= _MOST_NAMED
    points = _envelope(x[order], sheet[column].to_numpy()[order])
    (line,) = axes.plot(*points, dashes, color=colour, linewidth=1.2, marker="o" if few else "")
    if "wavelength" not in sheet:
        step, names = len(sheet) // (_MOST_NAMED + 1) + 1, _names(sheet)
        axes.set_xticks(x[::step], names, rotation=90 * (_room_below(sheet) > _BELOW), size=8)
    return line


def _names(sheet: pd.DataFrame) -> list[str]:
    """Of many features, those at even steps."""
    return drawing.labels(sheet["feature"].iloc[:: len(sheet) // (_MOST_NAMED + 1) + 1], 16)


def _room_below(sheet: pd.DataFrame) -> float:
    """Names that do not fit side by side stand upright."""
    if "wavelength" in sheet:
        return _BELOW
    longest = drawing.room(names := _names(sheet))
    return _BELOW if longest * len(names) < 2 else _BELOW + longest


def _envelope(x: Array, y: Array) -> tuple[Array, Array]:
    """Fewer points with the same outline: the lowest and highest of each run."""
    if len(x) <= _MOST_POINTS:
        return x, y
    starts = np.linspace(0, len(x), _MOST_POINTS // 2, endpoint=False).astype(int)
    ends = np.column_stack([np.fmin.reduceat(y, starts), np.fmax.reduceat(y, starts)])
    return x[starts].repeat(2), ends.ravel()
