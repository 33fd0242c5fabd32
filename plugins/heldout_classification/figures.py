"""Classification's figures."""

from collections.abc import Mapping
from math import ceil
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from heldout import drawing
from heldout.drawing import GUIDE, label, name_axes
from heldout.plugin import Array, Evaluation

_MOST_WRITTEN = 12  # classes whose cells have room for a number
_MOST_NAMED = 100
_MOST_CELLS = 250  # along one side
_MOST_MISTAKES = 12
_MOST_RELIABILITY = 6
_MOST_POINTS = 400
_SQUARE = (2.9, 2.9)
_UNIT = (-0.02, 1.02)


def figures(evaluation: Evaluation) -> dict[str, Figure]:
    tables, found = evaluation.tables, {}
    if "confusion_counts" in tables:
        grid = tables["confusion_counts"]
        classes, counts = list(grid.columns[-len(grid) :]), grid.iloc[:, -len(grid) :].to_numpy()
        found["Confusion"] = _confusion(classes, counts.astype(float))
        if len(classes) > _MOST_WRITTEN and counts.sum() > counts.trace():
            found["Commonest mistakes"] = _mistakes(classes, counts)
    if "curves" in tables and len(tables["curves"]):
        found["ROC and precision-recall"] = _curves(tables["curves"], evaluation)
    if "calibration" in tables:
        found |= _reliability(tables["calibration"])
    if "coverage_risk" in tables:
        found["Coverage and risk"] = _coverage_risk(tables["coverage_risk"], evaluation)
    return found


def _confusion(classes: list[str], counts: Array) -> Figure:
    size = len(classes)
    caption = "True classes run down and predicted ones across. Each row of shares sums to 100%."
    if (block := ceil(size / _MOST_CELLS)) > 1:
        starts = np.arange(0, size, block)
        counts = np.add.reduceat(np.add.reduceat(counts, starts), starts, axis=1)
        caption += f" Each cell pools {block} neighbouring classes each way."
    shares = counts / counts.sum(axis=1, keepdims=True)
    step = 1 if size <= _MOST_NAMED else ceil(size / 50)
    names = [label(name, 16) for name in classes[::step]]
    written = size <= _MOST_WRITTEN
    points = 9 if written else min(9, 480 / len(names))
    margin = drawing.room(names) * points / 9
    side = min(1.2 + 0.42 * size, 4.5) if written else min(0.16 * size + 1, 7.2)
    upright = margin > min(side, 3.7 - margin) / size
    figure, both = drawing.panels(
        2,
        caption,
        columns=2 if size <= 7 else 1,
        size=(side, side),
        left=margin + 0.45,
        right=0.2 if written else 0.85,
        bottom=0.5 + (margin if upright else 0.1),
    )
    for axes, matrix, title in zip(both, (counts, shares), ("Counts", "Row shares"), strict=True):
        _heat(axes, matrix, size, shares=matrix is shares)
        _name_classes(axes, names, step, points, margin, upright=upright)
        axes.set_title(title)
    return figure


def _heat(axes: Axes, matrix: Array, size: int, *, shares: bool) -> None:
    top, written = 1 if shares else max(matrix.max(), 1e-300), size <= _MOST_WRITTEN
    # With many classes the mistakes spread thin, and a linear scale would hide them.
    scale = {"vmin": 0, "vmax": top} if written else {"norm": PowerNorm(0.5, 0, top)}
    extent = (-0.5, size - 0.5, size - 0.5, -0.5)
    image = axes.imshow(matrix, "Blues", interpolation="none", extent=extent, **scale)  # type: ignore[arg-type]
    axes.spines[:].set(visible=True, color="#d1d5db")
    if not written:
        bar = axes.inset_axes((1.02, 0.25, 0.02, 0.5))
        axes.figure.colorbar(image, cax=bar, format=PercentFormatter(1) if shares else None)
        return
    for (row, column), value in np.ndenumerate(matrix):
        if value or size <= 4:
            text = _share(value) if shares else _count(value, short=size > 3)
            colour = "white" if value > 0.6 * top else "black"
            points = 9 if size <= 4 else 8
            axes.text(column, row, text, ha="center", va="center", color=colour, size=points)


