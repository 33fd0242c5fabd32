"""Read and check times, statuses and predictions."""

import math
from typing import Any

import numpy as np

from heldout.plugin import Array, InputError, Table, Target, listing
from heldout_survival.options import SurvivalOptions

MOST_HORIZONS = 1000


def read_outcome(table: Table, options: SurvivalOptions) -> tuple[Array, Array]:
    """Times, and statuses as 1 or 0. Either is NaN where it is missing."""
    if not (options.time and options.event):
        raise InputError("Name the columns of follow-up with time (--time) and event (--event).")
    time = table.numbers(options.time)
    table.refuse(
        time < 0, options.time, "the time {} is negative. Count from the start of follow-up."
    )
    try:
        return time, table.flags(options.event)
    except InputError:
        statuses = table.labels(options.event)
        if "2" not in statuses.names or not set(statuses.names) <= {"0", "1", "2"}:
            raise
    problem = (
        "the status has the values 0 and 2. Competing events are not scored: code the event of "
        "interest as 1 and all else as 0."
        if "0" in statuses.names
        else "the status looks like R's 1/2 coding, where 1 is censored and 2 is the event. "
        "Subtract 1, so that 0 is censored and 1 is the event."
    )
    raise table.error(problem, table.find(options.event), statuses.first_row("2"))


def bind_survival(table: Table, options: SurvivalOptions) -> Target:
    time, status = read_outcome(table, options)
    if options.risk and options.predicted_time:
        raise InputError("risk and predicted_time both rank the rows. Give one of them.")
    ranking = options.risk or options.predicted_time
    if not (ranking or options.survival):
        raise InputError(
            "Name the prediction: risk (higher is earlier), predicted_time (higher is later), "
            "or survival (a pattern such as 'surv_*')."
        )
    arrays, missing = {"time": time, "event": status == 1}, {}
    horizons = sorted(set(options.horizons))
    if ranking:
        arrays["risk"] = table.numbers(ranking, ranked=True) * (1 if options.risk else -1)
        missing[f"column {table.find(ranking)!r}"] = np.isnan(arrays["risk"])
    if options.survival:
        taken = {table.find(name) for name in (options.time, options.event, ranking) if name}
        columns = _survival_columns(table, options.survival, horizons, taken)
        horizons, arrays["survival"] = list(columns), table.matrix(columns.values())
        for name, chances in zip(columns.values(), arrays["survival"].T, strict=True):
            problem = "{} is no chance of surviving. Give values from 0 to 1."
            table.refuse((chances < 0) | (chances > 1), name, problem)
        missing[f"a value of {options.survival!r}"] = np.isnan(arrays["survival"]).any(axis=1)
    return Target(
        arrays,
        _facts(horizons, options),
        has_truth=~np.isnan(time + status),
        has_prediction=~np.any(list(missing.values()), axis=0),
        source=" or ".join(source for source, rows in missing.items() if rows.any()),
    )


def _survival_columns(
    table: Table, pattern: str, wanted: list[float], taken: set[str]
) -> dict[float, str]:
    """The column of each horizon, earliest first. A surv_time that is `taken` is no horizon."""
    if "*" not in pattern:
        if len(wanted) != 1:
            raise InputError(
                f"survival names the one column {pattern!r}. Give its time with horizons, "
                "or give a pattern such as 'surv_*', whose * is the horizon."
            )
        return {wanted[0]: table.find(pattern)}
    by_horizon: dict[float, str] = {}
    matched = table.match(pattern)
    free = {text: name for text, name in matched.items() if name not in taken}
    for text, name in (free or matched).items():
        try:
            horizon = float(text)
        except ValueError:
            horizon = math.nan
        if not 0 <= horizon < math.inf:
            problem = f"the * of {pattern!r} stands for {text!r}, which is no time."
            raise table.error(f"{problem} Rename the column, or narrow the pattern.", name)
        if by_horizon.setdefault(horizon, name) != name:
            raise table.error(f"{by_horizon[horizon]!r} has the same horizon. Keep one.", name)
    if absent := [horizon for horizon in wanted if horizon not in by_horizon]:
        raise table.error(
            f"{pattern!r} has no column for the horizons {listing(map(horizon_label, absent))}. "
            f"Choose from {listing(map(horizon_label, sorted(by_horizon)), 20)}."
        )
    return {horizon: by_horizon[horizon] for horizon in wanted or sorted(by_horizon)}


def _facts(horizons: list[float], options: SurvivalOptions) -> dict[str, Any]:
    if len(horizons) > MOST_HORIZONS:
        raise InputError(
            f"There are {len(horizons):,} horizons, and the limit is {MOST_HORIZONS:,}. "
            "Choose fewer with horizons."
        )
    facts: dict[str, Any] = {"tau": options.tau or math.inf, "risk_groups": options.risk_groups}
    if horizons:
        facts["horizons"] = tuple(map(horizon_label, horizons))
        facts["horizon_times"] = tuple(horizons)
    return facts | {"several_horizons": len(horizons) > 1}


def horizon_label(horizon: float) -> str:
    return repr(float(horizon)).removesuffix(".0")
