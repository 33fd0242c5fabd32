"""A task for prediction intervals, such as a conformal predictor gives."""

import math
from collections.abc import Iterator, Mapping, Sequence

import attrs
import numpy as np

from heldout.plugin import (
    POSITIVE_SHARE,
    Array,
    Design,
    Estimate,
    Finding,
    Input,
    Metric,
    Options,
    Table,
    Target,
    Task,
    count,
    option,
)


@attrs.frozen(kw_only=True)
class IntervalOptions(Options):
    truth: str = option("Column of true values.")
    lower: str = option("Column of lower bounds.")
    upper: str = option("Column of upper bounds.")
    nominal: float = option("The share that they claim to cover.", 0.9, validator=POSITIVE_SHARE)
    made_by: str | None = option("How the intervals were made, for the record.", None)


@attrs.frozen
class Claim:
    """What the intervals promised. Stored in the bundle as claim.json."""

    nominal: float
    made_by: str | None


class Intervals(Task[IntervalOptions]):
    """Score prediction intervals against true values."""

    name = "intervals"
    options = IntervalOptions
    headline = ("interval_score",)
    inputs = (
        Input("truth", "rows", "The true value."),
        Input("lower", "rows", "The lower bound."),
        Input("upper", "rows", "The upper bound."),
        Input("nominal", "", "The share that the intervals claim to cover."),
    )

    def bind(self, table: Table, options: IntervalOptions, design: Design) -> list[Target]:
        truth, lower, upper = map(table.numbers, (options.truth, options.lower, options.upper))
        table.refuse(lower > upper, options.lower, "{} is above the upper bound. Swap the two.")
        return [
            Target(
                {"truth": truth, "lower": lower, "upper": upper},
                {"nominal": options.nominal},
                has_truth=~np.isnan(truth),
                has_prediction=~np.isnan(upper - lower),
                source="a bound",
            )
        ]

    def documents(self, targets: Sequence[Target], options: IntervalOptions) -> dict[str, Claim]:
        return {"claim": Claim(options.nominal, options.made_by)}

    def findings(
        self, test: Target, metrics: Mapping[str, Estimate], options: IntervalOptions
    ) -> Iterator[Finding]:
        found = metrics.get("coverage")
        if found and found.high is not None and found.high < options.nominal:
            message = f"The intervals cover {found}, but claim {options.nominal}."
            yield Finding("UNDERCOVERAGE", "warning", message, "Widen them.")


def covered(target: Target) -> Array:
    return (target["lower"] <= target["truth"]) & (target["truth"] <= target["upper"])


def interval_score(truth: Array, lower: Array, upper: Array, nominal: float) -> Array:
    """Winkler's score: the width, plus a penalty on how far the truth lies outside."""
    miss = np.abs(truth - np.clip(truth, lower, upper))
    return upper - lower + 2 * miss / (1 - nominal)


METRICS = [
    Metric.mean_of(
        "interval_score",
        interval_score,
        needs=("truth", "lower", "upper", "nominal"),
        task="intervals",
        better="lower",
        range=(0, math.inf),
    ),
    Metric.share_of("coverage", covered, count, task="intervals", better="none"),
]
