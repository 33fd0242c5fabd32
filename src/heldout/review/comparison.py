"""The record of a comparison between models."""

from html import escape
from typing import Literal

import attrs
import pandas as pd

from heldout.kernel.results import Difference, Estimate
from heldout.review.document import Gate, Verdict


@attrs.frozen
class Contrast(Difference):
    """First minus second. Beyond two models, `p_value` is Holm-adjusted over the pairs."""

    unadjusted_p_value: float | None = None
    verdict: Verdict | None = None
    """On the first model. None without a test, or for a metric with no better direction."""


@attrs.frozen(kw_only=True)
class Pair:
    first: str
    second: str
    differences: dict[str, Contrast]


@attrs.frozen(kw_only=True, repr=False)
class Comparison:
    task: str
    models: tuple[str, ...]
    rows: int
    units: int
    aligned_by: Literal["id", "position"]
    level: float
    headline: str | None
    verdict: str
    metrics: dict[str, dict[str, Estimate]]
    """Each model's own values, by its name."""
    differences: dict[str, Contrast]
    """The first model minus the second."""
    pairs: tuple[Pair, ...]
    """Every pair, in the order of the models."""
    adjustment: Literal["holm"] | None = None
    gates: tuple[Gate, ...] = ()
    notes: tuple[str, ...] = ()

    @property
    def passed(self) -> bool:
        """Whether every gate passed."""
        return all(gate.status == "passed" for gate in self.gates)

    def __repr__(self) -> str:
        return f"Comparison of {len(self.models)} models on {self.rows:,} rows. {self.verdict}"

    def _repr_html_(self) -> str:
        rows = {
            (f"{pair.first} − {pair.second}", key): (x.value, x.low, x.high, x.p_value, x.verdict)
            for pair in self.pairs
            for key, x in pair.differences.items()
        }
        frame = pd.DataFrame(rows, index=["difference", "low", "high", "p", "the first is"]).T
        table = frame.infer_objects().to_html(
            max_rows=60, na_rep="", float_format="{:.4g}".format, border=0
        )
        return f"<p>{escape(self.verdict)}</p>{table}"
