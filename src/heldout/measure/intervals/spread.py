"""What the units' deviations add up to, and how many degrees of freedom they are worth."""

from typing import Any, NamedTuple

import numpy as np

from heldout.support.arrays import Array

_POWERS = np.array([2, 3, 4])
_FEWEST_DEGREES = 3


def scaled(moments: Array, factor: Any) -> Array:
    """The moments of deviations that are multiplied by a factor."""
    return np.asarray(moments * factor ** _POWERS.reshape(3, *[1] * (moments.ndim - 1)))


def disjoint_fold_count(folds: Any, summed_units: Any, units: Any) -> Any:
    """The folds × the distinct units / the sum of the folds' units: repetitions add no fold."""
    return folds * np.minimum(units / np.maximum(summed_units, 1), 1)


class Spread(NamedTuple):
    """Each field broadcasts to groups × values."""

    method: Any
    units: Any
    """Those that bear on the value: for sensitivity, only those with a positive row."""
    variance: Any
    third: Any = 0.0
    fourth: Any = 0.0
    """The sums of those powers of the deviations; 0 where they are not known."""
    minority_units: Any = np.inf
    """For a two-sample statistic: the units of the rarer class."""
    averaged: Any = False
    """Whether the value is a mean over classes or folds, so that no one sample limits it."""
    estimated_means: Any = 1
    """One for each fold whose deviations are taken from its own value."""
    disjoint_folds: Any = 1
    """How many sets of different units the folds amount to; repetitions add none."""

    unseen_fall: Any = 0.0
    unseen_rise: Any = 0.0
    """How far one more row, of a kind that the sample may lack, could move the value."""

    def degrees_of_freedom(self) -> Any:
        """As the textbooks count them."""
        degrees = np.maximum(self.units - self.estimated_means, self.units > 1, dtype=float)
        of_two_samples = np.minimum(degrees, 2 * (self.minority_units - 1))
        degrees = np.where(self.averaged, degrees, of_two_samples)
        return np.where(self.method == "delong", np.inf, degrees)

    def effective_degrees(self, effective_units: Any) -> Any:
        """Fewer where a few deviations make up the variance (Satterthwaite), or a few units the
        weight (Kish)."""
        excess = np.fmax(self.fourth / self.variance**2 - 1 / self.units, 1e-12)
        fewest = np.maximum(np.minimum(2 / excess, effective_units - 1), _FEWEST_DEGREES)
        return np.minimum(self.degrees_of_freedom(), fewest)
