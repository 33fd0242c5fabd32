"""Turn typed documents into strict, schema-checked JSON and back."""

import json
from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any

from heldout.kernel.errors import BundleError, PluginError
from heldout.kernel.registry import registry
from heldout.kernel.schema import Schema
from heldout.kernel.structuring import structure, unstructure


def schema_of(document: object) -> Schema:
    for schema in registry().all("schema"):
        if schema.document is type(document):
            return schema  # type: ignore[no-any-return]
    raise PluginError(f"{type(document).__name__} has no schema. Return one from heldout_schemas.")


def as_data(document: object) -> dict[str, Any]:
    """Plain data that names its schema."""
    return {"schema": schema_of(document).key, **unstructure(document)}


def to_json(document: object) -> str:
    """Checked against its schema."""
    data = as_data(document)
    if found := list(problems(data, schema_of(document))):
        raise PluginError(f"A {data['schema']} document breaks its schema: {'; '.join(found[:5])}")
    return json.dumps(data, indent=1, allow_nan=False, ensure_ascii=False) + "\n"


def from_json(text: bytes | str, source: str) -> Any:
    """The typed document that the text holds."""
    try:
        data = json.loads(text, parse_constant=_refuse_constant)
    except (ValueError, RecursionError) as error:
        raise BundleError(f"{source} is not strict JSON: {error}.") from None
    if not isinstance(data, dict) or not isinstance(data.get("schema"), str):
        raise BundleError(f"{source} names no schema, so it is not a heldout document.")
    schema: Schema = registry().get("schema", data["schema"])
    if found := list(problems(data, schema)):
        raise BundleError("\n".join(f"{source}: {problem}" for problem in found))
    del data["schema"]
    return structure(data, schema.document or dict, source)


def problems(data: Mapping[str, Any], schema: Schema) -> Iterator[str]:
    for error in _validator(schema).iter_errors(data):
        yield f"{error.json_path}: {error.message:.200}"


@cache
def _validator(schema: Schema) -> Any:
    from jsonschema import Draft202012Validator
    from referencing import Registry

    # An empty registry fetches nothing.
    return Draft202012Validator(schema.definition, registry=Registry())


def _refuse_constant(name: str) -> None:
    raise ValueError(f"{name} is not a JSON number")
