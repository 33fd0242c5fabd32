"""The figure of the scores."""

from itertools import islice

from matplotlib.figure import Figure

from heldout import drawing
from heldout.plugin import Evaluation


def figures(evaluation: Evaluation) -> dict[str, Figure]:
    if "score_histogram" not in evaluation.tables:
        return {}
    targets = drawing.parts(evaluation.tables["score_histogram"], "target")
    shown = dict(islice(targets.items(), drawing.MOST_PANELS))
    caption = "A mean can hide a group of failures, which shows here as a second peak."
    caption += drawing.shown(len(shown), len(targets), "scores")
    figure, each = drawing.panels(len(shown), caption, size=(4.6, 2.6))
    for axes, name, bins in zip(each, drawing.labels(shown), shown.values(), strict=True):
        centres = (bins["low"] + bins["high"]) / 2
        axes.bar(centres, bins["n"], 0.9 * (bins["high"] - bins["low"]), color=drawing.COLOURS[0])
        if len(bins) <= 2:
            axes.set_xticks(centres)
        drawing.name_axes(axes, "Score", evaluation.amount, name)
    return {"Distribution of scores": figure}
