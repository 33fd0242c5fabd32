"""A split from one of scikit-learn's splitters, or from pairs of positions."""

from typing import Any

import attrs
import numpy as np

from heldout.design.fits import Role
from heldout.kernel.splitter import Assignment, SplitOptions
from heldout.splitting.folds import Division
from heldout.splitting.make import designed
from heldout.splitting.split import Split
from heldout.support import limits
from heldout.support.arrays import Array
from heldout.support.errors import InputError, LeakageError
from heldout.tables.labels import Labels
from heldout.tables.table import Table


def uses_groups(splitter: Any) -> bool:
    if not hasattr(splitter, "get_metadata_routing"):
        return hasattr(splitter, "split") and not isinstance(splitter, str)
    return bool(splitter.get_metadata_routing().consumes("split", ["groups"]))


def groups_of(units: Labels) -> Array:
    """Numbered as np.unique would number their values, for the same folds as scikit-learn's."""
    numbers = all(name.isdecimal() for name in units.names)
    return (units.in_order() if numbers else units.in_text_order()).codes


def sides_of(pairs: Any, rows: int, option: str) -> list[Array]:
    """The training rows and the test rows of each fold in turn."""
    try:
        sides = [np.asarray(side) for train, test in pairs for side in (train, test)]
    except (TypeError, ValueError):
        sides = []
    sides = [np.flatnonzero(x) if x.dtype == bool and x.shape == (rows,) else x for x in sides]
    if not sides or not all(
        x.ndim == 1 and x.dtype.kind in "iu" and len(x) and x.min() >= 0 and x.max() < rows
        for x in sides
    ):
        raise InputError(
            f"{option} must give pairs of training and test positions, none empty, from 0 to "
            f"{rows - 1:,}, as in {option}=GroupKFold().split(X, y, groups)."
        )
    return sides


def given_split(table: Table, options: SplitOptions, splitter: Any, y: Any) -> Split:
    """Inner folds, where any are needed, come from the splitter that the options imply."""
    table, design = designed(table, options, hashed=True)
    if hasattr(splitter, "split"):
        groups = groups_of(design.units) if design.units and uses_groups(splitter) else None
        try:
            splitter = list(splitter.split(np.zeros((table.rows, 1)), y, groups))
        except (TypeError, ValueError) as error:
            remedy = " Give the groups as unit." * ("groups" in str(error) and groups is None)
            raise InputError(f"The splitter failed: {error}{remedy}") from None
    sides = sides_of(splitter, table.rows, "splitter")
    if len(sides) > 2 * limits.FOLDS:
        raise InputError(f"The splitter makes over {limits.FOLDS:,} folds. Ask for fewer.")
    repeats = _repeats(sides[::2], sides[1::2], table.rows)
    divisions = [
        Division(assignment=assignment, repeat=str(number) if len(repeats) > 1 else None)
        for number, assignment in enumerate(repeats, 1)
    ]
    return Split(attrs.evolve(options, repeats=len(repeats)), table, design, divisions)


def _repeats(trains: list[Array], tests: list[Array], rows: int) -> list[Assignment]:
    """A new repetition starts whenever a row is held out again."""
    runs, tested = list[list[Array]](), np.ones(rows, bool)
    for number, (train, test) in enumerate(zip(trains, tests, strict=True), 1):
        roles = np.full(rows, Role.EXCLUDED, np.int8)
        roles[train], roles[test] = Role.TRAIN, Role.TEST
        if (roles[train] == Role.TEST).any():
            raise LeakageError(f"Fold {number} trains on rows that it holds out. Remove them.")
        if np.count_nonzero(roles != Role.EXCLUDED) < len(train) + len(test):
            raise InputError(f"Fold {number} lists a row twice. List each once.")
        if tested[test].any():
            runs.append([])
            tested[:] = False
        runs[-1].append(roles)
        tested[test] = True
    matrices = list(map(np.array, runs))
    whole = all((x != Role.EXCLUDED).all() and (x == Role.TEST).any(axis=0).all() for x in matrices)
    return [
        Assignment(
            (x == Role.TEST).argmax(axis=0) if whole else x, [str(k + 1) for k in range(len(x))]
        )
        for x in matrices
    ]
