"""Derive a JSON Schema from an attrs class."""

import types
from collections.abc import Mapping
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

import attrs

DIALECT = "https://json-schema.org/draft/2020-12/schema"
_SIMPLE: dict[Any, str] = {
    str: "string",
    bool: "boolean",
    int: "integer",
    float: "number",
    types.NoneType: "null",
}


def json_schema(kind: type, *, typed_by_hand: bool = False) -> dict[str, Any]:
    """The schema of `kind`.

    A stored document has every key. One `typed_by_hand` may omit those with defaults, and give a
    single value where a list is allowed.
    """
    return {"$schema": DIALECT, **_shape(kind, typed_by_hand)}


def _shape(kind: Any, by_hand: bool) -> dict[str, Any]:
    origin, arguments = get_origin(kind), get_args(kind)
    if kind is Any:
        return {}
    if kind in _SIMPLE:
        return {"type": _SIMPLE[kind]}
    if origin is Literal:
        return {"enum": list(arguments)}
    if origin in (Union, types.UnionType):
        if all(argument in _SIMPLE for argument in arguments):
            return {"type": [_SIMPLE[argument] for argument in arguments]}
        return {"anyOf": [_shape(argument, by_hand) for argument in arguments]}
    if origin in (tuple, list):
        item = _shape(arguments[0], by_hand)
        array = {"type": "array", "items": item}
        return {"anyOf": [item, array]} if by_hand and origin is tuple else array
    if origin in (dict, Mapping):
        return {"type": "object", "additionalProperties": _shape(arguments[1], by_hand)}
    return _object(kind, by_hand)


def _object(kind: type, by_hand: bool) -> dict[str, Any]:
    hints, fields = get_type_hints(kind), attrs.fields(kind)
    properties = {field.name: _shape(hints[field.name], by_hand) for field in fields}
    for field in fields:
        if "help" in field.metadata:
            properties[field.name]["description"] = field.metadata["help"]
    return {
        "type": "object",
        "properties": properties,
        "required": [f.name for f in fields if not by_hand or f.default is attrs.NOTHING],
        "additionalProperties": False,
    }
