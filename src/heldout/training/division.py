"""The split of a training run: made from the options, or given and checked."""

import os
from collections.abc import Mapping
from typing import Any

import attrs

from heldout.kernel.options import Options
from heldout.kernel.splitter import SplitOptions
from heldout.splitting.linking import read_identities
from heldout.splitting.make import make_split, restore_split
from heldout.splitting.split import Split
from heldout.splitting.storage import restore
from heldout.support.errors import InputError, listing
from heldout.support.structuring import structure
from heldout.tables.table import Table, fold_case


def divide(table: Table, options: Options, splitter: Any, stratify: str | None) -> Split:
    if options.repeat or (options.fold and options.split):
        raise InputError(
            "Training takes given folds from fold or from split, not both, and makes its own "
            "repetitions. Keep one of the two, and ask for repeats under splitter."
        )
    if splitter is None or isinstance(splitter, Mapping):
        return make_split(table, _split_options(options, splitter or {}, stratify))
    if options.fold or options.split:
        raise InputError("splitter and fold or split each give the folds. Keep one.")
    if not isinstance(splitter, Split | str | os.PathLike):
        raise InputError(
            "splitter must be a table of split options, the result of heldout.split, or the path "
            "of a saved split. For folds of your own, name their column with fold."
        )
    if isinstance(splitter, Split):
        identities = read_identities(table, splitter.options)
        split = Split(splitter.options, identities, restore(splitter.document(), identities))
    else:
        split = restore_split(os.fspath(splitter), table)
    protected = set(map(fold_case, split.options.unit))
    if open_ := [key for key in options.unit_keys() if fold_case(key) not in protected]:
        raise InputError(
            f"The given split was made without the unit {listing(open_)}, so it may divide one. "
            "Make it again with that unit."
        )
    return split


def _split_options(
    options: Options, given: Mapping[str, Any], stratify: str | None
) -> SplitOptions:
    shared = {
        "id": options.id,
        "identities": options.identities,
        "allow_leakage": options.allow_leakage,
        "seed": options.seed,
        "predefined": options.fold or options.split,
        "stratify": stratify,
    }
    merged = {key: x for key, x in {**shared, **given}.items() if x is not None and x != ""}
    found = structure(merged, SplitOptions, "splitter")
    return attrs.evolve(found, unit=tuple(dict.fromkeys(options.unit_keys() + found.unit)))
