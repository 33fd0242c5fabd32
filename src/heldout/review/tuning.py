"""Check tuned settings against the edges of their grids."""

import math
from collections.abc import Iterable, Iterator

from heldout.kernel.results import Finding
from heldout.review.case import Searched
from heldout.review.document import Tuning
from heldout.support.errors import InputError

_FEWEST_VALUES = 3


def parse_grid(text: str) -> Searched:
    """Read NAME=SEARCHED:CHOSEN, where both are lists of numbers."""
    name, _, rest = text.rpartition("=")
    try:
        values, chosen = (tuple(map(float, part.split(","))) for part in rest.split(":"))
    except ValueError:
        values = chosen = ()
    if not (name.strip() and values and all(map(math.isfinite, values))):
        raise InputError(
            f"grid: cannot read {text!r:.80}. Give the name, the numbers searched and the one "
            "chosen (or one per fold), as in 'C=0.1,1,10:10'."
        )
    if not set(chosen) <= set(values):
        raise InputError(f"grid: in {text!r:.80}, a chosen value was not searched. Correct it.")
    return Searched(name.strip(), values, chosen)


def tuning(searched: Searched) -> Tuning:
    values = tuple(sorted(set(searched.values)))
    edges = set()
    if len(values) >= _FEWEST_VALUES:
        edges = {values[0], values[-1]} - {searched.lowest, searched.highest}
    at_edge = sum(value in edges for value in searched.chosen)
    return Tuning(name=searched.name, searched=values, chosen=searched.chosen, at_edge=at_edge)


def tuning_findings(settings: Iterable[Tuning]) -> Iterator[Finding]:
    for setting in settings:
        if setting.at_edge:
            folds = f" in {setting.at_edge:,} of {len(setting.chosen):,} folds" * (
                len(setting.chosen) > 1
            )
            yield Finding(
                "TUNING_GRID_EDGE",
                "note",
                f"{setting.name} was chosen at an end of the values searched "
                f"({setting.searched[0]:g} to "
                f"{setting.searched[-1]:g}){folds}, so a better value may lie beyond.",
                "Extend the grid on that side.",
            )
