"""Temperature scaling: softmax(log p / T), with the T that minimises the log loss.

The loss is convex in 1/T. Its derivatives are the cumulants of log p under the scaled
probabilities, so one pass over the rows gives a step of Halley's method.
"""

import math
from collections.abc import Mapping
from typing import Any

import attrs
import numpy as np
from attrs import validators as check

from heldout.plugin import POSITIVE_SHARE, Array, Target, structure

LOWEST, HIGHEST = 0.05, 20.0
_CELLS_PER_BLOCK = 40_000
_ROWS_FOR_A_START = 4_000
_MOST_STEPS = 200


@attrs.frozen
class _Fitted:
    temperature: float = attrs.field(validator=check.gt(0))
    floor: float = attrs.field(validator=POSITIVE_SHARE)
    warning: str | None = None


def floor_of(target: Target) -> float:
    """The least probability. One made from logits is exact, however small."""
    return float(np.finfo(float).tiny) if "logits" in target else 1e-12


def fit(target: Target) -> dict[str, Any]:
    fitted = {"temperature": 1.0, "floor": floor_of(target)}
    truth = target["truth"]
    if np.ptp(truth) == 0:
        return fitted | {"warning": "The fitting rows hold one class, so the temperature stays 1."}
    logs = _shifted_logs(target["probabilities"], fitted["floor"])
    on_truth = logs[truth, np.arange(len(truth))]
    weight = np.ones(len(truth)) if target.weight is None else target.weight / target.weight.mean()
    if on_truth.any():
        inverse = 1.0
        if (stride := len(truth) // _ROWS_FOR_A_START) > 3:
            sample = np.ascontiguousarray(logs[:, ::stride])
            inverse = _minimum(sample, on_truth[::stride], weight[::stride], inverse)
        fitted["temperature"] = 1 / _minimum(logs, on_truth, weight, inverse)
    elif logs.any():  # with no row wrong, sharper is always better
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


def _minimum(logs: Array, on_truth: Array, weight: Array, inverse: float) -> float:
    """The 1/T at which the slope is 0, or the bound towards which the loss keeps falling."""
    low, high, attained = 0.0, math.inf, float(np.sum(weight * on_truth))
    for _ in range(_MOST_STEPS):
        mean, curvature, skew = _cumulants(logs, weight, inverse)
        slope = mean - attained
        if slope == 0:
            break
        low, high = (low, inverse) if slope > 0 else (inverse, high)
        step = -slope / max(curvature, 1e-300)
        if abs(bend := step * skew / (2 * max(curvature, 1e-300))) < 0.5:
            step /= 1 + bend
        following = min(max(inverse + step, 1 / HIGHEST), 1 / LOWEST)
        if abs(following - inverse) < 1e-4 * inverse and (abs(bend) < 1e-3 or following == inverse):
            return following  # the error left is about the cube of the step
        inverse = following if low < following < high else math.sqrt(low * high)
    return inverse


def _cumulants(logs: Array, weight: Array, inverse: float) -> list[float]:
    """The first three, summed over the rows. Blocks keep the work in the processor's cache."""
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
    return list(totals.tolist())
