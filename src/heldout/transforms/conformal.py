"""Split conformal prediction for rows that come in units: its quantile, and whether it held."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from heldout.kernel.results import Estimate, Finding
from heldout.kernel.target import Target
from heldout.support.arrays import Array
from heldout.support.errors import InputError

_SLACK = 0.02
"""The guarantee is of the mean over calibration sets, and any one falls a little short or over."""


def conformal_limits(
    target: Target, scores: Array, coverage: float, strata: Array | None = None
) -> dict[str, float]:
    """The score that a row of a new unit stays within, with at least this chance.

    Each of K units has the mass 1 / (K + 1), which its rows share; the rest stands for the new unit
    (Lee, Barber and Willett 2023). With a row to a unit, that is the usual ⌈(n + 1) coverage⌉-th.

    Parameters:
        target: The calibration rows.
        scores: How badly each conforms.
        coverage: The chance wanted.
        strata: A text for each row, for a limit within each. Otherwise the one key is "".

    >>> conformal_limits(Target({"truth": np.zeros(9)}), np.arange(9.0), 0.8)
    {'': 7.0}
    """
    names, codes = np.unique(strata, return_inverse=True) if strata is not None else ([""], None)
    needed, limits = math.ceil(coverage / (1 - coverage) - 1e-9), {}
    for at, name in enumerate(map(str, names)):
        rows = np.arange(target.rows) if codes is None else np.flatnonzero(codes == at)
        unit = np.arange(len(rows)) if target.unit is None else target.unit[rows]
        sizes, order = np.bincount(unit), np.argsort(scores[rows])
        if (units := int(np.count_nonzero(sizes))) < needed:
            raise too_few_units(units, coverage, name)
        reached = (
            (1 / sizes[unit[order]]).cumsum().searchsorted(coverage * (units + 1) * (1 - 1e-12))
        )
        limits[name] = float(scores[rows[order[min(int(reached), len(rows) - 1)]]])
    return limits


def too_few_units(units: int, coverage: float, stratum: str) -> InputError:
    needed = math.ceil(coverage / (1 - coverage) - 1e-9)
    return InputError(
        f"conformal={coverage:g} needs {needed:,} calibration "
        f"units{stratum and f' of {stratum!r}'}, and there are {units:,}. Add some, or ask for "
        f"less coverage."
    )


def limit_of_each(state: Mapping[str, Any], strata: Array | None) -> Array:
    """From a `state` with the "coverage" and its "limits", the limit of each of the `strata`.

    >>> limit_of_each({"coverage": 0.9, "limits": {"a": 1.0, "b": 2.0}}, np.array(["b", "a"]))
    array([2., 1.])
    """
    names, codes = np.unique(strata, return_inverse=True) if strata is not None else ([""], 0)
    for name in (str(name) for name in names if name not in state["limits"]):
        raise too_few_units(0, float(state["coverage"]), name)
    return np.asarray(np.array([float(state["limits"][name]) for name in names])[codes])


def undercoverage(
    what: str, held: Estimate | None, wanted: float, *, conformal: bool
) -> Iterator[Finding]:
    """A warning, if sets or intervals clearly hold the truth less often than they claim.

    Parameters:
        what: Their name in the message.
        held: How often they did, if that was measured.
        wanted: How often they should.
        conformal: Whether heldout fitted them.

    >>> held = Estimate(0.6, 0.5, 0.7)
    >>> [finding.code for finding in undercoverage("sets", held, 0.9, conformal=True)]
    ['UNDERCOVERAGE']
    """
    if held and held.high is not None and held.high < wanted - _SLACK * conformal:
        yield Finding(
            "UNDERCOVERAGE",
            "warning",
            f"The {what} hold the truth in {held} of the rows, and not {wanted:g}.",
            "Calibrate on more rows, and on rows like these."
            if conformal
            else "Widen them with conformal, which needs folds or calibration rows.",
        )
