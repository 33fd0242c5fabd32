"""The split of a training run: made from the options, or given and checked."""

import os
from collections.abc import Mapping
from typing import Any

import attrs

from heldout.design.options import DesignOptions
from heldout.kernel.estimator import Outcome
from heldout.kernel.linking import with_default_unit
from heldout.kernel.options import Options
from heldout.kernel.splitter import SplitOptions
from heldout.splitting.given import given_split
from heldout.splitting.make import make_split, restore_split
from heldout.splitting.split import Split
from heldout.support.errors import InputError, listing
from heldout.support.structuring import structure
from heldout.tables.table import Table, fold_case


def divide(table: Table, options: Options, splitter: Any, outcome: Outcome) -> Split:
    stratify = outcome.stratify
    if isinstance(splitter, int):
        splitter = {"folds": splitter}
    if options.repeat or (options.fold and options.split):
        raise InputError(
            "Training takes given folds from fold or from split, not both, and makes its own "
            "repetitions. Keep one of the two, and ask for repeats under splitter."
        )
    if splitter is None or isinstance(splitter, Mapping):
        chosen = _split_options(options, splitter or {}, stratify)
        return make_split(table, chosen, hashed="content" not in (splitter or {}))
    if options.fold or options.split:
        raise InputError("splitter and fold or split each give the folds. Keep one.")
    if not isinstance(splitter, Split | str | os.PathLike):
        y = table.labels(stratify).codes if stratify else outcome.y
        return given_split(table, _split_options(options, {}, stratify), splitter, y)
    stored = splitter if isinstance(splitter, Split) else os.fspath(splitter)
    split = restore_split(stored, table, hashed=bool(DesignOptions.of(options).content))
    protected = set(map(fold_case, split.options.unit))
    if open_ := [key for key in options.unit_keys() if fold_case(key) not in protected]:
        raise InputError(
            f"The given split was made without the unit {listing(open_)}, so it may divide one. "
            "Make it again with that unit."
        )
    for name, value in _shared(options).items():
        if value and name not in ("id", "identities") and getattr(split.options, name) != value:
            raise InputError(f"The given split was made without this {name}. Make it again.")
    return split


def _shared(options: Options) -> dict[str, Any]:
    """The evaluation's options that say which rows belong together, as a split calls them."""
    design = DesignOptions.of(options)
    names = ("id", "identities", "source", "window", "content", "look_back", "embargo")
    return {name: getattr(design, name) for name in names} | {"time": design.timestamp}


def _split_options(
    options: Options, given: Mapping[str, Any], stratify: str | None
) -> SplitOptions:
    shared = {
        **_shared(options),
        "allow_leakage": options.allow_leakage,
        "seed": options.seed,
        "predefined": options.fold or options.split,
        "stratify": stratify,
    }
    merged = {key: x for key, x in {**shared, **given}.items() if x is not None and x != ""}
    chosen = structure(merged, SplitOptions, "splitter")
    units = tuple(dict.fromkeys(options.unit_keys() + chosen.unit))
    return with_default_unit(attrs.evolve(chosen, unit=units))
