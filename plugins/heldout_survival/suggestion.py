"""Recognise a survival model's table."""

import re

from heldout.plugin import Labels, Suggestion, Table, canonical, named_as, numbers_in

_TIME = re.compile(r"(?i)(.*[\W_])?(time|duration|days|months|years|follow_?up)|futime|t")
_EVENT = re.compile(r"(?i)(.*[\W_])?(event|status|died|dead|death|cause)|fustat|e")
_CURVE = re.compile(r"(?i)(s|surv\w*?)[\W_]?(?=[\d.]+$)")
_INCIDENCE = re.compile(r"(?i)(cif|cuminc|\w*incidence|abs(olute)?_?risk)[\W_]?(?=[\d.]+$)")
_CENSORED = re.compile(r"(?i)0|cens(or(ed|ing)?)?|alive")
_MOST_CAUSES = 10


def suggest(table: Table) -> Suggestion | None:
    numbers = list(numbers_in(table))
    times = [x for x in numbers if _TIME.fullmatch(x) and not named_as("prediction", x)]
    events = [name for name in table.names if _EVENT.fullmatch(name)]
    if not (times and events):
        return None
    found = Suggestion(3)
    found.choose("time", times[0], "by its name")
    found.choose("event", events[0], "by its name")
    competing = _choose_cause(found, table.text(events[0]))
    if curve := next(filter(None, map(_INCIDENCE.match, numbers)), None):
        found.choose("incidence", f"{curve[0]}*", "a chance of the event for each horizon")
        found.choose("also", ["observed_expected"], "to hold those chances against the events")
    elif not competing and (curve := next(filter(None, map(_CURVE.match, numbers)), None)):
        found.choose("survival", f"{curve[0]}*", "a chance of surviving for each horizon")
    outputs = (
        x
        for x in numbers
        if named_as("prediction", x) or named_as("score", x) or x in ("lp", "median")
    )
    if output := next((x for x in outputs if not (_CURVE.match(x) or _INCIDENCE.match(x))), None):
        later = re.search("(?i)time|median|days|months|years", output)
        found.choose("predicted_time" if later else "risk", output, "by its name")
        if not (later or re.search("(?i)risk|hazard|^lp$", output)):
            found.unsure.append(
                f"If a higher {output!r} means a later event, it is predicted_time."
            )
    return found if curve or output else None


def _choose_cause(found: Suggestion, statuses: Labels) -> bool:
    """Gives whether the statuses hold several kinds of event."""
    if len(statuses) > _MOST_CAUSES:
        return False
    names = [x for x in statuses.renamed(canonical).in_order().names if x != "NA"]
    if len(names) < 3:
        return False
    censored = next(filter(_CENSORED.fullmatch, names), None)
    cause = next(name for name in names if name != censored)
    found.choose("cause", cause, "the first of several kinds of event, which compete")
    found.unsure.append(f"If the model predicts another event than {cause!r}, change cause.")
    if censored is None:
        found.unsure.append("Name the status that marks censoring with censored.")
    elif censored != "0":
        found.choose("censored", censored, "by its name")
    return True
