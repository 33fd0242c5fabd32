"""Recognise a table of mask files."""

import re
from contextlib import suppress

import numpy as np

from heldout.plugin import InputError, Suggestion, Table, listing, named_as
from heldout_segmentation.masks import ENDINGS

_MASK = re.compile(r"(?i)mask|seg|label|annotation|(^|[\W_])(gt|ref)([\W_]|$)")


def suggest(table: Table) -> Suggestion | None:
    head, files = table.take(np.arange(min(table.rows, 100))), []
    for name in head.names:
        with suppress(InputError):
            values = head.text(name).names
            if values and all(value.lower().endswith(ENDINGS) for value in values):
                files.append(name)
    outputs = [name for name in files if named_as("prediction", name)]
    others = [name for name in files if name not in outputs]
    truths = [x for x in others if named_as("truth", x)] or list(filter(_MASK.search, others))
    if not (truths and outputs):
        return None
    found = Suggestion(3, trial=False)
    for option, (name, *rest) in (("truth", truths), ("prediction", outputs)):
        found.choose(option, name, "by its name, and it lists mask files")
        if rest:
            found.unsure.append(f"The {option} could also be {listing(rest)}.")
    if "spacing" in table:
        found.choose("spacing", table.find("spacing"), "by its name")
    return found
