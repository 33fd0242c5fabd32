"""Survival's options."""

from typing import Literal

import attrs
from attrs import validators as check

from heldout.plugin import Options, option


@attrs.frozen(kw_only=True)
class SurvivalOptions(Options):
    """What `heldout evaluate survival --help` lists.

    >>> SurvivalOptions(time="days", event="died", risk="score", horizons=(365,)).horizons
    (365,)
    """

    time: str | None = option("Column of the time to the event or to censoring.", None)
    event: str | None = option(
        "Column that is 1 for an event and 0 for censoring or, with cause, the kind of event.", None
    )
    cause: str | None = option(
        "The value of event that was predicted. Other kinds of event compete with it.", None
    )
    censored: str | None = option("With cause, the value that marks censoring, if not 0.", None)
    risk: str | None = option("Column of risk scores: higher means an earlier event.", None)
    predicted_time: str | None = option("In place of risk: higher means a later event.", None)
    survival: str | None = option(
        "Pattern such as 'surv_*' over chances of surviving, whose * is the horizon.", None
    )
    incidence: str | None = option(
        "In place of survival: a pattern such as 'cif_*' over chances of the event by then.", None
    )
    horizons: tuple[float, ...] = option(
        "A time at which to score. By default, all those of survival or incidence.",
        (),
        validator=check.deep_iterable(check.ge(0)),
    )
    tau: float | None = option(
        "Uno's concordance counts only events before this time.",
        None,
        validator=check.optional(check.gt(0)),
    )
    censoring: Literal["scored", "training"] = option(
        "The rows whose censoring curve weighs the scores. scikit-survival takes training.",
        "scored",
    )
    risk_groups: int = option(
        "Groups in the table of observed curves.", 3, validator=[check.ge(1), check.le(10)]
    )
