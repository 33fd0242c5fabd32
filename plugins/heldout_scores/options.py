"""The options of scores."""

import math
import re
from typing import Literal

import attrs

from heldout.plugin import InputError, Options, option


@attrs.frozen(kw_only=True)
class ScoresOptions(Options):
    score: tuple[str, ...] = option(
        "Column of scores, or a pattern such as 'dice_*'.", (), columns=True
    )
    better: Literal["higher", "lower", "none"] = option(
        "Which scores are better. Without it, no comparison has a verdict.", "none"
    )
    range: tuple[str, ...] = option("The least and the greatest score, as in 0:1 or 0:inf.", ())

    def bounds(self) -> tuple[float, float]:
        if not self.range:
            return -math.inf, math.inf
        text = ":".join(self.range)
        try:
            low, high = map(float, re.split("[:,]", text))
        except ValueError:
            low = high = math.nan
        if not low < high:
            raise InputError(
                f"range: cannot use {text!r:.60}. Give the least possible score and then the "
                "greatest, as in 0:1 or 0:inf."
            )
        return low, high
