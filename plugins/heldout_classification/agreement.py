"""Further metrics of decisions: F-beta, kappa, top k, grades and conformal sets."""

import math
from functools import partial
from typing import Any

import attrs
import numpy as np
from attrs import validators as check

from heldout.plugin import Array, Metric, Target, count, option
from heldout_classification import label_metrics as labels
from heldout_classification.decisions import pick

_HIGHER: dict[str, Any] = {"task": "classification", "better": "higher", "range": (0, 1)}
_LABELS = ("truth", "prediction")
_HIT_MISS_ALARM = [(1, 1, 1), (0, 1, 0), (0, 0, 1)]


@attrs.frozen
class _Beta:
    beta: float = option(
        "How many times recall counts as much as precision.", 1.0, validator=check.gt(0)
    )


def _f_beta(given: _Beta) -> Metric:
    def finish(hits: Array, true: Array, predicted: Array) -> Array:
        return (1 + given.beta**2) * hits / (given.beta**2 * true + predicted)

    return Metric.from_totals(
        "f_beta",
        finish,
        labels.true_positive,
        labels.actually_positive,
        labels.called_positive,
        needs=(*_LABELS, "positive"),
        outcomes=_HIT_MISS_ALARM,
        undefined="no row is positive or predicted so",
        description="F1 with recall weighed beta times as much as precision.",
        **_HIGHER,
    )


def _kappa(hits: Array, true: Array, predicted: Array) -> Array:
    rows = true.sum(axis=-1)
    by_chance = (true * predicted).sum(axis=-1) / rows
    possible = np.where(rows - by_chance > 1e-12 * rows, rows - by_chance, np.nan)  # or rounding
    return np.asarray((hits.sum(axis=-1) - by_chance) / possible)


@attrs.frozen
class _Top:
    k: int = option("How many of the likeliest classes count.", 2, validator=check.ge(1))


def _among_top(k: int, target: Target) -> Array:
    """As in scikit-learn, the later class wins a tie."""
    scores = target["score" if "score" in target else "probabilities"]
    own, later = (
        pick(scores, target["truth"])[:, None],
        np.arange(scores.shape[1]) > target["truth"][:, None],
    )
    return np.asarray(((scores > own) | ((scores == own) & later)).sum(axis=1) < k)


def _top_k(given: _Top) -> Metric:
    description = "Share of rows whose true class is among the k likeliest."
    tally = partial(_among_top, given.k)
    return Metric.share_of(
        "top_k_accuracy",
        tally,
        count,
        needs=["truth"],
        when=["scores", "multiclass"],
        description=description,
        **_HIGHER,
    )


def _grades_apart(target: Target) -> Array:
    return np.asarray(np.abs(target["truth"] - target["prediction"]))


def _squared_grades(target: Target) -> Array:
    return np.asarray(target.cached(_grades_apart) ** 2)


def _quadratic_kappa(squares: Array, true: Array, predicted: Array) -> Array:
    grades = np.arange(true.shape[-1])
    by_chance = (true + predicted) @ grades**2 - 2 * (true @ grades) * (
        predicted @ grades
    ) / true.sum(axis=-1)
    return np.asarray(
        1 - squares / np.where(by_chance > 1e-9 * true.sum(axis=-1), by_chance, np.nan)
    )


def _ranked_probability_score(target: Target) -> Array:
    cumulative = target["probabilities"].cumsum(axis=1)[:, :-1]
    happened = target["truth"][:, None] <= np.arange(cumulative.shape[1])
    return np.asarray(((cumulative - happened) ** 2).mean(axis=1))


_GRADES: dict[str, Any] = {"task": "classification", "when": ["ordinal"], "defined_by": ["classes"]}
_KAPPA: dict[str, Any] = {
    "better": "higher",
    "range": (-1, 1),
    "needs": _LABELS,
    "undefined": "every row has one class",
}
AGREEMENT_METRICS = [
    Metric.with_parameters(_f_beta, _Beta(2.0)),
    Metric.from_totals(
        "kappa",
        _kappa,
        labels.hits,
        labels.support,
        labels.predicted,
        task="classification",
        default=False,
        outcomes=_HIT_MISS_ALARM,
        description="Cohen's kappa: the share of possible agreement beyond chance.",
        **_KAPPA,
    ),
    Metric.with_parameters(_top_k, _Top()),
    Metric.from_totals(
        "quadratic_kappa",
        _quadratic_kappa,
        _squared_grades,
        labels.support,
        labels.predicted,
        description="Kappa with each mistake weighed by its squared distance in grades.",
        **(_GRADES | _KAPPA),
    ),
    Metric.mean_of_tally(
        "mean_grade_error",
        _grades_apart,
        better="lower",
        range=(0, math.inf),
        needs=_LABELS,
        description="Mean distance, in grades, between the true and the predicted one.",
        **_GRADES,
    ),
    Metric.mean_of_tally(
        "ranked_probability_score",
        _ranked_probability_score,
        better="lower",
        range=(0, 1),
        needs=("truth", "probabilities"),
        description="Mean squared error of the chances of each grade or lower.",
        **_GRADES,
    ),
    Metric.share_of(
        "set_coverage",
        lambda target: pick(target["set"], target["truth"]),
        count,
        task="classification",
        better="none",
        needs=("truth", "set"),
        description="Share of rows whose conformal set holds the true class.",
    ),
    Metric.mean_of_tally(
        "set_size",
        lambda target: target["set"].sum(axis=1),
        task="classification",
        better="lower",
        range=(0, math.inf),
        needs=["set"],
        defined_by=["nominal"],
        description="Mean number of classes in a conformal set.",
    ),
]
