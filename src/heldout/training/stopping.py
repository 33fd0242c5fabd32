"""Hand a learner the rows to stop on, in its library's words, and replay its stages."""

from collections.abc import Iterator
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np
from sklearn.utils.validation import has_fit_parameter

from heldout.support.arrays import Array

_METHODS = ("predict", "predict_proba", "decision_function")
_MOST_REPLAYED = 200
"""Where each stage is predicted from the start, the work grows as their number squared."""


def stages_of(learner: Any, features: Any) -> Iterator[tuple[int, Any]]:
    """Each stage's number, and a stand-in for the learner as it was then."""
    known = {
        x: getattr(learner, x) for x in ("classes_", "heldout_classes_") if hasattr(learner, x)
    }
    methods = [name for name in _METHODS if hasattr(learner, name)]
    staged = [name for name in methods if hasattr(learner, f"staged_{name}")]
    answers = zip(*(getattr(learner, f"staged_{name}")(features) for name in staged), strict=True)
    for number, own in enumerate(answers, 1):
        given = {name: partial(_given, x) for name, x in zip(staged, own, strict=True)}
        yield number, SimpleNamespace(**known, **given)
    if hasattr(learner, "get_booster"):  # XGBoost
        count, keyword = learner.get_booster().num_boosted_rounds(), "iteration_range"
    elif hasattr(learner, "booster_"):  # LightGBM
        count, keyword = learner.booster_.current_iteration(), "num_iteration"
    else:
        return
    for number in np.unique(np.linspace(1, count, _MOST_REPLAYED).round().astype(int)).tolist():
        upto = {keyword: (0, number) if keyword == "iteration_range" else number}
        yield (
            number,
            SimpleNamespace(**known, **{x: partial(getattr(learner, x), **upto) for x in methods}),
        )


def _given(answer: Any, _: Any) -> Any:
    return answer


def can_stop(learner: Any) -> bool:
    return any(has_fit_parameter(learner, key) for key in ("X_val", "eval_set"))


def stopping_keywords(
    learner: Any, features: Any, y: Array | None, weight: Array | None
) -> dict[str, Any]:
    """For the learner's `fit`. Where it has a switch for early stopping, this turns it on."""
    keywords: dict[str, Any]
    if has_fit_parameter(learner, "X_val"):
        keywords = {"X_val": features, "y_val": y}
        if hasattr(learner, "early_stopping"):
            learner.early_stopping = True
    else:  # LightGBM also takes eval_X and eval_y, but leaves text labels unencoded there
        keywords = {"eval_set": [(features, y)]}
    if weight is not None:
        weights = {
            "sample_weight_val": weight,  # scikit-learn
            "eval_sample_weight": [weight],  # LightGBM
            "sample_weight_eval_set": [weight],  # XGBoost
        }
        keywords |= {key: x for key, x in weights.items() if has_fit_parameter(learner, key)}
    return keywords
