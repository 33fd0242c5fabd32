"""What the units' deviations add up to, and how many degrees of freedom they are worth."""

from typing import Any, NamedTuple

import numpy as np

from heldout.support.arrays import Array

_POWERS = np.array([2, 3, 4])
_FEWEST_DEGREES = 1.5


def scaled(moments: Array, factor: Any) -> Array:
    """The moments of deviations that are multiplied by a factor."""
    return np.asarray(moments * factor ** _POWERS.reshape(3, *[1] * (moments.ndim - 1)))


def disjoint_fold_count(folds: Any, held: Any, units: Any) -> Any:
    """How many folds with no unit in common would hold `units`, where these hold `held` in all."""
    return folds * np.minimum(units / np.maximum(held, 1), 1)


class Spread(NamedTuple):
    """Each field broadcasts to groups × values."""

    method: Any
    units: Any
    """Those that bear on the value: for sensitivity, only those with a positive row."""
    variance: Any
    third: Any = 0.0
    fourth: Any = 0.0
    """The sums of those powers of the deviations; 0 where they are not known."""
    rarest: Any = np.inf
    """Of two samples that are held against each other, the units in the smaller."""
    averaged: Any = False
    """Whether the value is a mean over classes or folds, so that no one sample limits it."""
    fold_means: Any = 1
    """Each fold's deviations are taken from a value of its own."""
    disjoint_folds: Any = 1
    """How many sets of different units the folds amount to; repetitions add none."""

    def degrees_of_freedom(self) -> Any:
        """As the textbooks count them."""
        degrees = np.maximum(self.units - self.fold_means, self.units > 1, dtype=float)
        if self.rarest is not np.inf:
            degrees = np.where(self.averaged, degrees, np.minimum(degrees, 2 * (self.rarest - 1)))
        normal = self.method == "delong"
        return degrees if normal is False else np.where(normal, np.inf, degrees)

    def effective_degrees(self, effective_units: Any) -> Any:
        """Fewer where a few deviations make up the variance (Satterthwaite), or a few units the
        weight (Kish)."""
        excess = np.fmax(self.fourth / self.variance**2 - 1 / self.units, 1e-12)
        fewest = np.maximum(np.minimum(2 / excess, effective_units - 1), _FEWEST_DEGREES)
        return np.minimum(self.degrees_of_freedom(), fewest)
