"""The records of an evaluation: config.json and summary.json."""

from typing import Any, Literal

import attrs

from heldout.audit.document import Status
from heldout.kernel.results import Difference, Estimate, Finding
from heldout.review.case import Fitting
from heldout.review.document import BaselineResult, Gate


@attrs.frozen(kw_only=True)
class Config:
    """With the stored inputs, all that is needed to compute the result again."""

    task: str
    options: dict[str, Any]
    columns: tuple[str, ...]
    """The stored columns that are inputs. Any others were derived."""
    fitting: Fitting | None = None
    in_parts: bool = False
    """Whether the table was evaluated part by part, and so is stored that way."""


@attrs.frozen(kw_only=True)
class Counts:
    """How many of one target's rows were scored, and why the others were not."""

    rows: int
    units: int
    without_truth: int = 0
    without_prediction: int = 0
    without_weight: int = 0


@attrs.frozen(kw_only=True)
class Summary:
    task: str
    rows: int
    units: int
    headline: str | None
    """The key of the metric that best sums up the result."""
    verdict: str
    metrics: dict[str, Estimate]
    level: float
    interval: Literal["auto", "bootstrap", "none"]
    interval_note: str = (
        "Intervals are conditional on these fixed predictions: "
        "they leave out the variation from training and from choosing the model."
    )
    differences: dict[str, Difference] = attrs.field(factory=dict)
    """A main metric minus its paired variant, keyed by the variant: log_loss[raw]."""
    baselines: tuple[BaselineResult, ...] = ()
    findings: tuple[Finding, ...] = ()
    gates: tuple[Gate, ...] = ()
    leakage: Status
    counts: dict[str, Counts] = attrs.field(factory=dict)
    """By target name; "all" for a task with one target."""
    details: dict[str, Any] = attrs.field(factory=dict)


@attrs.frozen
class Input:
    name: str
    sha256: str
