"""Splitters that assign whole units."""

import numpy as np
from numpy.random import Generator

from heldout.plugin import Array, Assignment, InputError, Population, Role, SplitOptions, limits
from heldout_splitters.balance import Census, balance

_HOLDOUT_DRAWS = 30
_UNITS_DRAWN = 30_000


def grouped(population: Population, options: SplitOptions, generator: Generator) -> Assignment:
    return _folds(Census.of(population, stratified=False), population, options, generator)


def stratified(population: Population, options: SplitOptions, generator: Generator) -> Assignment:
    return _folds(Census.of(population, stratified=True), population, options, generator)


def by_labels(population: Population, options: SplitOptions, generator: Generator) -> Assignment:
    """Each fold gets its share of every label, where a row can have several."""
    from heldout_multilabel import read_labels

    settings = {name.strip(): x for name, _, x in (text.partition("=") for text in options.setting)}
    if not settings.get("labels") or settings.keys() - {"labels", "separator"} or options.stratify:
        raise InputError(
            "The splitter multilabel takes the setting labels=COLUMN or labels=PATTERN, and for "
            "tags perhaps separator=TEXT. Give no other, and leave stratify out."
        )
    present = read_labels(population.table, settings["labels"], settings.get("separator"))
    census = Census.of_labels(population, present[population.rows])
    return _folds(census, population, options, generator)


def _folds(
    census: Census, population: Population, options: SplitOptions, generator: Generator
) -> Assignment:
    _require_units(population, options.fold_count)
    return Assignment(balance(census, options.fold_count, generator)[population.units.codes])


def leave_one_unit_out(population: Population, options: SplitOptions, _: Generator) -> Assignment:
    _require_units(population, 2)
    if len(population.units) > limits.FOLDS:
        raise InputError(
            f"Leaving out each of {len(population.units):,} units is past the limit of "
            f"{limits.FOLDS:,} folds. Name a coarser unit, or ask for folds."
        )
    units = population.units.in_order()
    return Assignment(units.codes, units.names)


def holdout(population: Population, options: SplitOptions, generator: Generator) -> Assignment:
    """Of a few random draws, the one that comes nearest to the share wanted of every class."""
    _require_units(population, 2)
    census, share = Census.of(population, stratified=True), options.test_size or 0.2
    strata = census.main_stratum().astype(np.int16)
    count = int(np.clip(_UNITS_DRAWN // len(strata), 1, _HOLDOUT_DRAWS))

    def fault(test: Array) -> tuple[int, float]:
        trained, tested = census.loads(test.astype(int), 2)
        lacking = 2 * np.count_nonzero(trained == 0) + np.count_nonzero(tested == 0)
        return int(lacking), float(np.square(tested - share).sum())

    best = min((_draw(census.sizes, strata, share, generator) for _ in range(count)), key=fault)
    return Assignment(np.where(best, Role.TEST, Role.TRAIN)[None, population.units.codes])


def bootstrap(population: Population, options: SplitOptions, generator: Generator) -> Assignment:
    """Units are drawn with replacement, within their classes. The rest are the test set."""
    _require_units(population, 2)
    strata = Census.of(population, stratified=True).main_stratum()
    order, sizes = np.argsort(strata, kind="stable"), np.bincount(strata)
    if sizes.max() < 2:
        raise InputError("No class has two units, so none could be left out. Leave stratify out.")
    times = np.ones(len(strata), np.intp)
    while times.all():
        picks = (sizes.cumsum() - sizes)[strata] + generator.integers(sizes[strata])
        times = np.bincount(order[picks], minlength=len(strata))
    times = times[population.units.codes]
    return Assignment(np.where(times, Role.TRAIN, Role.TEST)[None], times=times)


def _draw(sizes: Array, strata: Array, share: float, generator: Generator) -> Array:
    """Shuffle each class's units and take the first few: one at least, and never all."""
    order = generator.permutation(len(sizes))
    order = order[np.argsort(strata[order], kind="stable")]
    sizes, strata = sizes[order], strata[order]
    totals = np.bincount(strata, sizes)
    through = sizes.cumsum() - (totals.cumsum() - totals)[strata]
    first, last = through == sizes, through == totals[strata]
    taken = (first | (through - sizes / 2 <= share * totals[strata])) & ~last
    taken[0] |= not taken.any()
    test = np.empty(len(order), bool)
    test[order] = taken
    return test


def _require_units(population: Population, least: int) -> None:
    if len(population.units) < least:
        raise InputError(
            f"{least:,} folds need {least:,} independent units, and there are only "
            f"{len(population.units):,} once rows that share an identity are linked. "
            "Ask for fewer folds, or check the unit columns."
        )
