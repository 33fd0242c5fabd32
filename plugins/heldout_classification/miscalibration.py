"""Test whether probabilities match what happened: by bin of confidence, and by class.

ECE's own interval cannot tell, and ECE is small for a rare class however wrong its probabilities.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import scipy

from heldout.plugin import Array, Finding, Target, critical_value, number, renumber
from heldout_classification.label_metrics import class_totals
from heldout_classification.probability_metrics import confidence_bin, likeliest

_NOTABLE_ECE = 0.05
_NOTABLE_RATIO = 1.25
_MOST_CLASSES_TESTED = 3
_MOST_UNITS = 2**31 - 1


def _gaps(rows: Target, chance: Array, happened: Array, index: Array, bins: int) -> list[Any]:
    """Per bin and then overall: events less their chances, and the variance that those imply.

    Last come the squared gaps or, where rows share units, each unit's gap.
    """
    gap, implied = happened - chance, chance * (1 - chance)
    if rows.weight is not None:
        gap, implied = gap * rows.weight, implied * rows.weight**2

    def summed(values: Array) -> Array:
        return np.append(totals := np.bincount(index, values, bins), totals.sum())

    if rows.unit is None:
        return [summed(gap), summed(implied), summed(gap**2)]
    unit, units = renumber(rows.unit)
    cell, cells = renumber(index * len(units) + unit)
    gaps = np.append(np.bincount(cell, gap), np.bincount(unit, gap))
    starts = np.append(cells.searchsorted(np.arange(bins + 1) * len(units)), len(gaps))
    owners = np.append(units[cells % len(units)], units)
    by_unit = scipy.sparse.csr_array((gaps, owners, starts), (bins + 1, _MOST_UNITS))
    return [summed(gap), summed(implied), by_unit]


def _confidence_gaps(rows: Target) -> list[Any]:
    return _gaps(rows, *rows.cached(likeliest), rows.cached(confidence_bin), rows["bins"])


def _class_gaps(position: int, rows: Target) -> list[Any]:
    chance, happened = rows["probabilities"][:, position], rows["truth"] == position
    return _gaps(rows, chance, happened, np.zeros(rows.rows, np.intp), 1)


def _expected(rows: Target) -> list[Array]:
    chances = rows["probabilities"]
    return [chances.sum(axis=0) if rows.weight is None else rows.weight @ chances]


SUMS = (_confidence_gaps, _expected)


def _clear_gaps(sums: list[Any], level: float, tests: int = 0) -> Array:
    """Those beyond chance. Bonferroni's method shares the risk between both kinds of test."""
    (gaps, implied, observed), degrees = sums, np.inf
    if scipy.sparse.issparse(observed):
        units = np.diff(observed.indptr)
        squares = np.bincount(np.repeat(np.arange(len(gaps)), units), observed.data**2, len(gaps))
        observed, degrees = np.nan_to_num((units * squares - gaps**2) / (units - 1)), units - 1
    # The variance that calibration implies is too small where errors are rare or units alike.
    variance = np.maximum(observed, implied)
    risk = (1 - level) / (2 * (tests or int(np.count_nonzero(variance))))
    return np.asarray(gaps[np.abs(gaps) > critical_value(1 - risk, degrees) * np.sqrt(variance)])


def _by_confidence(test: Target, ece: float, level: float) -> str | None:
    if ece < _NOTABLE_ECE or not len(clear := _clear_gaps(test.summed(_confidence_gaps), level)):
        return None
    lean = "too high" if (clear < 0).all() else "too low" if (clear > 0).all() else "off both ways"
    return (
        f"The model's confidence is {lean}: it misses the observed accuracy by {number(ece)} on "
        "average (ece), which is more than chance explains."
    )


def _by_class(test: Target, level: float) -> str | None:
    (observed,), (expected,) = test.summed(class_totals), test.summed(_expected)
    more, fewer = np.maximum(observed, expected), np.minimum(observed, expected)
    surprise = np.where(more > _NOTABLE_RATIO * fewer, (more - fewer) ** 2 / more, 0)
    tests = len(observed) if test["multiclass"] else 1
    for position in np.argsort(-surprise, kind="stable")[:_MOST_CLASSES_TESTED].tolist():
        if surprise[position] and len(
            _clear_gaps(test.summed(partial(_class_gaps, position)), level, tests)
        ):
            shares = (number(x[position] / observed.sum()) for x in (expected, observed))
            return (
                "The probabilities of {!r} average {}, but its share of the rows is {}, which is "
                "further off than chance explains."
            ).format(test["classes"][position], *shares)
    return None


def findings(test: Target, ece: float, level: float) -> Iterator[Finding]:
    if message := _by_confidence(test, ece, level) or (
        "probabilities" in test and _by_class(test, level)
    ):
        remedy = "Try another calibrator." if test["calibrated"] else "Calibrate them: --calibrate."
        advice = f"Do not read the probabilities as they stand. {remedy}"
        yield Finding("MISCALIBRATION", "warning", message, advice)
