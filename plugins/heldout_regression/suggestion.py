"""Recognise a regression's table."""

import re

import numpy as np

from heldout.plugin import Array, Suggestion, Table, listing, named_as, numbers_in

_SPREAD = re.compile(r"(?i)(.*[\W_])?(se|sd|std|stdev|sigma|uncertainty)")


def suggest(table: Table) -> Suggestion | None:
    numbers = {
        x: own for x, own in numbers_in(table).items() if len(np.unique(own[own == own])) > 2
    }
    spreads = [name for name in numbers if _SPREAD.fullmatch(name)]
    outputs = [x for x in numbers if named_as("prediction", x) and x not in spreads]
    outputs = outputs or [x for x in table.names[-1:] if x == "Label" and x in numbers]  # PyCaret 2
    others = [name for name in numbers if name not in (*outputs, *spreads)]
    named = [name for name in others if named_as("truth", name)]
    if not (outputs and others):
        return None
    if several := _patterns(named, outputs):
        return several
    # Weka's "error" and a feature may follow the prediction too, but lie further from it.
    truth = min(named or others, key=lambda name: _distance(numbers[name], numbers[outputs[0]]))
    if not named and _distance(numbers[truth], numbers[outputs[0]]) > 2 * np.nanstd(numbers[truth]):
        return None
    whole = not (numbers[outputs[0]] % 1 > 0).any()
    found = Suggestion((2 if named else 1.5) - 0.4 * whole)
    found.choose("truth", truth, "by its name" if named else "it lies nearest to the prediction")
    found.choose("prediction", outputs[0], "by its name, and it holds numbers")
    if spreads and np.nanmin(numbers[spreads[0]]) > 0:
        found.choose("uncertainty", spreads[0], "named as a standard deviation")
    if outputs[1:]:
        found.unsure.append(f"The prediction could also be {listing(outputs[1:])}.")
    if not named:
        found.unsure.append(f"No column is named as the truth. Check that it is {truth!r}.")
    return found


def _distance(one: Array, other: Array) -> float:
    gaps = np.abs(one - other)
    return float(gaps[gaps == gaps].mean()) if (gaps == gaps).any() else np.inf


def _patterns(truths: list[str], outputs: list[str]) -> Suggestion | None:
    """As in true_teff and pred_teff."""
    starts = [{name.partition("_")[0] for name in names} for names in (truths, outputs)]
    ends = [{name.partition("_")[2] for name in names} for names in (truths, outputs)]
    if len(truths) < 2 or ends[0] != ends[1] or max(map(len, starts)) > 1:
        return None
    found = Suggestion(2.5)
    for option, (start,) in zip(("truth", "prediction"), starts, strict=True):
        found.choose(option, f"{start}_*", f"a column for each of {len(truths)} targets")
    return found
