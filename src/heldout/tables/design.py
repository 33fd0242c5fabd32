"""The design of an evaluation: which rows are units, folds, slices, training and test."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from enum import IntEnum

import attrs
import numpy as np
import pyarrow as pa

from heldout.kernel.options import Options
from heldout.support import limits
from heldout.support.arrays import Array
from heldout.support.errors import InputError
from heldout.tables.join import unique_ids
from heldout.tables.labels import Labels
from heldout.tables.parsing import FLAGS
from heldout.tables.table import Table
from heldout.tables.units import link, unit_level

NO_VALUE = "(missing)"
_EXTREME_WEIGHT = 1e50
"""Some metrics multiply four totals of weights, which must neither overflow nor vanish."""
_RESCALE = "Divide the weights by their mean."


class Role(IntEnum):
    TEST = 0
    TRAIN = 1
    CALIBRATION = 2
    EXCLUDED = 3


_ROLE_WORDS = {
    **dict.fromkeys(("test", "testing", "holdout", "heldout"), Role.TEST),
    **dict.fromkeys(("train", "training"), Role.TRAIN),
    **dict.fromkeys(("calibration", "calib", "validation", "valid", "val"), Role.CALIBRATION),
    "excluded": Role.EXCLUDED,
}


@attrs.frozen(eq=False)
class Design:
    """Every array covers all rows of the table."""

    rows: int
    ids: Labels | None = None
    levels: Mapping[str, Labels] = attrs.field(factory=dict)
    """Each declared unit key, before linking."""
    units: Labels | None = None
    folds: Labels | None = None
    """With repeats, each repetition's folds are distinct."""
    repeats: Labels | None = None
    roles: Array | None = None
    """A Role per row, where there is a split. With folds too, each fold is a split of its own."""
    weight: Array | None = None
    slices: tuple[tuple[str, Labels], ...] = ()
    """Rows outside every slice of a column have the code -1."""
    sizes: Array | None = None
    """How many rows each entry stands for, where the design holds only distinct identities."""

    def having(self, role: Role) -> Array:
        """A mask of the rows in a role. Without a split, all rows are test rows."""
        return np.full(self.rows, role == Role.TEST) if self.roles is None else self.roles == role

    @property
    def scored(self) -> Role:
        """The role of the rows that are scored: training rows only when there are no others."""
        return Role.TEST if self.having(Role.TEST).any() else Role.TRAIN

    def splits(self) -> Iterator[tuple[Array | None, Array]]:
        """Per fold, or once without folds: the training rows, if known, and the scored rows."""
        scored, training = self.having(self.scored), self.having(Role.TRAIN)
        declared = self.scored == Role.TEST and training.any()
        if self.folds is None:
            yield np.flatnonzero(training) if declared else None, np.flatnonzero(scored)
            return
        for fold in range(len(self.folds)):
            inside = self.folds.codes == fold
            test = np.flatnonzero(inside & scored)
            others = inside & training if declared else ~inside & scored
            if self.repeats is not None and not declared:
                others &= self.repeats.codes == self.repeats.codes[inside.argmax()]
            yield np.flatnonzero(others) if others.any() else None, test


def read_design(table: Table, options: Options, *, whole: bool = True) -> Design:
    """Of a table that is not `whole`, ids are not read, and nothing is asked of all its rows."""
    if options.repeat and not (options.fold and options.unit_keys()):
        raise InputError("repeat needs fold, and id or unit to tell which rows recur. Add them.")
    levels = {key: unit_level(table, key) for key in options.unit_keys()}
    folds = _folds(table, options.fold) if options.fold else None
    repeats = _folds(table, options.repeat) if options.repeat else None
    ids = None
    if options.id and whole:
        # Across folds or sides, a repeated id is leakage, which the audit reports as such.
        audited = options.fold or options.split
        ids = table.ids(options.id) if audited else unique_ids(table, options.id)
    design = Design(
        rows=table.rows,
        ids=ids,
        levels=levels,
        units=link(list(levels.values())) if levels else None,
        folds=repeats.crossed(folds) if folds and repeats else folds,
        repeats=repeats,
        roles=_roles(table, options.split) if options.split else None,
        weight=_weights(table, options.weight) if options.weight else None,
        slices=tuple(pair for key in dict.fromkeys(options.by) for pair in _slices(table, key)),
    )
    if whole:
        _refuse_nothing_to_score(table, design, options)
    return design


def _refuse_nothing_to_score(table: Table, design: Design, options: Options) -> None:
    if design.roles is not None and (design.roles == Role.EXCLUDED).all():
        raise table.error("every row is excluded. Mark the held-out rows as test.", options.split)
    if design.weight is not None and (largest := design.weight.max()) < 1 / _EXTREME_WEIGHT:
        problem = f"the largest weight is {largest:.3g}. {_RESCALE}"
        raise table.error(
            problem if largest else "every weight is 0. Give some rows a positive weight.",
            options.weight,
        )


def _complete(table: Table, name: str) -> Labels:
    labels = table.labels(name, most=limits.FOLDS)
    table.refuse(labels.codes < 0, name, "the value is missing. Fill it in, or remove the row.")
    return labels


def _folds(table: Table, name: str) -> Labels:
    """One stray word among numbered folds is a slip, and would become a fold of one row."""
    labels = _complete(table, name)
    words = [code for code, label in enumerate(labels.names) if not label.lstrip("-").isdecimal()]
    if len(words) == 1 and 2 < len(labels) < table.rows:
        stray = labels.codes == words[0]
        if stray.sum() == 1 or labels.names[words[0]].startswith("#"):
            table.refuse(stray, name, "'{}' is not a number, as the others are. Correct it.")
    return labels


def _roles(table: Table, name: str) -> Array:
    labels = _complete(table, name)
    words = [_ROLE_WORDS.get(label.casefold().replace("-", ""), -1) for label in labels.names]
    roles = np.array(words, np.int8)[labels.codes]
    table.refuse(roles < 0, name, "'{}' is no role. Use train, calibration, test or excluded.")
    if Role.TEST not in words:  # a train/validation split holds out its validation rows
        roles[roles == Role.CALIBRATION] = Role.TEST
    return roles


def _weights(table: Table, name: str) -> Array:
    weight = table.numbers(name)
    table.refuse(~(weight >= 0), name, "the weight is missing or negative. Give 0 or more.")
    table.refuse(weight > _EXTREME_WEIGHT, name, f"the weight {{}} is too large. {_RESCALE}")
    return weight


def _slices(table: Table, key: str) -> Iterator[tuple[str, Labels]]:
    if "*" in key and key not in table:
        for member, name in table.match(key).items():
            yield key, Labels((table.flags(name) == 1).astype(np.intp) - 1, pa.array([member]))
        return
    labels = table.at_most(limits.SLICES, table.ids(key, complete=False), key)
    if all(name.casefold() in FLAGS for name in labels.names):
        spelling = {name.casefold(): name for name in sorted(labels.names)}
        labels = labels.renamed(lambda name: spelling[name.casefold()])
    elif key in table:
        table.refuse_case_twins(key)
    if labels.first_missing is not None:
        filled = pa.concat_arrays([labels.values, pa.array([NO_VALUE])])
        labels = Labels(np.where(labels.codes < 0, len(labels), labels.codes), filled)
    yield key, labels.in_order() if len(set(labels.names)) == len(labels) else labels
