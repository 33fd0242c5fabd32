"""Temperature scaling: softmax(log p / T), with the T that minimises the log loss.

The loss is convex in 1/T. Its derivatives are the cumulants of log p under the scaled
probabilities, which add up over rows.
"""

import math
import warnings
from collections.abc import Mapping
from functools import cache, partial
from typing import Any

import attrs
import numpy as np
import scipy
from attrs import validators as check

from heldout.plugin import POSITIVE_SHARE, Array, Target, structure
from heldout_classification.label_metrics import class_totals

LOWEST, HIGHEST = 0.05, 20.0
_CELLS_PER_BLOCK = 40_000
_ROWS_FOR_A_START = 4_000


@attrs.frozen
class _Fitted:
    temperature: float = attrs.field(validator=check.gt(0))
    floor: float = attrs.field(validator=POSITIVE_SHARE)
    warning: str | None = None


def floor_of(target: Target) -> float:
    """The least probability. One made from logits is exact, however small."""
    return float(np.finfo(float).tiny) if target.facts.get("logits") else 1e-12


def fit(target: Target) -> dict[str, Any]:
    fitted = {"temperature": 1.0, "floor": floor_of(target)}
    if np.count_nonzero(target.summed(class_totals)[0]) == 1:
        return fitted | {"warning": "The fitting rows hold one class, so the temperature stays 1."}
    attained, varied = target.summed(_attained)
    if attained:
        fitted["temperature"] = 1 / _best_inverse(target)
    elif varied:  # with no row wrong, sharper is always better
        fitted["temperature"] = LOWEST
    if fitted["temperature"] <= LOWEST:
        why = "the fitting rows have hardly an error, so the result may be overconfident"
    elif fitted["temperature"] >= HIGHEST:
        why = "the predictions are far too confident, or say little about the fitting rows"
    else:
        return fitted
    return fitted | {
        "warning": f"The temperature hit its bound of {fitted['temperature']:g}: {why}."
    }


def apply(parameters: Mapping[str, Any], probabilities: Array) -> Array:
    fitted = structure(parameters, _Fitted, "parameters")
    scaled = _shifted_logs(probabilities, fitted.floor)
    # Rows that tie must still tie, on any machine. So the logs go onto a grid of 1e-11, and the
    # terms onto one on which their sum is exact in any order.
    scaled -= 2.0**16
    scaled += 2.0**16
    scaled /= fitted.temperature
    np.exp(scaled, out=scaled)
    grid = 2.0 ** math.ceil(math.log2(len(scaled)))
    scaled /= sum((row + grid) - grid for row in scaled)
    return scaled.T


def _shifted_logs(probabilities: Array, floor: float) -> Array:
    """Classes × rows, with 0 for each row's largest."""
    logs: Array = np.maximum(probabilities.T, floor, order="C", dtype=float)
    np.log(logs, out=logs)
    logs -= logs.max(axis=0)
    return logs


def _logs(target: Target) -> Array:
    return _shifted_logs(target["probabilities"], floor_of(target))


def _attained(target: Target) -> list[Any]:
    """The sum of the true classes' logs, and whether any row prefers one class to another."""
    logs = target.cached(_logs)
    return [np.sum(target.weights * logs[target["truth"], np.arange(target.rows)]), 1 * logs.any()]


def _best_inverse(target: Target) -> float:
    """The 1/T at which the slope is 0, or the bound towards which the loss keeps falling."""

    @cache
    def derivatives(inverse: float) -> tuple[float, float, float]:
        mean, curvature, skew = target.summed(partial(_cumulants, inverse))
        return float(mean - target.summed(_attained)[0]), float(curvature), float(skew)

    low, high = 1 / HIGHEST, 1 / LOWEST
    if target.rows > 3 * _ROWS_FOR_A_START:
        # Each step reads every row. From a sample's answer, Halley's method needs two or three.
        start = _best_inverse(target.sample(_ROWS_FOR_A_START))
        with warnings.catch_warnings(action="ignore"):
            steps = {"method": "halley", "xtol": 1e-4 * start, "maxiter": 5}
            near = scipy.optimize.root_scalar(
                derivatives, x0=start, fprime=True, fprime2=True, **steps
            )
        if near.converged and low < near.root < high:
            return float(near.root)
    if derivatives(low)[0] >= 0:
        return low
    if derivatives(high)[0] <= 0:
        return high
    return float(
        scipy.optimize.brentq(lambda inverse: derivatives(inverse)[0], low, high, xtol=1e-11)
    )


def _cumulants(inverse: float, target: Target) -> Array:
    """The first three, summed over the rows. Blocks keep the work in the processor's cache."""
    logs, weight = target.cached(_logs), target.weights
    totals, step = np.zeros(3), _CELLS_PER_BLOCK // len(logs) + 1
    for at in range(0, logs.shape[1], step):
        block = logs[:, at : at + step]
        terms = np.exp(block * inverse)
        total, moments = terms.sum(axis=0), []
        for _ in range(3):
            terms *= block
            moments.append(terms.sum(axis=0) / total)
        mean, square, cube = moments
        variance = square - mean * mean
        cumulants = (mean, variance, cube - mean * (3 * variance + mean * mean))
        totals += [np.sum(values * weight[at : at + step]) for values in cumulants]
    return totals
