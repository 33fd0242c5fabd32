"""Turn typed documents into strict, schema-checked JSON and back."""

import json
import math
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from itertools import islice
from typing import Any

import attrs

from heldout.kernel.errors import InputError, PluginError
from heldout.kernel.problem import Problem, ProblemError, raise_errors
from heldout.kernel.registry import registry
from heldout.kernel.schema import PlainDocument, Schema
from heldout.kernel.structuring import structure, unstructure

NESTING = 64
_MOST_PROBLEMS = 1000
_MOST_TO_INDENT = 500_000  # characters; indenting is slow, and nobody reads more by eye


def schema_of(document: object) -> Schema:
    if isinstance(document, PlainDocument):
        return document.schema
    for schema in registry().all("schema"):
        if schema.document is type(document):
            return schema  # type: ignore[no-any-return]
    raise PluginError(f"{type(document).__name__} has no schema. Return one from heldout_schemas.")


def as_data(document: object) -> dict[str, Any]:
    """Plain data that names its schema."""
    data = document.data if isinstance(document, PlainDocument) else unstructure(document)
    return {"schema": schema_of(document).key, **data}


def to_json(document: object) -> str:
    """Checked against its schema."""
    schema = schema_of(document)
    try:
        text = json.dumps(as_data(document), allow_nan=False, ensure_ascii=False)
    except (TypeError, ValueError) as error:
        raise PluginError(f"A {schema.key} document is not plain JSON: {error}.") from None
    data = json.loads(text)
    if found := list(islice(schema_problems(data, schema, ""), 5)):
        raise PluginError(f"A {schema.key} document breaks its schema: {ProblemError(*found)}")
    if len(text) < _MOST_TO_INDENT:
        text = json.dumps(data, indent=1, ensure_ascii=False)
    return text + "\n"


def from_json(text: bytes | str, source: str) -> Any:
    """The typed document that the text holds, in its newest version."""
    return from_data(parse_json(text, source), source)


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
        inside = (one.values() if type(one) is dict else one for one in level)
        if not (level := [one for many in inside for one in many if type(one) in (dict, list)]):
            return data
    raise ProblemError(Problem(source, "$", f"this nests deeper than {NESTING} levels."))


def from_data(data: dict[str, Any], source: str, embedded: Mapping[str, Any] | None = None) -> Any:
    """Check the data, and upgrade it one version at a time.

    `embedded` has JSON Schemas by key, for documents whose plugin is not installed.
    """
    schema, *newer = _versions_from(data.get("schema"), source, embedded or {})
    raise_errors(schema_problems(data, schema, source))
    data = {key: value for key, value in data.items() if key != "schema"}
    for step in newer:
        data, schema = _upgraded(data, schema, step, source), step
    if schema.document is None:
        return PlainDocument(schema, data)
    try:
        return structure(data, schema.document, "")
    except InputError as error:
        lines = (line.removeprefix(": ") for line in str(error).splitlines())
        raise ProblemError(*(Problem(source, "$", line) for line in lines)) from None


def schema_problems(data: Any, schema: Schema, source: str) -> Iterator[Problem]:
    try:
        for error in islice(_validator(schema).iter_errors(data), _MOST_PROBLEMS):
            message = error.message
            shown = message if len(message) < 200 else f"{message[:80]} ... {message[-120:]}"
            yield Problem(source, json_path(error.instance_path), f"{shown}.")
    except ValueError as error:  # a faulty schema, or text that is not Unicode
        cause = str(error).partition("\n")[0]
        yield Problem(source, "$", f"this cannot be checked against {schema.key}: {cause:.200}.")


def json_path(steps: Iterable[str | int]) -> str:
    return "$" + "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in steps)


def _versions_from(key: Any, source: str, embedded: Mapping[str, Any]) -> list[Schema]:
    """The schema that a document names, then each newer one."""

    def refusal(message: str) -> ProblemError:
        return ProblemError(Problem(source, "$.schema", message))

    name, _, digits = key.rpartition("/") if isinstance(key, str) else ("", "", "")
    if not (name and digits.isdecimal() and len(digits) < 10):
        raise refusal('this names no schema, such as "summary/1", so it is no heldout document.')
    known = [schema for schema in registry().all("schema") if schema.name == name]
    known.sort(key=lambda schema: schema.version)
    for position, schema in enumerate(known):
        if schema.key == key:
            return known[position:]
    owner = registry().owner(known[-1]) if known else None
    if key in embedded and not (owner and owner.distribution == "heldout"):
        return [Schema(name, int(digits), source=embedded[key])]
    if owner is None:
        raise refusal(f"no installed plugin provides {key!r:.80}. Install it, or upgrade heldout.")
    if int(digits) < known[-1].version:
        raise refusal(f"plugin {owner.name!r} has no schema {key}.")
    maker = "heldout" if owner.distribution == "heldout" else f"the plugin {owner.name!r}"
    raise refusal(f"{key} is newer than {known[-1].key}, the newest known here: upgrade {maker}.")


def _upgraded(data: dict[str, Any], old: Schema, new: Schema, source: str) -> dict[str, Any]:
    if new.upgrade is None or new.version != old.version + 1:
        raise PluginError(f"{source}: no upgrade leads from {old.key} to the next version.")
    try:
        data = {key: value for key, value in new.upgrade(data).items() if key != "schema"}
    except Exception as error:
        raise PluginError(f"{source}: the upgrade to {new.key} failed: {error!r}") from error
    found = schema_problems({"schema": new.key, **data}, new, source)
    raise_errors(attrs.evolve(x, message=f"once upgraded to {new.key}, {x.message}") for x in found)
    return data


@lru_cache(maxsize=256)
def _validator(schema: Schema) -> Any:
    from jsonschema_rs import Draft202012Validator

    return Draft202012Validator(dict(schema.definition), offline=True)


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(f"{text:.30} is not a finite number")
    return number


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(found := dict(pairs)) < len(pairs):
        raise ValueError("an object gives a key twice")
    return found
