"""From the arguments of a Python call to a table and plain options."""

from typing import Any

from heldout.evaluation.functions import take_metrics
from heldout.kernel.metric import Metric
from heldout.kernel.registry import registry
from heldout.support.errors import InputError, listing
from heldout.tables.inline import with_arrays

_FROM_SCIKIT_LEARN = {
    "y": "truth",
    "y_true": "truth",
    "y_pred": "prediction",
    "y_score": "score",
    "y_prob": "probabilities",
    "y_proba": "probabilities",
    "sample_weight": "weight",
    "groups": "unit",
    "pos_label": "positive",
    "labels": "classes",
    "X": "features",
    "estimator": "model",
    "cv": "splitter",
    "scoring": "metric",
    "metrics": "metric",
    "n_jobs": "jobs",
    "param_grid": "grid",
    "random_state": "seed",
}
_CALLS = {
    "evaluate": 'heldout.evaluate(task="classification", truth=y_true, prediction=y_pred), or '
    'heldout.evaluate(table, "classification", truth="y", prediction="guess") for a table',
    "train": 'heldout.train(task="classification", model=estimator, features=X, truth=y)',
}


def read_call(
    name: str, given: tuple[Any, ...], options: dict[str, Any], *more: type
) -> tuple[Any, str, dict[str, Metric]]:
    """The table, the task, and the metrics given as objects. The options are changed to name them.

    `given` holds the table, the task and any stray positional arguments.
    """
    table, task, *strays = given
    tasks = [own.name for own in registry().all("task")]
    if task is None and isinstance(table, str) and table.casefold() in tasks:
        table, task = None, table
    if (
        strays
        or not isinstance(task, str)
        or hasattr(table, "fit")
        or getattr(table, "ndim", 2) == 1
    ):
        cause = f"A {type(table).__name__} is not a table. " * (getattr(table, "ndim", 2) == 1)
        raise InputError(f"{cause}Call it as {_CALLS[name]}. The tasks are {listing(tasks, 20)}.")
    kind = registry().get("task", task)
    for key in options:
        if key in _FROM_SCIKIT_LEARN and not hasattr(kind.options, key):
            raise InputError(
                f"heldout's name for {key} is {_FROM_SCIKIT_LEARN[key]}, as in {_CALLS[name]}."
            )
    metrics = take_metrics(options, kind.name)
    table, changed = kind.read(table, dict(options))
    options.clear()
    options.update(changed)
    return with_arrays(table, options, kind.options, *more), kind.name, metrics
