"""Read and check what happened to each row, and when."""

from typing import NamedTuple

import numpy as np

from heldout.plugin import Array, InputError, Table, canonical, listing
from heldout_survival.options import SurvivalOptions


class FollowUp(NamedTuple):
    time: Array
    event: Array
    """Whether the event of interest ended it."""
    known: Array
    competing: Array | None = None
    competing_causes: tuple[str, ...] = ()


def read_follow_up(table: Table, options: SurvivalOptions) -> FollowUp:
    if not (options.time and options.event):
        raise InputError("Name the columns of follow-up with time (--time) and event (--event).")
    time = table.numbers(options.time)
    table.refuse(
        time < 0, options.time, "the time {} is negative. Count from the start of follow-up."
    )
    if options.cause is not None:
        return _with_causes(table, time, table.find(options.event), options.cause, options.censored)
    if options.censored is not None:
        raise InputError("censored goes with cause. Name the status of the event with cause too.")
    status = _flags(table, table.find(options.event))
    return FollowUp(time, status == 1, ~np.isnan(time + status))


def _flags(table: Table, column: str) -> Array:
    try:
        return table.flags(column)
    except InputError:
        statuses = table.labels(column)
        names = statuses.names
        if not all(name.isdigit() or name[0].isalpha() for name in names):
            raise
    if set(names) <= {"1", "2"}:
        problem = (
            "the status looks like R's 1/2 coding, where 1 is censored and 2 is the event. "
            "Subtract 1, so that 0 is censored and 1 is the event. If they are two kinds of "
            "event, name the one that was predicted with cause."
        )
    else:
        problem = (
            f"the status has the values {listing(names)}, and not only 0 and 1. Name the event "
            "that was predicted with cause (--cause), and the others compete with it. Do not "
            "code them as censored: that overstates the risk."
        )
    odd = next(name for name in names if name not in ("0", "1"))
    raise table.error(problem, column, statuses.first_row(odd))


def _with_causes(
    table: Table, time: Array, column: str, cause: str, declared: str | None
) -> FollowUp:
    cause, censored = canonical(cause), canonical("0" if declared is None else declared)
    if cause.casefold() == censored.casefold():
        raise InputError(f"{cause!r} marks censoring, and cannot be the cause. Name an event.")
    statuses = table.labels(column, known=(cause, censored))
    names = statuses.names
    if cause not in names:
        problem = f"no row has the cause {cause!r}. Choose from {listing(names)}."
        raise table.error(problem, column)
    # Censored rows that passed for competing events would give wrong scores without a sign.
    if censored not in names and (declared is None or censored != "0"):
        raise table.error(
            f"no row has the status {censored!r}, which marks censoring. Say with censored "
            f"(--censored) which of {listing(names)} does or, if no row is censored, give 0.",
            column,
        )
    others = tuple(name for name in names if name not in (cause, censored))
    event, competing = (statuses.onto(kinds).codes >= 0 for kinds in ([cause], others))
    return FollowUp(time, event, ~np.isnan(time) & (statuses.codes >= 0), competing, others)
