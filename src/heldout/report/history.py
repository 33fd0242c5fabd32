"""The figure of a training run's validation metrics, stage by stage."""

import pandas as pd
from matplotlib.figure import Figure

from heldout import drawing

_MOST_METRICS, _MOST_FOLDS = 12, 10


def history_figure(history: pd.DataFrame) -> Figure:
    metrics = list(drawing.parts(history.dropna(subset="value"), "metric").items())
    folds = list(history["fold"].unique())
    caption = "On the rows that each fold stopped on, so these values are somewhat too good."
    caption += drawing.shown(_MOST_METRICS, len(metrics), "metrics")
    caption += drawing.shown(_MOST_FOLDS, len(folds), "folds")
    figure, each = drawing.panels(max(len(metrics[:_MOST_METRICS]), 1), caption, size=(3.2, 2.2))
    lines = {}
    for axes, (name, rows) in zip(each, metrics, strict=False):
        for position, fold in enumerate(folds[:_MOST_FOLDS]):
            own = rows[rows["fold"] == fold]
            (lines[fold],) = axes.plot(own["stage"], own["value"], **drawing.line(position))
        drawing.name_axes(axes, "Stage", drawing.label(name))
    drawing.legend(figure, list(zip(lines.values(), drawing.labels(lines), strict=True)))
    return figure
