"""Strict conversion between plain data and attrs classes.

cattrs' defaults read "false" as true, cut 2.9 to 2 and drop unknown keys; none of that is allowed.
"""

import math
import os
from collections.abc import Iterator, Mapping
from numbers import Integral, Real
from typing import Any, Literal, TypeAlias, TypeVar, get_args, get_origin

import attrs
import cattrs
from cattrs.errors import (
    ClassValidationError,
    ForbiddenExtraKeysError,
    IterableValidationError,
)

from heldout.support.errors import InputError, listing, suggest

T = TypeVar("T")
_origin: Any = get_origin

Columns: TypeAlias = str | tuple[str, ...] | None
"""The type of an option that names one column, a pattern, or a list of columns."""


def _text(value: Any, _: Any) -> str:
    if isinstance(value, str | os.PathLike):
        return str(value)
    # A class or column may be typed as 1 or true.
    if isinstance(value, bool | Real) or type(value).__name__ == "bool":
        return str(value).lower()
    if hasattr(value, "shape"):
        raise ValueError("expected a name, got the values. Put them in the table, as a column")
    raise ValueError(f"expected text, got {value!r:.60}")


def _flag(value: Any, _: Any) -> bool:
    if not isinstance(value, bool):
        raise ValueError(f"expected true or false, without quotes, got {value!r:.60}")
    return value


def _whole(value: Any, _: Any) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise ValueError(f"expected a whole number, got {value!r:.60}")
    return int(value)


def _number(value: Any, _: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not math.isfinite(value):
        raise ValueError(f"expected a finite number, got {value!r:.60}")
    return float(value)


def _choice(value: Any, kind: Any) -> Any:
    for choice in get_args(kind):
        if str(choice).casefold() == str(value).casefold():
            return choice
    raise ValueError(f"expected one of {listing(get_args(kind))}, got {value!r:.60}")


def _repeatable(kind: Any, converter: cattrs.Converter) -> Any:
    as_list = converter.get_structure_hook(list[get_args(kind)[0]])  # type: ignore[misc]

    def build(value: Any, _: Any) -> tuple[Any, ...]:
        if isinstance(value, Mapping) and get_args(kind)[0] is str:  # as in relabel={-1: 0}
            value = [f"{_text(old, str)}={_text(new, str)}" for old, new in value.items()]
        many = hasattr(value, "__iter__") and not isinstance(value, str | Mapping)
        return tuple(as_list(value if many else [value], None))

    return build


def _columns(value: Any, _: Any) -> str | tuple[str, ...] | None:
    if not isinstance(value, list | tuple):
        return value if value is None else _text(value, str)
    names = tuple(_text(name, str) for name in value)
    return names[0] if len(names) == 1 else names or None


_converter: Any = cattrs.Converter(
    forbid_extra_keys=True, unstruct_collection_overrides={tuple: list}
)
_converter.register_structure_hook(str, _text)
_converter.register_structure_hook_func(lambda kind: kind == Columns, _columns)
_converter.register_structure_hook(bool, _flag)
_converter.register_structure_hook(int, _whole)
_converter.register_structure_hook(float, _number)
_converter.register_structure_hook_func(lambda kind: _origin(kind) is Literal, _choice)
_converter.register_structure_hook_factory(
    lambda kind: _origin(kind) is tuple and get_args(kind)[1:] == (...,), _repeatable
)


def structure(data: Any, kind: type[T], source: str = "options") -> T:
    """Build an attrs class from plain data, or raise one error that lists every problem.

    Parameters:
        data: As JSON or TOML would give it.
        kind: The class.
        source: What messages call the data.

    >>> structure({"unit": "patient"}, Options).unit
    ('patient',)
    """
    if attrs.has(kind) and not isinstance(data, Mapping):
        raise InputError(f"{source}: expected a table of keys and values, got {data!r:.60}.")
    for field in attrs.fields(kind) if attrs.has(kind) else ():
        if field.metadata.get("file") and isinstance(data.get(field.name), bool):
            raise InputError(
                f"{source}: {field.name} is no switch. Give it a name, or leave it out."
            )
    try:
        built: T = _converter.structure(data, kind)
    except (cattrs.BaseValidationError, ValueError, TypeError) as error:
        raise InputError("\n".join(f"{source}: {line}" for line in _problems(error, ""))) from None
    return built


def unstructure(value: Any) -> Any:
    """Turn a `value` that holds attrs instances into JSON-ready data.

    >>> unstructure(Finding("FEW_ROWS", "note", "There are few rows."))["code"]
    'FEW_ROWS'
    """
    return _converter.unstructure(value)


def _problems(error: BaseException, path: str) -> Iterator[str]:
    where = f"{path.lstrip('.')}: " if path else ""
    if isinstance(error, ClassValidationError):
        named, others = error.group_exceptions()
        for inner, note in named:
            yield from _problems(inner, f"{path}.{note.name}")
        for inner in others:
            yield from _problems(inner, path)
    elif isinstance(error, IterableValidationError):
        for inner, item in error.group_exceptions()[0]:
            yield from _problems(inner, f"{path}[{item.index!r}]")
    elif isinstance(error, ForbiddenExtraKeysError):
        for key in sorted(map(str, error.extra_fields)):
            yield f"{where}unknown key {key!r}. {suggest(key, attrs.fields_dict(error.cl))}"
    elif isinstance(error, KeyError):
        yield f"{where}this is required. Add it."
    elif isinstance(error, AttributeError | TypeError):
        yield f"{where}expected a table of keys and values."
    else:
        yield f"{where}{str(error).rstrip('.')}."
