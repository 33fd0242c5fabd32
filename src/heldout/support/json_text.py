"""Strict JSON: no NaN, no repeated key and no endless nesting."""

import json
import math
from collections.abc import Iterable
from typing import Any

from heldout.support.problem import Problem, ProblemError

NESTING = 64


def parse_json(text: bytes | str, source: str, *, nan: bool = False) -> dict[str, Any]:
    """A JSON object. With `nan`, NaN and Infinity are let in, as None."""
    try:
        data = json.loads(
            text,
            parse_float=_finite,
            parse_constant=(lambda _: None) if nan else _finite,
            object_pairs_hook=_without_repeats,
        )
    except (ValueError, RecursionError) as error:
        raise ProblemError(Problem(source, "", f"this is not strict JSON: {error}.")) from None
    if not isinstance(data, dict):
        raise ProblemError(Problem(source, "$", "this is not a JSON object."))
    level: list[Any] = [data]
    for _ in range(NESTING):
        inside = (value.values() if type(value) is dict else value for value in level)
        if not (
            level := [value for many in inside for value in many if type(value) in (dict, list)]
        ):
            return data
    raise ProblemError(Problem(source, "$", f"this nests deeper than {NESTING} levels."))


def json_path(steps: Iterable[str | int]) -> str:
    return "$" + "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in steps)


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(f"{text:.30} is not a finite number")
    return number


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(members := dict(pairs)) < len(pairs):
        raise ValueError("an object gives a key twice")
    return members
