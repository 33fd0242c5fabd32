"""Totals per cell that can be merged across parts, since cells are known by name."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping
from typing import Any

import attrs
import numpy as np
import pandas as pd
from scipy import sparse

from heldout.kernel.tally import Binned
from heldout.kernel.target import Target
from heldout.measure.cells import Ledger, Matrix
from heldout.measure.grouping import Grouping
from heldout.support.arrays import Array
from heldout.support.errors import InputError
from heldout.tables.labels import Labels, renumber

MOST_ENTRIES = 100_000_000
Added = Array | Binned


@attrs.frozen(eq=False)
class Book:
    groups: Array
    members: Array
    """Per cell, the name of its group and of its unit, fold or row within it."""
    rows: Array
    cells: Mapping[Hashable, Matrix | Exception]
    """A plugin's error is kept in place of its totals, so that it voids only its own metric."""

    @classmethod
    def of(
        cls,
        groups: Labels,
        member_codes: Array,
        member_names: Callable[[Array], Array],
        added: Mapping[Hashable, Callable[[], Added]],
    ) -> Book:
        unit, distinct = renumber(member_codes)
        target = Target({"unit": unit}, unit=unit)
        grouping = Grouping.of(target, None if _is_everything(groups) else groups.codes)
        ledger, cells = Ledger(target, grouping), dict[Hashable, Any]()
        for key, compute in added.items():
            try:
                cells[key] = ledger.add_rows(compute())
            except Exception as error:
                cells[key] = error
        assert grouping.cell is not None
        return cls(
            np.array(groups.names, object)[grouping.present][grouping.cell_group],
            member_names(distinct if grouping.cell_unit is None else distinct[grouping.cell_unit]),
            np.bincount(grouping.cell),
            cells,
        )

    def __add__(self, other: Book) -> Book:
        """Both books' cells, not yet merged."""
        cells = {key: _stacked(own, other.cells[key]) for key, own in self.cells.items()}
        ends = (self.groups, other.groups), (self.members, other.members), (self.rows, other.rows)
        groups, members, rows = map(np.concatenate, ends)
        if sum(getattr(own, "size", 0) for own in cells.values()) > MOST_ENTRIES:
            raise InputError(
                f"The totals for these units, slices and classes pass the limit of "
                f"{MOST_ENTRIES:,} values. Use coarser units or slices, or name fewer metrics."
            )
        return Book(groups, members, rows, cells)

    def merged(self, groups: Array | None = None, members: Array | None = None) -> Book:
        """Add up cells with the same names, which may be given anew, and sort them by name."""
        (group, group_names), (member, member_names) = (
            pd.factorize(own if new is None else new, sort=True)
            for own, new in ((self.groups, groups), (self.members, members))
        )
        cell, keys = renumber(group * len(member_names) + member)
        adder = sparse.csc_array(
            (np.ones(len(cell)), cell, np.arange(len(cell) + 1)), (len(keys), len(cell))
        ).tocsr()
        group, member = np.divmod(keys, max(len(member_names), 1))
        cells = {key: x if isinstance(x, Exception) else adder @ x for key, x in self.cells.items()}
        rows = np.bincount(cell, self.rows).astype(int)
        return Book(group_names[group], member_names[member], rows, cells)

    def get(self, key: Hashable) -> Matrix:
        if isinstance(found := self.cells[key], Exception):
            raise found
        return found


def _is_everything(groups: Labels) -> bool:
    return len(groups) == 1 and groups.first_missing is None


def _stacked(one: Any, other: Any) -> Any:
    for side in (one, other):
        if isinstance(side, Exception):
            return side
    if sparse.issparse(one) or sparse.issparse(other):
        return sparse.vstack([sparse.csr_array(one), sparse.csr_array(other)], format="csr")
    return np.concatenate([one, other])
