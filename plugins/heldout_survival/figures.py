"""Survival's figures."""

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from heldout import drawing
from heldout.drawing import BLUE, GUIDE, ORANGE, name_axes
from heldout.plugin import Evaluation

_MOST_BARS = 25
_IN_THE_LARGE = {
    "survival": "The mean predicted chance of surviving each horizon, beside Kaplan–Meier's.",
    "incidence": "The mean predicted chance of the event by each horizon, beside Aalen–Johansen's.",
}
_OVER_TIME = {"brier": "Brier score (lower is better)", "auc": "AUC (higher is better)"}


def figures(evaluation: Evaluation) -> dict[str, Figure]:
    tables, drawn = evaluation.tables, {}
    if "kaplan_meier" in tables:
        drawn["Kaplan–Meier by risk group"] = _by_group(tables["kaplan_meier"], evaluation.amount)
    if "cumulative_incidence" in tables:
        drawn["Cumulative incidence by risk group"] = _by_group(
            tables["cumulative_incidence"], evaluation.amount
        )
    scores = {name: x for name in _OVER_TIME if len(x := _by_horizon(evaluation, name))}
    if scores:
        title = " and ".join({"brier": "Brier score", "auc": "AUC"}[name] for name in scores)
        drawn[f"{title} over time"] = _over_time(scores, evaluation.summary.level)
    if "horizons" in tables and "predicted" in tables["horizons"]:
        sheet = tables["horizons"]
        drawn[f"Predicted and observed {_curve(sheet)}"] = _in_the_large(sheet)
    return drawn


def _curve(sheet: pd.DataFrame) -> str:
    return "incidence" if "incidence" in sheet else "survival"


def _by_group(sheet: pd.DataFrame, amount: str) -> Figure:
    curve = _curve(sheet)
    groups = list(drawing.parts(sheet, "group").values())
    sizes = [x.filter(["at_risk", "events", "competing", "censored"]).iloc[0].sum() for x in groups]
    caption = f"Observed {curve} in groups by predicted risk"
    caption += (
        ", of about equal size."
        if max(sizes) < 1.5 * min(sizes)
        else ". Equal risks stay together, so the groups differ in size."
    )
    figure, (axes,) = drawing.panels(caption=caption, size=(5.6, 2.9))
    ends = {0: "Lowest risk", len(groups) - 1: "Highest risk"} if len(groups) > 1 else {0: "All"}
    entries = []
    for position, part in enumerate(groups):
        (line,) = axes.step(part["time"], part[curve], where="post", **drawing.line(position))
        events, size = part["events"].iloc[-1], sizes[position]
        words = (
            f"{events:,.0f} events in {size:,.0f}"
            if amount == "Rows"
            else f"{events / size:.0%} of its weight had the event"
        )
        name = ends.get(position, "Middle" if len(groups) == 3 else f"Group {position + 1}")
        entries.append((line, f"{name}: {words}"))
    axes.set(xlim=(0, None), ylim=(-0.02, 1.02))
    name_axes(axes, "Time", curve.capitalize())
    drawing.legend(figure, entries)
    return figure


def _by_horizon(evaluation: Evaluation, metric: str) -> pd.DataFrame:
    rows = [
        (float(key.label), x.value, x.low, x.high)
        for text, key in evaluation.summary.keys.items()
        if key.name == metric and key.label and not key.variant
        if (x := evaluation.metrics[text]).value is not None
    ]
    return pd.DataFrame(rows, columns=["time", "value", "low", "high"], dtype=float)


def _over_time(scores: dict[str, pd.DataFrame], level: float) -> Figure:
    caption = f"At each horizon, with its {level * 100:g}% interval."
    caption += " The dashed line is chance." * ("auc" in scores)
    figure, each = drawing.panels(len(scores), caption, size=(3.5, 2.4))
    for axes, (name, rows) in zip(each, scores.items(), strict=True):
        _with_intervals(axes, rows)
        if name == "auc":
            axes.axhline(0.5, **GUIDE)
        else:
            axes.set_ylim(bottom=0)
        name_axes(axes, "Horizon", _OVER_TIME[name])
    return figure


def _with_intervals(axes: Axes, rows: pd.DataFrame) -> None:
    few = len(rows) <= _MOST_BARS
    if few:
        axes.vlines(rows["time"], rows["low"], rows["high"], color=BLUE, linewidth=1.2)
    else:
        axes.fill_between(rows["time"], rows["low"], rows["high"], color=BLUE, alpha=0.2, lw=0)
    axes.plot(rows["time"], rows["value"], color=BLUE, marker="o" if few else "")


def _in_the_large(sheet: pd.DataFrame) -> Figure:
    curve = _curve(sheet)
    figure, (axes,) = drawing.panels(caption=_IN_THE_LARGE[curve], size=(4.4, 2.3))
    marker = "o" if len(sheet) <= _MOST_BARS else ""
    (observed,) = axes.plot(sheet["horizon"], sheet[curve], color=BLUE, marker=marker)
    (predicted,) = axes.plot(
        sheet["horizon"], sheet["predicted"], "--", color=ORANGE, marker=marker
    )
    axes.set_ylim(-0.02, 1.02)
    name_axes(axes, "Horizon", curve.capitalize())
    drawing.legend(figure, [(observed, "observed"), (predicted, "predicted")])
    return figure
