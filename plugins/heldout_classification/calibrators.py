"""Probability calibrators. Sigmoid and isotonic fit each class against the rest."""

from collections.abc import Callable, Mapping
from functools import cache, partial
from typing import Any

import attrs
import numpy as np
import scipy

from heldout.plugin import (
    POSITIVE_SHARE,
    Array,
    Calibrator,
    InputError,
    Table,
    Target,
    listing,
    structure,
)
from heldout_classification import temperature
from heldout_classification.binding import bind_classifier
from heldout_classification.label_metrics import class_totals
from heldout_classification.options import ClassificationOptions


@attrs.frozen
class _Line:
    slope: float
    intercept: float


@attrs.frozen
class _Sigmoids:
    curves: list[_Line | None]
    floor: float = attrs.field(validator=POSITIVE_SHARE)
    warning: str | None = None


@attrs.frozen
class _Knots:
    raw: list[float]
    calibrated: list[float]

    def __attrs_post_init__(self) -> None:
        sized = 0 < len(self.raw) == len(self.calibrated)
        if not sized or (np.diff(self.raw) <= 0).any():
            raise ValueError("raw must ascend, with a calibrated value for each")
        if (np.diff([0, *self.calibrated, 1]) < 0).any():
            raise ValueError("calibrated must ascend, from 0 to 1 at most")


@attrs.frozen
class _Steps:
    curves: list[_Knots | None]
    warning: str | None = None


def _curved_classes(classes: int) -> range:
    """Of two classes, the second's curve settles both."""
    return range(1 if classes == 2 else 0, classes)


def _fit_curves(target: Target, fit: Callable[[int], Any]) -> dict[str, Any]:
    present = target.summed(class_totals)[0] > 0
    curves, skipped = list[Any](), list[str]()
    for position in _curved_classes(len(present)):
        learnable = present[position] and present.sum() > 1
        curves.append(fit(position) if learnable else None)
        skipped += [] if learnable else [target["classes"][position]]
    if not skipped:
        return {"curves": curves}
    warning = f"All or none of the fitting rows are {listing(skipped)}, which got no curve."
    return {"curves": curves, "warning": warning}


def _apply_curves(curves: list[Any], raw: Array, apply: Callable[[int, Any], Array]) -> Array:
    positions = _curved_classes(raw.shape[1])
    if len(curves) != len(positions):
        raise ValueError(f"{raw.shape[1]} classes need {len(positions)} curves")
    result = np.array(raw, float, order="F")
    for position, curve in zip(positions, curves, strict=True):
        if curve is not None:
            result[:, position] = apply(position, curve)
    if len(positions) == 1:
        result[:, 0] = 1 - result[:, 1]
    else:
        result[result.sum(axis=1) == 0] = 1  # no class claims the row
        result /= result.sum(axis=1, keepdims=True)
    result[np.isnan(raw).any(axis=1)] = np.nan
    return result


def _log_odds(probabilities: Array, position: int, floor: float) -> Array:
    chance = probabilities[:, position]
    if probabilities.shape[1] == 2:
        rest = np.maximum(probabilities[:, 0], floor)
    else:
        rest = np.maximum(1 - chance, max(floor, np.finfo(float).eps))
    return np.asarray(np.log(np.maximum(chance, floor)) - np.log(rest))


def _fit_sigmoid(target: Target) -> dict[str, Any]:
    fitted = {"floor": temperature.floor_of(target), **_fit_curves(target, partial(_platt, target))}
    if any(curve and curve["slope"] < 0 for curve in fitted["curves"]):
        fitted.setdefault("warning", "A sigmoid's slope is negative, which reverses the ranking.")
    return fitted


