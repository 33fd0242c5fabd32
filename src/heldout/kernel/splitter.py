"""The contract of a splitter, and the options of a split."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import attrs
import numpy as np
from attrs import validators as check

from heldout.design.clock import Clock
from heldout.design.options import IdentityOptions, as_text, time_option
from heldout.support import limits
from heldout.support.arrays import Array
from heldout.support.option import POSITIVE_SHARE, option
from heldout.tables.labels import Labels
from heldout.tables.table import Table

_COUNT = check.optional([check.ge(2), check.le(limits.FOLDS)])


def _texts(values: Iterable[Any]) -> tuple[str, ...]:
    return tuple(map(str, values))


@attrs.frozen(kw_only=True)
class SplitOptions(IdentityOptions):
    """The options of `heldout.split`, whose help lists them.

    >>> SplitOptions(unit=("patient",), folds=3).repeats
    1
    """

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
    time: str | None = time_option()
    cutoff: tuple[Any, ...] = option("When a test period starts.", (), converter=_texts)
    test_span: Any = option("The longest that a test period lasts.", None, converter=as_text)
    train_span: Any = option("The longest that a training period lasts.", None, converter=as_text)
    setting: tuple[str, ...] = option("A NAME=VALUE for a plugin's splitter.", ())
    seed: int = option("Seed of the assignment.", 0, validator=check.ge(0))

    @property
    def fold_count(self) -> int:
        return self.folds or 5


@attrs.frozen(eq=False, kw_only=True)
class Population:
    """The rows to divide: the whole table or, for inner folds, one training set.

    >>> table = read_table({"patient": ["a", "a", "b"]})
    >>> len(Population(table=table, rows=np.arange(3), units=table.ids("patient")).units)
    2
    """

    table: Table
    rows: Array
    """Their positions in the table. Every other array has one entry for each of these."""
    units: Labels
    """Linked already, and numbered from 0 with no gaps, whatever the order of the rows."""
    strata: Labels | None = None
    clock: Clock | None = None


@attrs.frozen(eq=False)
class Assignment:
    """One division of a population.

    >>> Assignment(np.array([0, 0, 1]), names=["north", "south"]).names
    ['north', 'south']
    """

    values: Array
    """Each row's fold, numbered from 0, where every fold trains on all the others. Or else a
    matrix, splits × rows, of Role.TRAIN, Role.TEST and Role.EXCLUDED."""
    names: Sequence[str] = ()
    """By default, the folds are named 1, 2, 3..."""
    times: Array | None = None
    """For a single split whose training rows are drawn with replacement: how often each row is."""


Divide = Callable[[Population, SplitOptions, np.random.Generator], Assignment]


@attrs.frozen(eq=False)
class Splitter:
    """Divides rows into training and test sets. heldout links, repeats, nests and audits.

    >>> def in_turn(population, options, generator):
    ...     return Assignment(population.units.codes % (options.folds or 5))
    >>> Splitter("in_turn", in_turn, uses=["folds"]).name
    'in_turn'
    """

    name: str
    split: Divide
    uses: Sequence[str] = ("folds", "repeats")
    """Names of the options that this splitter supports, out of folds, repeats, test_size,
    hold_out, predefined, time, cutoff, test_span, train_span and setting. Others are refused."""
    needs: Sequence[str] = ()
    """The options that it cannot do without. Where no method is named, the first splitter is
    chosen that has what it needs and supports all that is given."""
    inner: Divide | None = None
    """Makes the inner folds, given their number as `folds`. By default, `split` does."""