def _count(value: float, *, short: bool) -> str:
    if short and value >= 9999.5:
        return f"{value / 1e6:.3g}M" if value >= 999_500 else f"{value / 1e3:.0f}k"
    return f"{value:,.0f}" if value == round(value) or value >= 100 else f"{value:.3g}"


def _share(value: float) -> str:
    if value != value:
        return "–"
    return "<1%" if 0 < value < 0.005 else ">99%" if 0.995 <= value < 1 else f"{value:.0%}"


def _name_classes(
    axes: Axes, names: list[str], step: int, points: float, margin: float, *, upright: bool
) -> None:
    """Plain texts, since a tick costs several times as much to draw."""
    axes.set(xticks=[], yticks=[])
    inch = 1 / (axes.get_position().width * axes.figure.get_figwidth())  # type: ignore[union-attr]
    down = {"transform": axes.get_yaxis_transform(), "ha": "right", "va": "center"}
    across = {"transform": axes.get_xaxis_transform(), "ha": "center", "va": "top"}
    for position, name in enumerate(names):
        axes.text(-0.06 * inch, position * step, name, down, size=points)
        axes.text(position * step, -0.06 * inch, name, across, size=points, rotation=90 * upright)
    axes.set_ylabel("True class", labelpad=72 * margin + 6)
    axes.set_xlabel("Predicted class", labelpad=(72 * margin if upright else 12) + 8)


def _mistakes(classes: list[str], counts: Array) -> Figure:
    wrong = np.where(np.eye(len(classes), dtype=bool), 0, counts)
    cells = np.flatnonzero(wrong)
    cells = cells[np.argsort(-wrong.flat[cells], kind="stable")[:_MOST_MISTAKES]]
    pairs = zip(*np.divmod(cells, len(classes)), strict=True)
    names = [f"{label(classes[a], 22)} → {label(classes[b], 22)}" for a, b in pairs]
    figure, (axes,) = drawing.panels(
        caption="The largest cells off the diagonal, as true class → predicted class.",
        size=(4, 0.24 * len(names) + 0.1),
        left=drawing.room(names) + 0.3,
    )
    axes.barh(range(len(names)), wrong.flat[cells], tick_label=names)
    axes.set(xlabel="Rows", ylim=(len(names) - 0.4, -0.6))
    axes.locator_params(axis="x", integer=True)
    return figure


def _curves(curves: pd.DataFrame, evaluation: Evaluation) -> Figure:
    caption = "Each class against the rest. The dashed diagonal is chance."
    if evaluation.config.options.get("fold") and not evaluation.config.options.get("pool_folds"):
        caption += " The curves pool all folds, while roc_auc is the mean within folds."
    figure, (roc, recall) = drawing.panels(2, caption, size=_SQUARE)
    roc.plot([0, 1], [0, 1], **GUIDE)
    entries = []
    for position, (name, part) in enumerate(drawing.parts(curves, "class").items()):
        style = drawing.line(position)
        x, y = (np.r_[0, part[column], 1] for column in ("false_positive_rate", "recall"))
        entries.append((*roc.plot(x, y, **style), label(name)))
        recall.plot(part["recall"], part["precision"], **style)
    name_axes(roc, "False positive rate", "True positive rate", "ROC")
    name_axes(recall, "Recall", "Precision", "Precision-recall")
    for axes in (roc, recall):
        axes.set(xlim=_UNIT, ylim=_UNIT)
    drawing.legend(figure, entries)
    return figure


