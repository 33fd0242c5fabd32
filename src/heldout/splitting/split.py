"""A finished split."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import attrs
import numpy as np
import pandas as pd
import pyarrow as pa

from heldout.bundle.folder import new_folder
from heldout.bundle.sheets import write_csv
from heldout.design.audit import Evidence, audit
from heldout.design.design import Design
from heldout.design.fits import Role
from heldout.design.leakage import Leakage
from heldout.design.units import numbered
from heldout.kernel.documents import to_json
from heldout.kernel.splitter import SplitOptions
from heldout.splitting.assign import (
    choose_splitter,
    nest,
    population_of,
    read_strata,
    review_support,
)
from heldout.splitting.document import SplitDocument
from heldout.splitting.folds import Division, Fold
from heldout.splitting.frames import folds_table
from heldout.splitting.storage import store
from heldout.splitting.suspects import identity_warnings
from heldout.support.arrays import Array
from heldout.support.errors import InputError
from heldout.support.paths import user_path
from heldout.tables.labels import Labels
from heldout.tables.table import Table


@attrs.frozen(eq=False, repr=False, slots=False)
class Split:
    """The outer folds of a table, with any inner ones. It serves as scikit-learn's `cv=`."""

    options: SplitOptions
    table: Table
    """With the columns that a template derives."""
    design: Design
    divisions: Sequence[Division]
    """One for each repeat."""
    warnings: tuple[str, ...] = attrs.field(init=False)

    @warnings.default
    def _review(self) -> tuple[str, ...]:
        strata, found = read_strata(self.table, self.options), list[str]()
        for division in self.all_divisions:
            found += review_support(division, strata, self.options.stratify)
        if not self.partitions:
            excluded = sum((x.assignment.values == Role.EXCLUDED).all(0) for x in self.divisions)
            if unused := np.count_nonzero(excluded == len(self.divisions)):
                found.append(f"Rows in no training set and no test set: {unused:,}.")
        found += identity_warnings(
            self.table, self.design, self.options, [self.divisions[0].layout()]
        )
        return tuple(dict.fromkeys(found))

    @property
    def rows(self) -> int:
        return self.table.rows

    @property
    def units(self) -> Labels | None:
        return self.design.units

    @property
    def partitions(self) -> bool:
        """Whether each repeat holds out every row once, and trains on all the others."""
        return self.divisions[0].partitions

    @property
    def all_divisions(self) -> list[Division]:
        return [*self.divisions, *(inner for outer in self.divisions for inner in outer.inner)]

    @cached_property
    def folds(self) -> list[Fold]:
        return [fold for division in self.divisions for fold in division.folds]

    @cached_property
    def leakage(self) -> Leakage:
        return self.audit()

    def audit(self, features: Array | None = None, labels: Labels | None = None) -> Leakage:
        """Check every outer and inner split. This records a failure, and raises none."""
        if labels is None and not self.options.stratify_bins:
            labels = read_strata(self.table, self.options)
        evidence = Evidence.of(
            self.design,
            features,
            ids=self.design.ids or numbered(self.rows),
            labels=labels,
            allow_leakage=self.options.allow_leakage,
        )
        return audit((division.layout() for division in self.all_divisions), evidence)

    def nested(self, inner_folds: int) -> "Split":
        """The same outer folds with inner ones, unless it has some already."""
        if self.divisions[0].inner:
            return self
        options = attrs.evolve(self.options, inner_folds=inner_folds)
        population, splitter = (
            population_of(self.table, self.design, options),
            choose_splitter(options),
        )
        divisions = [
            nest(outer, repeat, population, options, splitter)
            for repeat, outer in enumerate(self.divisions)
        ]
        return Split(options, self.table, self.design, divisions)

    def document(self, beside: Path | None = None) -> SplitDocument:
        return store(self.divisions, self.table, self.design, self.options, beside)

    def frame(self, *, inner: bool = False) -> pd.DataFrame:
        """The outer folds, or the inner ones, as a table."""
        frame: pd.DataFrame = self._listed(inner=inner).to_pandas()
        return frame

    def _listed(self, *, inner: bool) -> pa.Table:
        nested = self.all_divisions[len(self.divisions) :]
        if inner and not nested:
            raise InputError("This split has no inner folds. Ask for them with inner_folds.")
        return folds_table(nested if inner else self.divisions, self.design, self.options.id)

    def save(self, folder: str | Path) -> Path:
        """Write split.json, leakage.json, folds.csv and any inner_folds.csv into a new folder."""
        with new_folder(user_path(folder)) as scratch:
            (scratch / "split.json").write_bytes(to_json(self.document(scratch)).encode())
            (scratch / "leakage.json").write_bytes(to_json(self.leakage).encode())
            write_csv(self._listed(inner=False), scratch / "folds.csv")
            if self.divisions[0].inner:
                write_csv(self._listed(inner=True), scratch / "inner_folds.csv")
        return user_path(folder)

    def split(
        self, X: Any = None, y: Any = None, groups: Any = None
    ) -> Iterator[tuple[Array, Array]]:
        """Each fold's training and test rows. X must be the table's rows, in its order."""
        if X is not None and (given := X.shape[0] if hasattr(X, "shape") else len(X)) != self.rows:
            raise InputError(
                f"The split was made for {self.rows:,} rows, and X has {given:,}. Give the same "
                "rows in the same order. For a search inside a fold, use that fold's inner folds."
            )
        return iter(self)

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return len(self)

    def __iter__(self) -> Iterator[tuple[Array, Array]]:
        return ((fold.drawn, fold.test) for fold in self.folds)

    def __len__(self) -> int:
        return len(self.folds)

    def __deepcopy__(self, memo: Any) -> Self:
        return self  # scikit-learn's clone would copy the whole table

    def __repr__(self) -> str:
        size = f"{self.rows:,} rows in {len(self.units) if self.units else self.rows:,} units"
        return f"<{self.options.method} split of {size}: {len(self):,} folds>"
