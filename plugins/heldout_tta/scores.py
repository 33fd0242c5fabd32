"""A model's outputs for every view, and the way from there to per-item results."""

from collections.abc import Mapping
from typing import Any

import attrs
import numpy as np
import pandas as pd
import pyarrow as pa

import heldout
from heldout.plugin import (
    Array,
    Evaluation,
    InputError,
    Labels,
    canonical,
    listing,
    read_table,
    structure,
)
from heldout_tta.aggregation import combine, item_columns
from heldout_tta.items import read_items
from heldout_tta.models import Output
from heldout_tta.options import TtaOptions

_AGGREGATING = (
    *("view", "original", "aggregation", "min_agreement", "max_std"),
    *("id", "truth", "probabilities", "logits", "classes", "positive", "threshold"),
    *("drop_missing", "decoding", "encoding", "relabel", "ignore"),
)


def aggregate(table: Any, **options: Any) -> pd.DataFrame:
    """Each item's columns, without metrics.

    Parameters:
        table: A row per item and view.
        options: Those of the tta task that bear on these columns.

    >>> table = {"id": ["a", "a"], "view": ["original", "flip_h"], "p": [0.9, 0.2]}
    >>> len(aggregate(table, id="id", probabilities="p"))
    1
    """
    options = {name: value for name, value in options.items() if value is not None}
    given = structure(options, TtaOptions)
    if idle := [name for name in options if name not in _AGGREGATING]:
        raise InputError(f"aggregate makes no use of {listing(idle)}. Give that to evaluate.")
    items = read_items(attrs.evolve(read_table(table, given.encoding), used={}), given)
    with np.errstate(invalid="ignore"):
        target = combine(items, given)
    known = True if target.has_prediction is None else target.has_prediction
    if not (np.all(known) or given.drop_missing):
        raise items.error(
            f"{target.source} is missing or NaN here. Fill it in, or ask for drop_missing to "
            "leave the item's results empty.",
            row=int(np.argmin(known)),
        )
    assert given.id is not None
    ids = items.ids(given.id)
    columns = {given.id: ids.values.take(ids.codes), **item_columns(target)}
    chosen = np.where(known, target["selected"], -1)
    columns["predicted_class"] = pd.Categorical.from_codes(chosen, target["classes"])
    plain = {k: v.to_pandas() if isinstance(v, pa.Array) else v for k, v in columns.items()}
    return pd.DataFrame(plain, copy=False)


@attrs.frozen(eq=False, kw_only=True)
class ViewScores:
    """What `predict` found. Its methods take the tta task's options.

    >>> from heldout_tta import predict
    >>> scores = predict(lambda x: np.zeros(len(x)), np.zeros((3, 4, 4)), output="logits")
    >>> scores.table().num_rows
    3
    """

    ids: list[str] = attrs.field(repr=False)
    views: list[str]
    values: Array = attrs.field(repr=False)
    """Items × views × the model's outputs."""
    output: Output
    classes: list[str]
    """In the order of the model's outputs. A lone output belongs to the second."""
    id_column: str
    decoding: str | None
    """The policy under which the images were decoded, where that is known."""
    defaults: Mapping[str, Any] = attrs.field(factory=dict)
    """The options that a saved fit brings."""

    def table(self) -> pa.Table:
        """A row per item and view, as `heldout evaluate tta` reads it."""
        items, views, width = self.values.shape
        columns = {
            self.id_column: Labels(np.arange(items).repeat(views), pa.array(self.ids)).to_arrow(),
            "view": Labels(np.tile(np.arange(views), items), pa.array(self.views)).to_arrow(),
        }
        names = [self._prefix + name for name in self.classes[-width:]]
        return pa.table(columns | dict(zip(names, self.values.reshape(-1, width).T, strict=True)))

    def aggregate(self, **options: Any) -> pd.DataFrame:
        """A row per item: its class, its stability and the review flag."""
        scores, options = self._with(options)
        return aggregate(scores.table(), **options)

    def evaluate(self, truth: Any = None, **options: Any) -> Evaluation:
        """Score the views. `truth` is a class per item in order, a mapping or function from id to
        class, or the name of a column of the `reference` table, which may also give units."""
        scores, options = self._with(options)
        table = scores.table()
        if truth is not None and not isinstance(truth, str):
            labels = self._labels(truth)
            table = table.append_column("truth", labels.take(table[0].combine_chunks().indices))
            truth = "truth"
        return heldout.evaluate(table, "tta", truth=truth, **options)

    @property
    def _prefix(self) -> str:
        return "logit_" if self.output == "logits" else "p_"

    def _with(self, given: Mapping[str, Any]) -> tuple["ViewScores", dict[str, Any]]:
        lone = self.values.shape[2] == 1
        given = {**self.defaults, **{k: x for k, x in given.items() if x is not None}}
        fixed: dict[str, Any] = {
            "view": "view",
            self.output: self._prefix + (self.classes[1] if lone else "*"),
            "classes": self.classes,
        }
        fixed |= {"positive": self.classes[1]} if lone else {}
        if len(self.classes) == 2 and given.get("positive") is None:
            given = {**given, "positive": self.classes[1]}
        fixed |= {"decoding": self.decoding} if self.decoding else {}
        for key, value in fixed.items():
            if given.get(key) is not None and canonical(str(given[key])) != str(value):
                raise InputError(f"{key} was settled by predict, as {value!r}. Leave it out here.")
        column = given.get("id") or self.id_column
        return attrs.evolve(self, id_column=column), {**given, **fixed, "id": column}

    def _indexes(self, truth: Any) -> bool:
        """Whether this is a Series by id. Ids that are only positions match an index by chance."""
        return (
            isinstance(truth, pd.Series)
            and self.ids != list(map(str, range(len(self.ids))))
            and truth.index.is_unique
            and set(self.ids) <= set(map(str, truth.index))
        )

    def _labels(self, truth: Any) -> pa.Array:
        if isinstance(truth, Mapping) or self._indexes(truth):
            by_id = {str(key): label for key, label in truth.items()}
            if absent := [name for name in self.ids if name not in by_id]:
                raise InputError(
                    f"truth has no entry for {listing(absent)}. Give a class, or None."
                )
            truth = by_id.get
        table = read_table({"truth": list(map(truth, self.ids)) if callable(truth) else truth})
        if table.rows != len(self.ids):
            raise InputError(
                f"truth has {table.rows:,} entries for {len(self.ids):,} images. Give one for each."
            )
        return table.text("truth").to_arrow()
