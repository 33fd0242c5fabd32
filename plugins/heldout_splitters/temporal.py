"""Train on the past and test on the future, from one origin or from several."""

import numpy as np
from numpy.random import Generator

from heldout.plugin import Array, Assignment, Clock, InputError, Population, Role, SplitOptions

_MOST_CELLS = 500_000_000


def temporal(population: Population, options: SplitOptions, _: Generator) -> Assignment:
    clock, units = population.clock, population.units
    assert clock is not None
    cutoffs = _cutoffs(clock, options)
    if len(cutoffs) * len(clock.times) > _MOST_CELLS:
        raise InputError(f"{len(cutoffs):,} origins are too many for this table. Ask for fewer.")
    roles = np.full((len(cutoffs), len(clock.times)), Role.EXCLUDED, np.uint8)
    for at, (cutoff, following) in enumerate(zip(cutoffs, [*cutoffs[1:], np.inf], strict=True)):
        test = (clock.times >= cutoff) & (clock.times < min(following, cutoff + clock.test_span))
        end = cutoff - clock.gap
        past = (clock.times < end) & (clock.times >= end - clock.train_span)
        tested = np.zeros(len(units), bool)
        tested[units.codes[test]] = True
        train = past & ~tested[units.codes]
        _refuse_empty(f"cutoff {at + 1}" if len(cutoffs) > 1 else "the cutoff", test, past, train)
        roles[at, test], roles[at, train] = Role.TEST, Role.TRAIN
    return Assignment(roles)


def _cutoffs(clock: Clock, options: SplitOptions) -> Array:
    """Each is a time that occurs, so that no moment lies on both sides."""
    if [bool(clock.cutoffs), bool(options.folds), bool(options.test_size)].count(True) > 1:
        raise InputError("cutoff, folds and test_size each place the cuts in time. Keep one.")
    if clock.cutoffs:
        return np.array(clock.cutoffs)
    moments, counts = np.unique(clock.times, return_counts=True)
    cuts = 1 if options.test_size else options.fold_count
    if len(moments) <= cuts:
        raise InputError(
            f"{cuts:,} test periods need {cuts + 1:,} distinct times, and there are only "
            f"{len(moments):,}. Ask for fewer folds."
        )
    steps = np.arange(cuts)
    wanted = np.array([1 - options.test_size]) if options.test_size else (steps + 1) / (cuts + 1)
    before = counts.cumsum()[:-1] / counts.sum()
    nearest = np.searchsorted((before[1:] + before[:-1]) / 2, wanted)
    # Where one moment holds many rows, cuts would coincide: push them apart.
    apart = np.minimum(np.maximum.accumulate(nearest - steps), len(before) - cuts) + steps
    return np.asarray(moments[apart + 1])


def _refuse_empty(cutoff: str, test: Array, past: Array, train: Array) -> None:
    if not test.any():
        raise InputError(f"No row lies in the test period of {cutoff}. Move it earlier.")
    if not past.any():
        raise InputError(
            f"No row is left to train on before {cutoff}. Move it later, ask for fewer folds, or "
            "shorten look_back and embargo."
        )
    if not train.any():
        raise InputError(
            f"Every unit seen before {cutoff} is also tested after it, so none is left to train "
            "on. To forecast within units that the model has seen, leave out unit."
        )
