"""Get weights and units to a learner, through whatever pipelines and searches wrap it."""

from collections.abc import Callable, Iterator
from typing import Any

from sklearn import config_context
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from heldout.kernel.function import parameters_of
from heldout.splitting.given import uses_groups
from heldout.support.arrays import Array


def _inside(estimator: Any) -> Iterator[Any]:
    yield estimator
    if hasattr(estimator, "get_params"):
        yield from (x for x in estimator.get_params().values() if hasattr(x, "fit"))


def holds_frozen(estimator: Any) -> bool:
    return any(isinstance(x, FrozenEstimator) for x in _inside(estimator))


def weight_keyword(learner: Any) -> str | None:
    """The keyword of `fit` by which sample weights reach the model itself."""
    if isinstance(learner, Pipeline):
        inner = weight_keyword(learner.steps[-1][1])
        return inner and f"{learner.steps[-1][0]}__{inner}"
    if has_fit_parameter(learner, "sample_weight"):
        return "sample_weight"
    if not any(x.kind == x.VAR_KEYWORD for x in parameters_of(learner.fit).values()):
        return None
    wrapped = [getattr(learner, name, None) for name in ("estimator", "regressor")]
    wrapped += [x for _, x in getattr(learner, "estimators", ())]
    keywords = {weight_keyword(x) for x in wrapped if hasattr(x, "fit")}
    return keywords.pop() if len(keywords) == 1 else None


def with_groups(learner: Any, features: Any, y: Array | None, groups: Array) -> dict[str, Any]:
    """Keywords for its `fit`. A learner's own grouped splitter is replaced by its folds."""
    while isinstance(learner, Pipeline):
        learner = learner.steps[-1][1]
    if uses_groups(cv := getattr(learner, "cv", None)):
        learner.cv = list(cv.split(features, y, groups))  # type: ignore[union-attr]
    return {"groups": groups} if has_fit_parameter(learner, "groups") else {}


def fit_weighted(fit: Callable[..., Any], learner: Any, weight: Array) -> None:
    try:
        fit(**{str(weight_keyword(learner)): weight})
    except ValueError as error:
        if "enable_metadata_routing" not in str(error):
            raise
        with config_context(enable_metadata_routing=True):  # the only way that newer wrappers know
            for inner in _inside(learner):
                if hasattr(inner, "set_fit_request") and has_fit_parameter(inner, "sample_weight"):
                    inner.set_fit_request(
                        sample_weight=not hasattr(inner, "transform") or hasattr(inner, "predict")
                    )
            fit(sample_weight=weight)
