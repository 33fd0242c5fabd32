"""Recognise a survival model's table."""

import re

from heldout.plugin import Suggestion, Table, named_as, numbers_in

_TIME = re.compile(r"(?i)(.*[\W_])?(time|duration|days|months|years|follow_?up)|futime|t")
_EVENT = re.compile(r"(?i)(.*[\W_])?(event|status|died|dead|death)|fustat|e")
_CURVE = re.compile(r"(?i)(s|surv\w*?)[\W_]?(?=[\d.]+$)")


def suggest(table: Table) -> Suggestion | None:
    numbers = list(numbers_in(table))
    times = [x for x in numbers if _TIME.fullmatch(x) and not named_as("prediction", x)]
    events = [name for name in table.names if _EVENT.fullmatch(name)]
    if not (times and events):
        return None
    found = Suggestion(3)
    found.choose("time", times[0], "by its name")
    found.choose("event", events[0], "by its name")
    if curve := next(filter(None, map(_CURVE.match, numbers)), None):
        found.choose("survival", f"{curve[0]}*", "a chance of surviving for each horizon")
    outputs = (
        x
        for x in numbers
        if named_as("prediction", x) or named_as("score", x) or x in ("lp", "median")
    )
    if output := next((x for x in outputs if not _CURVE.match(x)), None):
        later = re.search("(?i)time|median|days|months|years", output)
        found.choose("predicted_time" if later else "risk", output, "by its name")
        if not (later or re.search("(?i)risk|hazard|^lp$", output)):
            found.unsure.append(
                f"If a higher {output!r} means a later event, it is predicted_time."
            )
    return found if curve or output else None
