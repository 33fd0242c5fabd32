"""The contract of a splitter, and the options of a split."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any

import attrs
import numpy as np
from attrs import validators as check

from heldout.support import limits
from heldout.support.arrays import Array
from heldout.support.option import POSITIVE_SHARE, option

if TYPE_CHECKING:
    from heldout.tables.labels import Labels
    from heldout.tables.table import Table

_COUNT = check.optional([check.ge(2), check.le(limits.FOLDS)])


def _texts(values: Iterable[Any]) -> tuple[str, ...]:
    return tuple(map(str, values))


def _text(length: Any) -> str | None:
    """A length of time is given as a number, as text or as a timedelta, and is kept as text."""
    return None if length is None else str(length)


@attrs.frozen(kw_only=True)
class IdentityOptions:
    """What must stay on one side of a split."""

    id: str | None = option("Column that names each row, such as a file's path.", None)
    unit: tuple[str, ...] = option(
        "Column of the independent unit, such as a subject. Rows that share any listed value are "
        "one unit; plate+well is one composite key.",
        (),
    )
    identities: str | None = option(
        "Template such as {plate}_{well}_{field}_{object} that derives columns from the id.", None
    )
    source: str | None = option("Column of the recording that a window was cut from.", None)
    window: tuple[str, ...] = option(
        "The start column, then the end column. Only windows of one source that overlap or touch "
        "are then one unit.",
        (),
    )
    content: str | None = option("Column of file paths. Files with equal bytes are one.", None)
    root: str | None = option("The folder that those paths are relative to.", None, file=True)
    time: str | None = option("Column of numbers or dates. Training must precede testing.", None)
    look_back: Any = attrs.field(
        default=None,
        converter=_text,
        metadata={"help": "How far back a row's inputs reach: a number, or as 7d or 12h."},
    )
    embargo: Any = attrs.field(
        default=None,
        converter=_text,
        metadata={"help": "A further gap between training and testing."},
    )
    allow_leakage: bool = option("Record protected overlap and go on, instead of failing.", False)


@attrs.frozen(kw_only=True)
class SplitOptions(IdentityOptions):
    method: str | None = option("The splitter. By default it follows from the other options.", None)
    folds: int | None = option("How many folds; 5 if not given.", None, validator=_COUNT)
    inner_folds: int | None = option("Folds inside each training set.", None, validator=_COUNT)
    repeats: int = option("Repetitions.", 1, validator=[check.ge(1), check.le(limits.FOLDS)])
    stratify: str | None = option("Column of classes, to balance over the folds.", None)
    stratify_bins: int | None = option(
        "Stratify numbers, by this many quantile bins.",
        None,
        validator=check.optional([check.ge(2), check.le(limits.BINS)]),
    )
    test_size: float | None = option(
        "Hold out this share of the rows, once.", None, validator=check.optional(POSITIVE_SHARE)
    )
    hold_out: tuple[str, ...] = option("Hold out this value of the first unit column.", ())
    predefined: str | None = option("Column of given folds, or of train and test.", None)
    cutoff: tuple[Any, ...] = attrs.field(
        default=(),
        converter=_texts,
        metadata={"help": "The time at which a test period starts."},
    )
    test_span: Any = attrs.field(
        default=None, converter=_text, metadata={"help": "The longest that a test period lasts."}
    )
    train_span: Any = attrs.field(
        default=None,
        converter=_text,
        metadata={"help": "The longest that a training period lasts."},
    )
    setting: tuple[str, ...] = option("A NAME=VALUE for a plugin's splitter.", ())
    seed: int = option("Seed of the assignment.", 0, validator=check.ge(0))

    @property
    def fold_count(self) -> int:
        return self.folds or 5


@attrs.frozen(eq=False)
class Clock:
    """Times and lengths of time as floats. Dates count in microseconds."""

    times: Array
    gap: float = 0.0
    """The look-back plus the embargo."""
    cutoffs: tuple[float, ...] = ()
    """Ascending."""
    test_span: float = np.inf
    train_span: float = np.inf


@attrs.frozen(eq=False, kw_only=True)
class Population:
    """The rows to divide: the whole table or, for inner folds, one training set."""

    table: Table
    rows: Array
    """Their positions in the table. Every other array has one entry for each of these."""
    units: Labels
    """Linked already, and numbered from 0 with no gaps, whatever the order of the rows."""
    strata: Labels | None = None
    clock: Clock | None = None


@attrs.frozen(eq=False)
class Assignment:
    """One division of a population."""

    values: Array
    """Each row's fold, numbered from 0, where every fold trains on all the others. Or else a
    matrix, splits × rows, of Role.TRAIN, Role.TEST and Role.EXCLUDED."""
    names: Sequence[str] = ()
    """By default, the folds are named 1, 2, 3..."""


Divide = Callable[[Population, SplitOptions, np.random.Generator], Assignment]


@attrs.frozen(eq=False)
class Splitter:
    """Divides rows into training and test sets. The kernel links, repeats, nests and audits."""

    name: str
    split: Divide
    uses: Sequence[str] = ("folds", "repeats")
    """Which it heeds of folds, repeats, test_size, hold_out, predefined, time, cutoff, test_span,
    train_span and setting. The others are refused."""
    needs: Sequence[str] = ()
    """The options that it cannot do without. Where no method is named, the first splitter is
    chosen that has what it needs and heeds all that is given."""
    inner: Divide | None = None
    """Makes the inner folds, given their number as `folds`. By default, `split` does."""
