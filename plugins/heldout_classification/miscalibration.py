"""Test whether probabilities match what happened: by bin, by class, and at a threshold.

ECE's own interval cannot tell, and ECE is small for a rare class however wrong its probabilities.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import scipy

from heldout.plugin import Array, Finding, Target, critical_value, number, renumber
from heldout_classification.label_metrics import actually_positive, class_totals
from heldout_classification.probability_metrics import confidence_bin, likeliest
from heldout_classification.risk_metrics import positive_risk

_NOTABLE_ECE = 0.05
_NOTABLE_RATIO = 1.25
_MOST_CLASSES_TESTED = 3
_RISK_EDGES = 1 / (1 + np.exp(-np.arange(-4.875, 5, 0.75)))
"""Even in log odds, so that a rare outcome's risks do not all fall into one bin."""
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


def is_risk(rows: Target) -> bool:
    return rows.offers(["probabilities", "positive"]) and not rows["multiclass"]


def _binned_gaps(rows: Target) -> list[Any]:
    if is_risk(rows):
        risk, happened = positive_risk(rows), rows.cached(actually_positive)
        return _gaps(rows, risk, happened, _RISK_EDGES.searchsorted(risk), len(_RISK_EDGES) + 1)
    return _gaps(rows, *rows.cached(likeliest), rows.cached(confidence_bin), rows["bins"])


def _class_gaps(position: int, rows: Target) -> list[Any]:
    chance, happened = rows["probabilities"][:, position], rows["truth"] == position
    return _gaps(rows, chance, happened, np.zeros(rows.rows, np.intp), 1)


def _expected(rows: Target) -> list[Array]:
    chances = rows["probabilities"]
    return [chances.sum(axis=0) if rows.weight is None else rows.weight @ chances]


def _threshold_gaps(threshold: float, rows: Target) -> list[Any]:
    """Events less the threshold, among the untreated rows and among the treated."""
    treated = positive_risk(rows) >= threshold
    chance, happened = np.full(rows.rows, threshold), rows.cached(actually_positive)
    return _gaps(rows, chance, happened, treated.astype(np.intp), 2)


SUMS = (_binned_gaps, _expected)


def _clear_gaps(sums: list[Any], level: float, tests: int = 0) -> Array:
    """The gaps, with 0 for those within chance. Bonferroni's method shares the risk."""
    (gaps, implied, observed), degrees = sums, np.inf
    if scipy.sparse.issparse(observed):
        units = np.diff(observed.indptr)
        squares = np.bincount(np.repeat(np.arange(len(gaps)), units), observed.data**2, len(gaps))
        observed, degrees = np.nan_to_num((units * squares - gaps**2) / (units - 1)), units - 1
    # The observed variance is too small where errors are rare. The one that calibration implies
    # is too small where a unit's rows are alike, and so is scaled by the design effect.
    design_effect = np.fmax(observed[-1] / implied[-1], 1) if np.ndim(degrees) else 1
    variance = np.maximum(observed, implied * design_effect)
    risk = (1 - level) / (2 * (tests or int(np.count_nonzero(variance))))
    return np.where(np.abs(gaps) > critical_value(1 - risk, degrees) * np.sqrt(variance), gaps, 0)


def _by_confidence(test: Target, ece: float, level: float) -> str | None:
    if ece < _NOTABLE_ECE or not (clear := _clear_gaps(test.summed(_binned_gaps), level)).any():
        return None
    lean = "too high" if clear.max() <= 0 else "too low" if clear.min() >= 0 else "off both ways"
    return (
        f"The model's confidence is {lean}: it misses the observed accuracy by {number(ece)} on "
        "average (ece), which is more than chance explains."
    )


def _by_risk(test: Target, level: float) -> str | None:
    sums = test.summed(_binned_gaps)
    (by_class,) = test.summed(class_totals)
    mean_gap, rarer = np.abs(sums[0][:-1]).sum() / by_class.sum(), by_class.min() / by_class.sum()
    notable = min(_NOTABLE_ECE, (_NOTABLE_RATIO - 1) * rarer)
    if mean_gap < notable or not _clear_gaps(sums, level).any():
        return None
    # The bins rise with the risk, and a positive gap means more events than were predicted.
    gaps, overall = sums[0][:-1], sums[0][-1]
    if abs(overall) > np.abs(gaps).sum() / 2:
        lean = "too low" if overall > 0 else "too high"
    elif gaps.cumsum().max() > -gaps.cumsum().min():
        lean = "too extreme (low ones too low, and high ones too high)"
    else:
        lean = "too moderate (low ones too high, and high ones too low)"

    return (
        f"The risks of {test['classes'][test['positive']]!r} are {lean}: they miss the observed "
        f"share by {number(mean_gap)} on average, which is more than chance explains."
    )


def _by_class(test: Target, level: float) -> str | None:
    (observed,), (expected,) = test.summed(class_totals), test.summed(_expected)
    more, fewer = np.maximum(observed, expected), np.minimum(observed, expected)
    surprise = np.where(more > _NOTABLE_RATIO * fewer, (more - fewer) ** 2 / more, 0)
    tests = len(observed) if test["multiclass"] else 1
    for position in np.argsort(-surprise, kind="stable")[:_MOST_CLASSES_TESTED].tolist():
        gaps = partial(_class_gaps, position)
        if surprise[position] and _clear_gaps(test.summed(gaps), level, tests).any():
            named = test["positive"] if is_risk(test) else position
            mean, share = (x[named] / observed.sum() for x in (expected, observed))
            return (
                f"The {'risks' if is_risk(test) else 'probabilities'} of "
                f"{test['classes'][named]!r} are too {'high' if mean > share else 'low'}: they "
                f"average {number(mean)}, but its share of the rows is {number(share)}, which is "
                "further off than chance explains."
            )
    return None


def findings(test: Target, ece: float, level: float) -> Iterator[Finding]:
    if is_risk(test):
        message = _by_class(test, level) or _by_risk(test, level)
    else:
        message = _by_confidence(test, ece, level)
        message = message or (_by_class(test, level) if "probabilities" in test else None)
    if message:
        remedy = "Try another calibrator." if test["calibrated"] else "Calibrate them: --calibrate."
        advice = f"Do not read the probabilities as they stand. {remedy}"
        yield Finding("MISCALIBRATION", "warning", message, advice)


def harm_findings(test: Target, threshold: float, level: float) -> Iterator[Finding]:
    """Where acting on the model has a lower net benefit than treating all, or none.

    It loses to the first if the untreated rows have events at over the threshold's rate, and to
    the second if the treated rows have them at under it.
    """
    sums = test.summed(partial(_threshold_gaps, threshold))
    clear, weight = _clear_gaps(sums, level, tests=1), test.summed(class_totals)[0].sum()
    for at, (whom, sign) in enumerate((("all", 1), ("none", -1))):
        if (loss := sign * sums[0][at] / weight / (1 - threshold)) > 1e-12:
            surely = "is more than" if clear[at] else "may be"
            yield Finding(
                "NO_NET_BENEFIT",
                "warning" if clear[at] else "note",
                f"At the threshold {threshold:g}, the model's net benefit is {number(loss)} below "
                f"that of treating {whom}, which {surely} chance.",
                "Calibrate the risks, or do not act on the model at this threshold.",
            )
