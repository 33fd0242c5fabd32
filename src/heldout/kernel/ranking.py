"""Rankings: statistics that are prepared once, then evaluated under any row counts."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from heldout.kernel.target import Target
from heldout.support.arrays import Array

_EXACT_JACKKNIFE_UNITS = 30


class Ranking(ABC):
    """A statistic of one set of rows. Only `value` and `under` are required.

    Results have a last axis when the metric has one value per class or horizon. NaN is undefined.
    """

    value: Any
    reason: str | None = None
    """Why the value is undefined, where it is."""
    method: str = "jackknife"
    freedom: Any
    """Degrees of freedom for Student's t. Infinity asks for value ± z × standard error."""
    threads: bool = True
    """Whether `under` may be called from several threads at once."""

    def __init__(self, target: Target) -> None:
        self.target, self.freedom = target, target.units - 1

    @abstractmethod
    def under(self, counts: Array) -> Any:
        """The value if row i were present counts[i] times. Sample weights apply on top."""

    def influence(self) -> Array | None:
        """Per row, the derivative of `under` by its count. Without it, intervals are drawn."""
        return None

    def deviations(self) -> Array | None:
        """One number per unit, whose squares sum to the variance."""
        units, unit = self.target.units, self.target.unit
        if unit is not None and units <= _EXACT_JACKKNIFE_UNITS:
            shifts = self.value - self.draws(1 - np.eye(units, dtype=np.intp))
        elif (influence := self.influence()) is None:
            return None
        else:
            # Leaving a unit out moves the value by its influence over the share that remains.
            weight = self.target.weight
            size = self.per_unit(np.ones(self.target.rows) if weight is None else weight)
            shifts = (self.per_unit(influence).T / (1 - size / size.sum())).T
        return np.asarray(shifts * np.sqrt((units - 1) / units))

    def error(self) -> Any:
        """The standard error, or None to ask for the bootstrap."""
        deviations = self.deviations()
        return None if deviations is None else np.sqrt((deviations**2).sum(axis=0))

    def bounds(self, level: float) -> tuple[Any, Any] | None:
        """An interval of the statistic's own, in place of one from the standard error."""
        return None

    def expect_draws(self, draws: int) -> None:  # noqa: B027
        """Called once before a bootstrap, for work that pays off over many draws."""

    def draws(self, counts: Array) -> Array:
        """The value under each row of `counts`, which has one column per unit."""
        unit = self.target.unit
        return np.array([self.under(row if unit is None else row[unit]) for row in counts], float)

    def per_unit(self, values: Array) -> Array:
        """Sum row values within each unit."""
        unit = self.target.unit
        if unit is None:
            return values
        if values.ndim == 1:
            return np.bincount(unit, values, self.target.units)
        return np.stack([self.per_unit(column) for column in values.T], axis=1)
