"""A fitted recipe and learner, and the mean of several."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from heldout.kernel.estimator import Axis, Facts, Learning, Outputs
from heldout.support.errors import InputError

Member = Sequence[tuple[str, Any]]
"""Fitted steps by name, the learner last."""


@contextmanager
def blamed_on(culprit: str) -> Iterator[None]:
    """Say where an estimator failed. Nested blocks add up to a path."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{culprit}: {error}") from error.__cause__
    except Exception as error:
        cause = f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0].rstrip('.')}."
        remedy = " Add an impute step to the recipe." if "contains NaN" in cause else ""
        raise InputError(f"{culprit} raised {cause}{remedy}") from error


def finite(before: Any, after: Any) -> Any:
    """Gives `after`, unless a step has divided by zero, which some learners would not notice."""
    if _has_gaps(after) and isinstance(before, np.ndarray) and not _has_gaps(before):
        raise InputError("finite values became NaN or infinite. Remove blank or constant rows.")
    return after


def _has_gaps(values: Any) -> bool:
    floats = isinstance(values, np.ndarray) and values.dtype.kind == "f"
    return floats and not np.isfinite(values).all()


def transform(name: str, step: Any, features: Any) -> Any:
    with blamed_on(name), np.errstate(divide="ignore", invalid="ignore"):
        return finite(features, step.transform(features))


def predict(members: Sequence[Member], features: Any, learning: Learning, facts: Facts) -> Outputs:
    """The members' mean answer. The last of them may change `features` in place."""
    answers = []
    for member in members:
        values = features if member is members[-1] else features.copy()
        for name, step in member[:-1]:
            values = transform(name, step, values)
        with blamed_on(member[-1][0]):
            answers.append(learning.predict(member[-1][1], values, facts))
    if len(answers) == 1:
        return answers[0]
    return {name: np.mean([answer[name] for answer in answers], axis=0) for name in answers[0]}


def axis_after(name: str, step: Any, axis: Axis, width: int) -> Axis:
    """The columns that a fitted step gives."""
    try:
        names = list(step.get_feature_names_out(np.array(axis.names, object)))
    except (AttributeError, TypeError, ValueError):
        names = list(axis.names) if width == len(axis.names) else list(map(str, range(width)))
    return axis.after(name, step, names)