def _platt(target: Target, position: int) -> dict[str, float]:
    """Logistic regression on a class's log odds. Platt's softened labels keep the slope finite."""
    totals = target.summed(class_totals)[0]
    yes = target.rows * totals[position] / totals.sum()
    no = target.rows - yes

    def odds(rows: Target) -> Array:
        return _log_odds(rows["probabilities"], position, temperature.floor_of(rows))

    def sums(line: tuple[float, float], rows: Target) -> list[Array]:
        terms = np.stack([rows.cached(odds) - centre, np.ones(rows.rows)])
        wanted = np.where(rows["truth"] == position, (yes + 1) / (yes + 2), 1 / (no + 2))
        fitted, share = np.array(line) @ terms, rows.weights / totals.sum()
        chance = scipy.special.expit(fitted)
        return [
            share @ (np.logaddexp(0, fitted) - wanted * fitted),
            terms @ (share * (chance - wanted)),
            (terms * (share * chance * (1 - chance))) @ terms.T,
        ]

    centre = target.summed(lambda rows: [rows.cached(odds).sum()])[0] / target.rows
    at = cache(lambda *line: target.summed(partial(sums, line)))
    line = scipy.optimize.minimize(
        lambda line: tuple(at(*line)[:2]),
        [0.0, np.log((yes + 1) / (no + 1))],
        method="trust-exact",
        jac=True,
        hess=lambda line: at(*line)[2],
        options={"gtol": 1e-7},
    ).x
    # The loss is too flat here to steer by, but one Newton step squares the error.
    line = line - np.linalg.lstsq(at(*line)[2], at(*line)[1], rcond=1e-12)[0]
    return {"slope": float(line[0]), "intercept": float(line[1] - line[0] * centre)}


def _apply_sigmoid(parameters: Mapping[str, Any], raw: Array) -> Array:
    fitted = structure(parameters, _Sigmoids, "parameters")

    def apply(position: int, line: _Line) -> Array:
        odds = _log_odds(raw, position, fitted.floor)
        return np.asarray(scipy.special.expit(line.slope * odds + line.intercept))

    return _apply_curves(fitted.curves, raw, apply)


def _fit_isotonic(target: Target) -> dict[str, Any]:
    def fit(position: int) -> dict[str, list[float]]:
        actual, weight = target["truth"] == position, target.weights
        raw, tied = np.unique(target["probabilities"][:, position], return_inverse=True)
        totals = np.bincount(tied, weight)
        pooled = scipy.optimize.isotonic_regression(
            np.bincount(tied, weight * actual) / totals, weights=totals
        )
        ends = np.union1d(pooled.blocks[:-1], pooled.blocks[1:] - 1)
        return {"raw": raw[ends].tolist(), "calibrated": pooled.x[ends].clip(0, 1).tolist()}

    return _fit_curves(target, fit)


def _apply_isotonic(parameters: Mapping[str, Any], raw: Array) -> Array:
    def apply(position: int, knots: _Knots) -> Array:
        return np.asarray(np.interp(raw[:, position], knots.raw, knots.calibrated))

    return _apply_curves(structure(parameters, _Steps, "parameters").curves, raw, apply)


def _bind(table: Table, options: ClassificationOptions, facts: Mapping[str, Any]) -> list[Target]:
    """Without labels, one column of probabilities cannot tell its classes: the frozen ones do."""
    spec = options.probabilities or options.logits
    pattern = isinstance(spec, str) and "*" in spec
    if not (pattern or options.classes or options.truth):
        options = attrs.evolve(options, classes=tuple(map(str, facts.get("classes", ()))))
    return [bind_classifier(table, options)]


def _calibrator(
    name: str,
    fit: Callable[[Target], Mapping[str, Any]],
    apply: Callable[[Mapping[str, Any], Array], Array],
) -> Calibrator:
    def fit_on_truth(target: Target) -> Mapping[str, Any]:
        if "truth" not in target:
            raise InputError("Fitting a calibrator needs truth. Name it, or a calibration file.")
        return fit(target)

    return Calibrator(
        name,
        "classification",
        "probabilities",
        fit_on_truth,
        apply,
        facts=["classes"],
        options=["abstain"],
        supersedes=["score"],
        bind=_bind,
    )


CALIBRATORS = [
    _calibrator("temperature", temperature.fit, temperature.apply),
    _calibrator("sigmoid", _fit_sigmoid, _apply_sigmoid),
    _calibrator("isotonic", _fit_isotonic, _apply_isotonic),
]
