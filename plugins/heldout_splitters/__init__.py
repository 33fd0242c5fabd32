"""Splitters: grouped, stratified, multilabel, leave-one-unit-out, holdout, bootstrap and more."""

from heldout.plugin import Splitter, hookimpl
from heldout_splitters.grouped import (
    bootstrap,
    by_labels,
    grouped,
    holdout,
    leave_one_unit_out,
    stratified,
)
from heldout_splitters.predefined import named_units, predefined
from heldout_splitters.temporal import temporal

_IN_TIME = ("time", "folds", "test_size", "cutoff", "test_span", "train_span")


@hookimpl
def heldout_splitters() -> list[Splitter]:
    """In the order in which they are tried where no method is named."""
    return [
        Splitter("stratified_grouped", stratified, needs=["stratify"]),
        Splitter("grouped", grouped),
        Splitter("holdout", holdout, ["test_size", "repeats"], inner=stratified),
        Splitter("temporal", temporal, _IN_TIME, needs=["time"]),
        Splitter("leave_one_unit_out", leave_one_unit_out, [], inner=stratified),
        Splitter(
            "predefined", predefined, ["predefined", "time"], ["predefined"], inner=stratified
        ),
        Splitter("named_units", named_units, ["hold_out"], ["hold_out", "unit"], inner=stratified),
        Splitter("bootstrap", bootstrap, ["repeats"], ["method"], inner=stratified),
        # It must be named, since a setting alone may be meant for another plugin's splitter.
        Splitter("multilabel", by_labels, ["folds", "repeats", "setting"], ["method", "setting"]),
    ]
