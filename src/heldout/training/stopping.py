"""Hand a learner the rows to stop on, under whichever keywords its library uses."""

from typing import Any

from sklearn.utils.validation import has_fit_parameter

from heldout.support.arrays import Array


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
