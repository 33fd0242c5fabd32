"""Every measured value as one tidy table: metrics.csv."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from heldout.measure.engine import Measured
from heldout.review.measures import Measures
from heldout.support.arrays import Array

_FIELDS = ("value", "low", "high", "se", "method", "reason", "invalid_draws", "error_bound")
_TEXT = ("split", "scope", "by", "group", "metric", "method", "reason")
Block = tuple[str, str, str | None, Sequence[str | None], Measured]
"""Split, scope, column, the names of all its groups, and what was measured."""


def blocks(measures: Measures, folds: Sequence[str], split: str) -> Iterator[Block]:
    yield split, "overall", None, [None], measures.overall
    for column, names, measured in measures.slices:
        yield split, "slice", column, names, measured
    if measures.folds:
        yield split, "fold", None, folds, measures.folds
    if measures.training:
        yield from blocks(measures.training, folds, "train")


def tidy(measured: Sequence[Block]) -> pd.DataFrame:
    pieces = [_columns(*block) for block in measured if block[-1].found]
    names = ["split", "scope", "by", "group", "metric", *_FIELDS, "rows", "units"]
    columns: dict[str, Any] = {
        name: np.concatenate([piece[name] for piece in pieces] or [np.empty(0)]) for name in names
    }
    return pd.DataFrame(
        {name: pd.array(x, dtype="string") if name in _TEXT else x for name, x in columns.items()}
    )


def _columns(
    split: str, scope: str, by: str | None, names: Sequence[str | None], measured: Measured
) -> dict[str, Array]:
    keys = np.array([key for found in measured.found for key in found.keys], object)
    size = len(keys) * len(measured.groups)
    per_group = {
        "group": np.array(names, object)[measured.groups],
        "rows": measured.rows,
        "units": measured.units,
    }
    return {
        **{
            name: np.full(size, x, object)
            for name, x in (("split", split), ("scope", scope), ("by", by))
        },
        **{name: np.repeat(values, len(keys)) for name, values in per_group.items()},
        "metric": np.tile(keys, len(measured.groups)),
        **{name: np.hstack([getattr(f, name) for f in measured.found]).ravel() for name in _FIELDS},
    }
