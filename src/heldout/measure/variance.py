"""Standard errors of tally metrics: the leave-one-unit-out jackknife, or its influence form."""

from collections.abc import Callable, Sequence
from itertools import combinations_with_replacement

import numpy as np
from scipy import sparse

from heldout.kernel.tally import Tally
from heldout.measure.cells import Ledger
from heldout.support.arrays import Array

EXACT_UNITS = 1000
"""Groups with more units than this use the influence form, which then differs by about 1/units."""
_CHUNK = 1 << 17

Finish = Callable[[Sequence[Array]], Array]
"""Totals with one leading axis -> that axis × the metric's values."""


def standard_errors(
    ledger: Ledger, tallies: Sequence[Tally], finish: Finish, value: Array, wanted: Array
) -> Array:
    """Groups × values, for the groups in the mask `wanted`."""
    units = ledger.grouping.units
    variance = _jackknife(ledger, tallies, finish, value, wanted & (units <= EXACT_UNITS))
    for group in np.flatnonzero(wanted & (units > EXACT_UNITS)):
        variance[group] = _influence(ledger, tallies, finish, int(group), value.shape[1])
    error = np.sqrt(variance)
    return np.where(error <= 1e-13 * np.abs(value), 0, error)


def _jackknife(
    ledger: Ledger, tallies: Sequence[Tally], finish: Finish, value: Array, wanted: Array
) -> Array:
    grouping, variance = ledger.grouping, np.zeros_like(value)
    if not wanted.any():
        return variance
    chosen = np.flatnonzero(wanted[grouping.cell_group])
    step = max(1, _CHUNK // max(ledger.totals(tally)[0].size for tally in tallies))
    for start in range(0, len(chosen), step):
        cells = chosen[start : start + step]
        group = grouping.cell_group[cells]
        span = slice(cells[0], cells[-1] + 1) if cells[-1] - cells[0] < len(cells) else cells
        remaining = []
        for tally in tallies:
            own = ledger.cells(tally)[span]
            own = own.toarray() if sparse.issparse(own) else own
            remaining.append(ledger.totals(tally)[group] - own)
        firsts = np.flatnonzero(np.diff(group, prepend=-1))
        variance[group[firsts]] += np.add.reduceat((finish(remaining) - value[group]) ** 2, firsts)
    return np.asarray(variance * (1 - 1 / grouping.units)[:, None])


def _influence(
    ledger: Ledger, tallies: Sequence[Tally], finish: Finish, group: int, values: int
) -> Array:
    """The gradient of the finishing function, through the covariance of the units' totals."""
    totals = [ledger.totals(tally)[group] for tally in tallies]
    gradients = []
    for position, tally in enumerate(tallies):
        steps = 1e-3 * np.sqrt(ledger.moment(group, tally, tally).diagonal())
        gradients.append(_gradient(finish, totals, position, steps, values))
    variance, scale = np.zeros(values), np.zeros(values)
    for one, other in combinations_with_replacement(range(len(tallies)), 2):
        moment = ledger.moment(group, tallies[one], tallies[other])
        left = gradients[one]
        if values > 50 and np.count_nonzero(left) < left.size // 20:
            left = sparse.csr_array(left)
        term = ((left @ moment) * gradients[other]).sum(axis=1)
        variance += term if one == other else 2 * term
        scale += np.abs(term)
    units = ledger.grouping.units[group]
    drift = sum(slope @ np.ravel(total) for slope, total in zip(gradients, totals, strict=True))
    variance -= drift**2 / units
    return np.where(variance < 1e-11 * scale, 0, variance * units / (units - 1))


def _gradient(
    finish: Finish, totals: list[Array], position: int, steps: Array, values: int
) -> Array:
    """Values × slots, by central differences. Slots to which no row adds have none."""
    gradient = np.zeros((values, len(steps)))
    active = np.flatnonzero(steps)
    size = max(1, _CHUNK // max(total.size for total in totals))
    for start in range(0, len(active), size):
        slots = active[start : start + size]
        count = len(slots)
        moved = np.tile(np.ravel(totals[position]), (2, count, 1))
        moved[0, np.arange(count), slots] += steps[slots]
        moved[1, np.arange(count), slots] -= steps[slots]
        batch = [np.broadcast_to(total, (2 * count, *total.shape)) for total in totals]
        batch[position] = moved.reshape(batch[position].shape)
        results = finish(batch)
        gradient[:, slots] = (results[:count] - results[count:]).T / (2 * steps[slots])
    return gradient
