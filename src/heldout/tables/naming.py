"""What the name of a column says about it, in the habits of the common tools."""

import re
from contextlib import suppress

import numpy as np

from heldout.support.arrays import Array
from heldout.support.errors import InputError
from heldout.tables.table import Table

_ROWS = 5000
_UNITS = (
    "subject|subj|patient|participant|person|individual|donor|animal|mouse|rat|specimen|sample|"
    "slide|well|plate|star|user|speaker|household|family|cluster|unit"
)
_KEY = "(_?(id|name|code|key|no|nr|num|number|barcode))?"
_PATTERNS = {
    "identity": r"(?!(.*_)?(class|label|category|target|true|truth|pred|predicted|fold|split|per|"
    r"is|n|num)_)"
    rf"(.*_)?(({_UNITS}){_KEY}|id|uid|uuid|pid|mrn|usubjid)",
    "unit": rf"({_UNITS}|group){_KEY}|mrn|usubjid",
    "case": r"row_?(index|ids?|number|num)|id|index|"
    r"(doc|case|image|item|example|instance|question|record)(_id)?",
    "fold": r"(cv_|k_?|outer_)?fold(_?(id|no|number|index))?|resample|cv|iteration",
    "repeat": r"rep(eat|etition)?(_?(id|no|number|index))?|(random_)?seed|run(_id)?",
    "model": r"(model|learner|algorithm|algo|estimator|classifier|wflow|config|checkpoint|method)"
    r"(_?(id|name))?",
    "split": r"split|set|subset|partition",
    "truth": r"(y|label|labels|target|class|outcome|obs|correct|gt|gold|answer|reference)|"
    r"(.*_)?(true|truth|actual|observed|measured)(_.*)?|y_(test|val|valid)",
    "prediction": r"(.*_)?(pred|preds|predict|predicted|predictions?|yhat|hat|oof|guess|forecast|"
    r"estimate|fitted)\d*(_.*)?|response|mu|output",
    "score": r"(.*_)?(p|prob|probs|proba|probability|probabilities|scores?|conf|confidence|logits?|"
    r"risk|decision)\d*(_.*)?",
}


def numbers_in(table: Table) -> dict[str, Array]:
    """The first rows of each of a `table`'s columns that holds a number in some.

    >>> numbers_in(read_table({"name": ["a"], "age": ["41"]}))
    {'age': array([41.])}
    """
    head, numbers = table.take(np.arange(min(table.rows, _ROWS))), {}
    for name in head.names:
        with suppress(InputError):
            if not np.isnan(values := head.numbers(name, ranked=True)).all():
                numbers[name] = values
    return numbers


def named_as(kind: str, name: str) -> bool:
    """Whether a column's `name` is one that tools give to this `kind` of column.

    The kinds are truth, prediction, score, case, identity, unit, fold, repeat, model and split.

    >>> named_as("prediction", ".pred_class"), named_as("truth", "yTrue")
    (True, True)
    """
    words = re.sub(r"[\W_]+", "_", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name)).lower().strip("_")
    return bool(re.fullmatch(_PATTERNS[kind], words)) or (kind == "case" and name == ".row")
