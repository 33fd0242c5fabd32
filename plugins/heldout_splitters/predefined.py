"""Splits that the table states already."""

import numpy as np
from numpy.random import Generator

from heldout.plugin import (
    Assignment,
    InputError,
    Options,
    Population,
    Role,
    SplitOptions,
    read_design,
    suggest,
)


def predefined(population: Population, options: SplitOptions, _: Generator) -> Assignment:
    table, column = population.table, str(options.predefined)
    folds = read_design(table, Options(fold=column)).folds
    assert folds is not None
    if not any(name.casefold() in ("train", "training") for name in folds.names):
        return Assignment(folds.codes, folds.names)
    roles = read_design(table, Options(split=column)).roles
    assert roles is not None
    return Assignment(np.where(roles == Role.CALIBRATION, Role.TRAIN, roles)[None])


def named_units(population: Population, options: SplitOptions, _: Generator) -> Assignment:
    """Hold out the values named, and every row that is linked to them."""
    level, units = population.table.ids(options.unit[0]), population.units.codes
    if strangers := sorted(set(options.hold_out) - set(level.names)):
        raise InputError(
            f"hold_out: {options.unit[0]!r} has no value {strangers[0]!r}. "
            + suggest(strangers[0], level.names)
        )
    named = level.onto(list(dict.fromkeys(options.hold_out))).codes >= 0
    return Assignment(np.where(np.isin(units, units[named]), Role.TEST, Role.TRAIN)[None])
