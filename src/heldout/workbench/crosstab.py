"""The grid of counts that a task declares in its details, with cells that lead to their rows."""

from typing import Any

import attrs
import numpy as np
import pandas as pd
from scipy import sparse

from heldout.evaluation.result import Evaluation
from heldout.kernel.results import Crosstab
from heldout.tables.labels import natural_key

_MOST_SIDE = 25
_MOST_LISTED = 30
_SHADES = 5


def crosstab_of(evaluation: Evaluation) -> Crosstab | None:
    declared = evaluation.summary.crosstab
    return declared if declared and declared.table in evaluation.tables else None


@attrs.frozen
class Cell:
    row: str
    column: str
    count: float
    share: float
    """Of its row."""

    @property
    def shade(self) -> int:
        return int(np.ceil(self.share * _SHADES))


class Counts:
    def __init__(self, declared: Crosstab, evaluation: Evaluation) -> None:
        sheet = evaluation.tables[declared.table]
        if list(sheet.columns[:2]) == [declared.rows, declared.columns]:  # a list of cells
            down, across = (sheet[name].astype(str) for name in sheet.columns[:2])
            self.rows = self.columns = sorted({*down, *across}, key=natural_key)
            places = [pd.Index(self.rows).get_indexer(pd.Index(x)) for x in (down, across)]
            counts: Any = sheet.iloc[:, 2].to_numpy(float), places
        else:
            self.rows = [str(label) for label in sheet.iloc[:, 0]]
            self.columns = [str(label) for label in sheet.columns[1:]]
            counts = sheet.iloc[:, 1:].to_numpy(float)
        self._counts = sparse.csr_array(counts, (len(self.rows), len(self.columns)))
        self._totals = self._counts.sum(axis=1)

    def grid(self) -> list[list[Cell]]:
        """Every cell, unless there are too many to read."""
        if max(self._counts.shape) > _MOST_SIDE:
            return []
        across = range(len(self.columns))
        return [[self._cell(row, column) for column in across] for row in range(len(self.rows))]

    def largest_mismatches(self) -> list[Cell]:
        cells = self._counts.tocoo()
        unlike = np.flatnonzero(np.take(self.rows, cells.row) != np.take(self.columns, cells.col))
        largest = unlike[np.argsort(-cells.data[unlike], kind="stable")[:_MOST_LISTED]]
        return [self._cell(cells.row[at], cells.col[at]) for at in largest]

    def _cell(self, row: int, column: int) -> Cell:
        count = self._counts[row, column]
        return Cell(
            self.rows[row], self.columns[column], count, count and count / self._totals[row]
        )
