"""Every measured value as one tidy table: metrics.csv."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from heldout.kernel.key import Key
from heldout.measure.estimates import Measured
from heldout.measure.results import Results
from heldout.support.arrays import Array

_FIELDS = ("value", "low", "high", "se", "method", "reason", "invalid_draws", "error_bound")
_TEXT = ("split", "scope", "by", "group", "metric", "method", "reason")
Block = tuple[str, str, str | None, Sequence[str | None], Measured]
"""Split, scope, column, the names of all its groups, and what was measured."""


def blocks(results: Results, folds: Sequence[str], split: str) -> Iterator[Block]:
    yield split, "overall", None, [None], results.overall
    for column, names, measured in results.slices:
        yield split, "slice", column, names, measured
    if results.folds:
        yield split, "fold", None, folds, results.folds
    if results.training:
        yield from blocks(results.training, folds, "train")


def tidy(measured: Sequence[Block], texts: Mapping[Key, str]) -> pd.DataFrame:
    pieces = [
        _columns(texts, *block) for block in measured if any(x.listed for x in block[-1].metrics)
    ]
    names = ["split", "scope", "by", "group", "metric", *_FIELDS, "rows", "units"]
    columns: dict[str, Any] = {
        name: np.concatenate([piece[name] for piece in pieces] or [np.empty(0)]) for name in names
    }
    return pd.DataFrame(
        {name: pd.array(x, dtype="string") if name in _TEXT else x for name, x in columns.items()}
    )


def _columns(
    texts: Mapping[Key, str],
    split: str,
    scope: str,
    by: str | None,
    names: Sequence[str | None],
    measured: Measured,
) -> dict[str, Array]:
    listed = [estimates for estimates in measured.metrics if estimates.listed]
    keys = np.array([texts[key] for estimates in listed for key in estimates.keys], object)
    size = len(keys) * len(measured.groups)
    groups = np.array(names, object)[measured.groups]
    sizes = np.repeat(
        [x.sizes or (measured.rows, measured.units) for x in listed],
        [len(x.keys) for x in listed],
        axis=0,
    )
    return {
        **{
            name: np.full(size, x, object)
            for name, x in (("split", split), ("scope", scope), ("by", by))
        },
        "group": np.repeat(groups, len(keys)),
        "rows": sizes[:, 0].T.ravel(),
        "units": sizes[:, 1].T.ravel(),
        "metric": np.tile(keys, len(measured.groups)),
        **{name: np.hstack([getattr(x, name) for x in listed]).ravel() for name in _FIELDS},
    }
