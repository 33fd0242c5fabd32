"""Metrics that are given as objects: a Metric, a function, or one of scikit-learn's scorers."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial, wraps
from typing import Any

import attrs

from heldout.kernel.function import parameters_of
from heldout.kernel.metric import Direction, Metric
from heldout.support.errors import InputError

_TAKING_METRICS = ("metric", "also", "tune_metric", "rank_by")


def take_metrics(options: dict[str, Any], task: str) -> dict[str, Metric]:
    """Replace each object among the options by its title, and give the metrics by those."""
    listed = {
        name: list(value) if isinstance(value, list | tuple) else [value]
        for name in _TAKING_METRICS
        if (value := options.get(name)) is not None and not isinstance(value, str)
    }
    objects = {
        id(x): x for many in listed.values() for x in many if isinstance(x, Metric) or callable(x)
    }
    if not objects:
        return {}
    column = options.get("column") or ()
    extras = [
        str(x).partition("=")[0].strip() for x in ([column] if isinstance(column, str) else column)
    ]
    made = {at: _metric_of(x, task, extras) for at, x in objects.items()}
    times = Counter(metric.title for metric in made.values())
    made = {at: x if times[x.title] == 1 else _told_apart(x) for at, x in made.items()}
    if twice := [x for x, n in Counter(x.title for x in made.values()).items() if n > 1]:
        raise InputError(
            f"Two metrics are called {twice[0]}. Give each function its own name, or build them "
            "with heldout.Metric.from_function."
        )
    for name, many in listed.items():
        titles = [made[id(x)].title if id(x) in made else x for x in many]
        options[name] = titles if isinstance(options[name], list | tuple) else titles[0]
    return {metric.title: metric for metric in made.values()}


def _metric_of(given: Any, task: str, extras: Sequence[str]) -> Metric:
    if isinstance(given, Metric):
        return given
    function, name, better = given, _name(given), _direction(given)
    if hasattr(given, "_score_func"):  # a scorer has no public way to its function
        function, better = _of_scorer(given), "higher"
        name = "neg_" * (given._sign < 0) + _name(given._score_func)
    further = list(parameters_of(function))[2:]
    needs = ["truth", "prediction", *(name for name in further if name in extras)]
    if needs[2:] != further[: len(needs) - 2]:
        raise InputError(f"{name} must take {needs[2]} straight after the truth and prediction.")
    return Metric.from_function(name, function, task=task, better=better, needs=needs)


def _of_scorer(scorer: Any) -> Callable[..., Any]:
    @wraps(scorer._score_func)
    def signed(*arguments: Any, **keywords: Any) -> Any:
        return scorer._sign * scorer._score_func(*arguments, **keywords)

    function: Any = partial(signed, **scorer._kwargs)
    function.response_method = scorer._response_method
    return function  # type: ignore[no-any-return]


def _name(function: Any) -> str:
    while isinstance(function, partial) and not hasattr(function, "__name__"):
        function = function.func
    name = getattr(function, "__name__", type(function).__name__)
    return re.sub(r"^(?=\d|$)", "metric_", re.sub(r"\W", "", name, flags=re.ASCII))


def _direction(function: Any) -> Direction:
    """By scikit-learn's rule for names. Any other function gets no verdicts."""
    name = _name(function)
    if name.endswith(("_score", "_corrcoef")):
        return (
            "higher"
            if str(getattr(function, "func", function).__module__).startswith("sklearn.")
            else "none"
        )
    return "lower" if name.endswith(("_loss", "_error", "_deviance")) else "none"


def _told_apart(metric: Metric) -> Metric:
    """By the keywords that were fixed, as in f1_score(average=macro)."""
    fixed = getattr(metric.function, "keywords", {}).items()
    written = ((name, re.sub(r"[^\w.+-]", "", str(x))) for name, x in fixed if x is not None)
    return attrs.evolve(metric, parameters=tuple(pair for pair in written if pair[1]))
