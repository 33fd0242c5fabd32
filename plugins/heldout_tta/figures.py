"""The tta task's figures."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import PercentFormatter

from heldout import drawing
from heldout.drawing import BLUE, GUIDE, ORANGE, name_axes
from heldout.plugin import Evaluation
from heldout_classification import Classification

_MOST_VIEWS = 24
_LARGEST_DOT = 260


def figures(evaluation: Evaluation) -> dict[str, Figure]:
    tables, drawn = evaluation.tables, {}
    if "stability" in tables:
        drawn["Agreement against spread"] = _stability(tables["stability"], evaluation)
    if "views" in tables:
        drawn["Each view"] = _views(tables["views"])
    return drawn | dict(Classification().figures(evaluation, main="combined"))


def _stability(sheet: pd.DataFrame, evaluation: Evaluation) -> Figure:
    details = evaluation.summary.details
    figure, (cloud, *others) = drawing.panels(
        1 + ("wrong" in sheet),
        "Larger dots hold more items. Items left of or above the dashed lines are flagged. "
        + details["stability_note"],
        size=(3.5, 2.8),
    )
    spread = (sheet["std_low"] + sheet["std_high"]) / 2
    entries = []
    for name, colour, items in (
        ("not flagged", BLUE, sheet["items"] - sheet["flagged"]),
        ("flagged", ORANGE, sheet["flagged"]),
    ):
        areas = np.where(items > 0, 8 + _LARGEST_DOT * items / sheet["items"].max(), 0)
        cloud.scatter(sheet["agreement"], spread, areas, color=colour, alpha=0.7, linewidths=0)
        entries.append((Line2D([], [], marker="o", linestyle="", color=colour), name))
    cloud.axvline(details["min_agreement"], **GUIDE)
    cloud.axhline(details["max_std"], **GUIDE)
    cloud.set(xlim=(-0.04, 1.08), ylim=(-0.02, max(spread.max(), details["max_std"]) + 0.04))
    name_axes(cloud, "Share of views that agree", "Standard deviation across views")
    for axes in others:
        totals = sheet.groupby("agreement")[["wrong", "items"]].sum()
        width = 0.7 / max(len(details["views"]), 6)
        shares = totals["wrong"] / totals["items"]
        bars = axes.bar(totals.index, shares, width, color=drawing.GREY)
        if len(totals) <= 10:
            axes.bar_label(bars, [f"{n:,.0f}" for n in totals["items"]], size=7.5, padding=2)
        axes.set(xlim=(-0.08, 1.08), ylim=(0, max(shares.max(), 0.05) * 1.12))
        name_axes(
            axes,
            "Share of views that agree",
            "Share wrong",
            "Errors, with the "
            + ("number of items" if evaluation.amount == "Rows" else "sum of weights"),
        )
    drawing.legend(figure, entries)
    return figure


def _views(sheet: pd.DataFrame) -> Figure:
    titles = {"differs_from_original": "Class differs from the original's", "accuracy": "Accuracy"}
    columns, shown = [name for name in titles if name in sheet], sheet.head(_MOST_VIEWS)
    names = drawing.labels(shown["view"], 18)
    figure, each = drawing.panels(
        len(columns),
        "Each view's own predictions." + drawing.shown(len(shown), len(sheet), "views"),
        size=(3.2, 0.26 * len(names) + 0.2),
        left=drawing.room(names) + 0.3,
    )
    for axes, column in zip(each, columns, strict=True):
        bars = axes.barh(range(len(names)), shown[column], 0.65, tick_label=names)
        axes.bar_label(bars, fmt="{:.1%}", size=8, padding=3)
        axes.set(ylim=(len(names) - 0.4, -0.6), xlim=(0, max(shown[column].max(), 0.01) * 1.18))
        axes.xaxis.set_major_formatter(PercentFormatter(1))
        name_axes(axes, titles[column])
    return figure
