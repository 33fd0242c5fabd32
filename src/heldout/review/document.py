"""The record of a review: review.json."""

from typing import Literal

import attrs

from heldout.kernel.results import Finding


@attrs.frozen(kw_only=True)
class BaselineResult:
    metric: str
    reference: str
    value: float | None
    baseline: float | None
    method: str | None = None
    low: float | None = None
    high: float | None = None
    """The interval of the model's value minus the baseline's."""
    p_value: float | None = None
    skill: float | None = None
    verdict: Literal["better", "worse", "indistinguishable"] | None = None
    folds_won: int | None = None
    folds_compared: int | None = None


@attrs.frozen
class Gate:
    expression: str
    status: Literal["passed", "failed", "undefined"]
    value: float | None = None
    reason: str | None = None


@attrs.frozen(kw_only=True)
class Review:
    verdict: str = ""
    """The result in a sentence or two of plain words."""
    baselines: tuple[BaselineResult, ...] = ()
    findings: tuple[Finding, ...] = ()
    gates: tuple[Gate, ...] = ()
    limitations: tuple[str, ...] = ()
