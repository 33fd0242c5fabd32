"""The retrieval task's figures."""

import pandas as pd
from matplotlib.figure import Figure

from heldout import drawing
from heldout.plugin import Evaluation

_TITLES = {"ndcg": "nDCG", "precision_at": "Precision", "recall_at": "Recall"}


def figures(evaluation: Evaluation) -> dict[str, Figure]:
    return {
        "By cutoff": _cutoffs(evaluation.tables["cutoffs"]),
        "Across queries": _spread(evaluation.tables["ndcg_counts"]),
    }


def _cutoffs(sheet: pd.DataFrame) -> Figure:
    figure, panels = drawing.panels(3, "Means over the queries, when the first k items count.")
    for axes, (name, title) in zip(panels, _TITLES.items(), strict=True):
        (model,) = axes.plot(sheet["k"], sheet[name], "o-")
        (chance,) = axes.plot(sheet["k"], sheet[f"{name}_random"], **drawing.GUIDE)
        axes.set(xscale="log", ylim=(0, 1.03))
        axes.set_xticks(sheet["k"], list(map(str, sheet["k"])))
        axes.minorticks_off()
        drawing.name_axes(axes, "k", title)
    drawing.legend(figure, [(model, "model"), (chance, "the retrieved items in random order")])
    return figure


def _spread(sheet: pd.DataFrame) -> Figure:
    figure, (axes,) = drawing.panels(caption="A mean can hide queries that fail altogether.")
    widths = sheet["high"] - sheet["low"]
    axes.bar(sheet["low"], sheet["queries"], widths, align="edge", edgecolor="white")
    drawing.name_axes(axes, "nDCG at 10", "Queries")
    return figure
