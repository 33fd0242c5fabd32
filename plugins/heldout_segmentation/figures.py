"""The segmentation task's figures."""

import numpy as np
import pandas as pd
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from heldout import drawing
from heldout.plugin import Evaluation
from heldout_segmentation.pictures import pixels_of

_KINDS = {"truth only": drawing.ORANGE, "prediction only": drawing.BLUE, "both": "#d1d5db"}
_MOST_STRUCTURES = 30


def figures(evaluation: Evaluation) -> dict[str, Figure]:
    tables, drawn = evaluation.tables, {}
    if "worst_cases" in tables and len(tables["worst_cases"]):
        drawn["The worst cases"] = _worst(tables["worst_cases"])
    if "structures" in tables and tables["structures"]["dice_median"].notna().any():
        drawn["Dice across cases"] = _spread(tables["structures"].dropna())
    return drawn


def _worst(sheet: pd.DataFrame) -> Figure:
    figure, panels = drawing.panels(
        len(sheet),
        "The cases with the lowest mean Dice, each with its worst structure, cropped to fit. Of a "
        "volume, one slice is shown, chosen for its errors and its overlap.",
        columns=4,
        size=(2.0, 1.7),
        left=0.1,
        right=0.1,
        top=0.5,
        bottom=0.1,
    )
    colours = ListedColormap(["white", *_KINDS.values()])
    for axes, case, name in zip(
        panels, sheet.to_dict("records"), drawing.labels(sheet["case"], 24), strict=True
    ):
        pixels, aspect = pixels_of(case["picture"])
        axes.imshow(np.pad(pixels, 2), colours, vmin=0, vmax=3, aspect=aspect, interpolation="none")
        about = f"label {case['worst_label']}, Dice {case['worst_dice']:.2f}"
        axes.set_title(f"{name}\n{about}")
        axes.set_axis_off()
    drawing.legend(figure, [(Patch(color=colour), kind) for kind, colour in _KINDS.items()])
    return figure


def _spread(sheet: pd.DataFrame) -> Figure:
    shown = sheet.nsmallest(_MOST_STRUCTURES, "dice_median")
    figure, (axes,) = drawing.panels(
        caption="The range, quartiles and median over the cases, worst structure first."
        + drawing.shown(len(shown), len(sheet), "structures"),
        size=(5.0, 0.25 * len(shown) + 0.4),
    )
    places = np.arange(len(shown))
    axes.hlines(places, shown["dice_lowest"], shown["dice_highest"], color=drawing.GREY, lw=1)
    axes.hlines(places, shown["dice_lower_quartile"], shown["dice_upper_quartile"], lw=6)
    axes.plot(shown["dice_median"], places, "|", color="black", markersize=12)
    axes.set(xlim=(-0.02, 1.02), ylim=(len(shown) - 0.4, -0.6))
    axes.set_yticks(places, [drawing.label(x) for x in shown["label"]])
    drawing.name_axes(axes, "Dice", "Label")
    return figure
