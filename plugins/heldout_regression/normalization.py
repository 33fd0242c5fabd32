"""Convert between physical units and those that a model predicts in."""

import math
from collections.abc import Mapping
from typing import Literal

import attrs
import numpy as np

from heldout.plugin import Array, InputError, Target

_LN10 = math.log(10)
Kind = Literal["linear", "log10"]


@attrs.frozen
class Normalization:
    """normalized = (value − centre) / scale, where the value may first be put in log10."""

    kind: Kind
    centre: float
    scale: float
    fitted: bool = False

    @classmethod
    def fit(cls, kind: Kind, truth: Array) -> "Normalization":
        """The median and the interquartile range."""
        low, centre, high = np.percentile(
            np.log10(truth) if kind == "log10" else truth, [25, 50, 75]
        )
        return cls(kind, float(centre), float(high - low), fitted=True)

    def to_normalized(self, physical: Mapping[str, Array]) -> dict[str, Array]:
        """Convert any of truth, prediction and uncertainty; the last needs the prediction."""
        return {
            name: values / self.slope(physical["prediction"])
            if name == "uncertainty"
            else ((np.log10(values) if self.kind == "log10" else values) - self.centre) / self.scale
            for name, values in physical.items()
        }

    def to_physical(self, normalized: Mapping[str, Array]) -> dict[str, Array]:
        physical = {}
        for name, values in normalized.items():
            if name != "uncertainty":
                plain = values * self.scale + self.centre
                physical[name] = 10**plain if self.kind == "log10" else plain
        if "uncertainty" in normalized:
            slope = self.slope(physical["prediction"])
            physical["uncertainty"] = normalized["uncertainty"] * slope
        return physical

    def slope(self, prediction: Array) -> Array | float:
        """Physical units per normalised unit, at the predicted value."""
        return prediction * (_LN10 * self.scale) if self.kind == "log10" else self.scale


def normalized(target: Target) -> Target:
    """A physical target in its normalised units."""
    names = [name for name in ("truth", "prediction", "uncertainty") if name in target]
    return target.with_arrays(
        **target["normalization"].to_normalized({n: target[n] for n in names})
    )


def parse_normalization(entry: str) -> Normalization | Kind:
    """A whole normalisation or, where the entry has no numbers, the kind to fit."""
    word, *numbers = entry.rpartition("=")[2].strip().casefold().split(":")
    kind: Kind = "log10" if word == "log10" else "linear"
    try:
        centre, scale = map(float, numbers or ("0", "1"))
    except ValueError:
        centre = scale = math.nan
    if word != kind or not (math.isfinite(centre) and 0 < scale < math.inf):
        raise InputError(
            f"normalize cannot use {entry!r}. Write [TARGET=]linear or [TARGET=]log10, then "
            "optionally :CENTRE:SCALE with a positive scale, as in 'teff=log10:3.7:0.08'."
        )
    return Normalization(kind, centre, scale) if numbers else kind