def _reliability(sheet: pd.DataFrame) -> dict[str, Figure]:
    sheet = sheet[sheet["n"] > 0]
    figure, (curve, rows) = drawing.panels(
        2,
        "Rows are binned by the probability of their predicted class. Points below the diagonal "
        "are overconfident, and larger points hold more rows.",
        size=_SQUARE,
    )
    top = drawing.views(sheet[sheet["kind"] == "top_label"])
    entries = _reliability_curves(curve, top)
    name_axes(curve, "Confidence", "Share correct", "Reliability")
    for position, part in enumerate(top.values()):
        width = (part["high"] - part["low"]) / len(top)
        edges = np.column_stack([part["low"] + width * (position + k) for k in (0.04, 0.96)])
        heights = np.column_stack([part["n"], np.zeros(len(part))]).ravel()[:-1]
        rows.stairs(heights, edges.ravel(), fill=True, color=drawing.line(position)["color"])
    rows.set_xlim(_UNIT)
    name_axes(rows, "Confidence", "Rows", "Rows in each bin")
    if len(entries) > 1:
        drawing.legend(figure, entries)
    each = sheet[sheet["kind"] == "class"]
    return {"Reliability": figure} | (
        {"Reliability by class": _by_class(each)} if len(each) else {}
    )


def _by_class(sheet: pd.DataFrame) -> Figure:
    main = next(iter(drawing.views(sheet).values()))
    gaps = (main["n"] * (main["confidence"] - main["observed"]).abs()).groupby(
        main["class"], sort=False
    )
    error = gaps.sum()
    names = (
        error.index if len(error) <= _MOST_RELIABILITY else error.nlargest(_MOST_RELIABILITY).index
    )
    figure, each = drawing.panels(
        len(names),
        "Each class's predicted probability against how often it was the true class."
        + drawing.shown(len(names), len(error), "classes, those furthest from the diagonal"),
        size=_SQUARE,
    )
    for axes, name in zip(each, names, strict=True):
        entries = _reliability_curves(axes, drawing.views(sheet[sheet["class"] == name]))
        name_axes(axes, "Predicted probability", "Observed share", label(name))
    if len(entries) > 1:
        drawing.legend(figure, entries)
    return figure


def _reliability_curves(axes: Axes, views: Mapping[str, pd.DataFrame]) -> list[tuple[Any, str]]:
    axes.plot([0, 1], [0, 1], **GUIDE)
    axes.set(xlim=(-0.04, 1.04), ylim=(-0.04, 1.04))
    entries = []
    for position, (name, part) in enumerate(views.items()):
        style, points = drawing.line(position), (part["confidence"], part["observed"])
        entries.append((*axes.plot(*points, linewidth=1.2, **style), label(name)))
        if len(part) <= 50:
            areas = 6 + 50 * np.sqrt(part["n"] / part["n"].max())
            axes.scatter(*points, areas, color=style["color"], linewidths=0, zorder=3)
    return entries


def _coverage_risk(sheet: pd.DataFrame, evaluation: Evaluation) -> Figure:
    note = evaluation.summary.details.get("confidence_note", "")
    figure, (axes,) = drawing.panels(
        caption=f"The error rate that remains when the least confident rows are set aside. {note}",
        size=(4.6, 2.3),
    )
    entries = []
    for position, (name, part) in enumerate(drawing.views(sheet.dropna(subset="risk")).items()):
        picked = np.unique(np.linspace(0, len(part) - 1, _MOST_POINTS).astype(int))
        points = (part[column].to_numpy()[picked] for column in ("coverage", "risk"))
        marker = "o" if len(part) < 20 else ""
        entries.append((*axes.plot(*points, marker=marker, **drawing.line(position)), label(name)))
    top = max(axes.get_ylim()[1], 0.01)
    axes.set(xlim=_UNIT, ylim=(-0.02 * top, top))
    name_axes(axes, "Coverage: share of rows kept", "Risk: share wrong")
    if len(entries) > 1:
        drawing.legend(figure, entries)
    return figure
