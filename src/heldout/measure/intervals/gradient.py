"""How a function of totals changes with each slot of one of them, by central differences."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import scipy

from heldout.measure.totals import Matrix
from heldout.support.arrays import Array

Finish = Callable[[Sequence[Array]], Array]
"""Totals with one leading axis -> that axis × the metric's values."""

_CHUNK = 1 << 15
_MANY_SLOTS = 200


def gradient(
    finish: Finish, totals: Sequence[Array], position: int, sizes: Array, value: Array
) -> Matrix:
    """Slots × values. Empty slots, whose `sizes` are 0, have none.

    Trying each slot costs slots², so a quicker guess comes first, and one more trial checks it.
    """
    steps, active = 1e-6 * sizes, np.flatnonzero(sizes)

    def changes(trials: int, moved: Any, by: Array) -> Array:
        """Trials × values. `moved` indexes trials × slots."""
        both = np.tile(totals[position].ravel(), (2, trials, 1))
        both[0][moved] += by
        both[1][moved] -= by
        batch = [np.broadcast_to(total, (2 * trials, *total.shape)) for total in totals]
        batch[position] = both.reshape(batch[position].shape)
        results = finish(batch)
        return np.where(np.isnan(value), 0, (results[:trials] - results[trials:]) / 2)

    def one_by_one(slots: Array) -> Array:
        rates, size = np.zeros((len(steps), len(value))), _CHUNK // max(x.size for x in totals) + 1
        for some in (slots[at : at + size] for at in range(0, len(slots), size)):
            moved = np.arange(len(some)), some
            rates[some] = changes(len(some), moved, steps[some]) / steps[some, None]
        return rates

    if len(active) > _MANY_SLOTS and len(value) in (1, len(steps)):
        if len(value) > 1:  # each class's value may rest on its own slot alone
            own = changes(1, 0, steps)[0] / np.where(steps > 0, steps, 1)
            guess = scipy.sparse.diags_array(own, format="csr")
        else:  # classes with equal totals may matter equally
            alike = np.array([sizes, *(x.ravel() for x in totals if x.size == len(steps))])
            _, first, kind = np.unique(alike, return_index=True, return_inverse=True, axis=1)
            guess = one_by_one(first[sizes[first] > 0])[first[kind.ravel()]]
        trial = steps * np.random.default_rng(0).uniform(-1, 1, len(steps))
        error = np.abs(changes(1, 0, trial)[0] - trial @ guess)
        if error.max() <= 1e-4 * np.sqrt(steps**2 @ (guess * guess)).max():
            return guess
    rates = one_by_one(active)
    return scipy.sparse.csr_array(rates) if len(value) > 1 else rates
