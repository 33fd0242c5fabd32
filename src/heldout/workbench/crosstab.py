"""The grid of counts that a task declares in its details, with cells that lead to their rows."""

import attrs
import numpy as np

from heldout.evaluation.result import Evaluation
from heldout.kernel.results import Crosstab
from heldout.support.arrays import Array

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
        self.rows = [str(label) for label in sheet.iloc[:, 0]]
        self.columns = [str(label) for label in sheet.columns[1:]]
        self._counts: Array = sheet.iloc[:, 1:].to_numpy(float)
        self._totals = self._counts.sum(axis=1)

    def grid(self) -> list[list[Cell]]:
        """Every cell, unless there are too many to read."""
        if max(self._counts.shape) > _MOST_SIDE:
            return []
        across = range(len(self.columns))
        return [[self._cell(row, column) for column in across] for row in range(len(self.rows))]

    def largest_mismatches(self) -> list[Cell]:
        counts = np.where(np.equal.outer(self.rows, self.columns), 0, self._counts)
        cells = np.flatnonzero(counts)
        cells = cells[np.argsort(-counts.flat[cells], kind="stable")[:_MOST_LISTED]]
        return [self._cell(*divmod(int(cell), len(self.columns))) for cell in cells]

    def _cell(self, row: int, column: int) -> Cell:
        count = self._counts[row, column]
        return Cell(
            self.rows[row], self.columns[column], count, count and count / self._totals[row]
        )
