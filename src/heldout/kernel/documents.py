"""Turn typed documents into strict, schema-checked JSON and back."""

import json
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any

import attrs

from heldout.kernel.registry import registry
from heldout.kernel.schema import PlainDocument, Schema
from heldout.support.errors import InputError, PluginError
from heldout.support.json_text import json_path, parse_json
from heldout.support.problem import Problem, ProblemError, raise_errors
from heldout.support.structuring import structure, unstructure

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
    """The text of a `document`, whose class has a registered Schema, checked against that.

    >>> leakage = heldout.check_leakage({"fold": [1, 2]}, fold="fold")
    >>> to_json(leakage).splitlines()[1]
    ' "schema": "leakage/1",'
    """
    schema = schema_of(document)
    try:
        text = json.dumps(as_data(document), allow_nan=False, ensure_ascii=False)
    except (TypeError, ValueError) as error:
        raise PluginError(f"A {schema.key} document is not plain JSON: {error}.") from None
    data = json.loads(text)
    if problems := list(islice(schema_problems(data, schema, ""), 5)):
        raise PluginError(f"A {schema.key} document breaks its schema: {ProblemError(*problems)}")
    if len(text) < _MOST_TO_INDENT:
        text = json.dumps(data, indent=1, ensure_ascii=False)
    return text + "\n"


def from_json(text: bytes | str, source: str) -> Any:
    """The typed document that the `text` holds, in its newest version. Messages call it `source`.

    >>> text = '{"schema": "leakage/1", "status": "passed", "splits": [], "warnings": []}'
    >>> from_json(text, "leakage.json").status
    'passed'
    """
    return from_data(parse_json(text, source), source)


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
    """Each way in which plain `data` breaks a `schema`. The problems name the file `source`.

    >>> print(*schema_problems(1, Schema("own", 1, source={"type": "object"}), "own.json"))
    own.json: $: 1 is not of type 'object'.
    """
    try:
        for error in islice(schema.validator.faults(data), _MOST_PROBLEMS):
            message = error.message
            shown = message if len(message) < 200 else f"{message[:80]} ... {message[-120:]}"
            yield Problem(source, json_path(error.absolute_path), f"{shown}.")
    except PluginError as error:
        yield Problem(source, "$", f"this cannot be checked against {schema.key}: {error}")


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
    if key in embedded and not (owner and owner.built_in):
        return [Schema(name, int(digits), source=embedded[key])]
    if owner is None:
        raise refusal(f"no installed plugin provides {key!r:.80}. Install it, or upgrade heldout.")
    if int(digits) < known[-1].version:
        raise refusal(f"plugin {owner.name!r} has no schema {key}.")
    maker = "heldout" if owner.built_in else f"the plugin {owner.name!r}"
    raise refusal(f"{key} is newer than {known[-1].key}, the newest known here: upgrade {maker}.")


def _upgraded(data: dict[str, Any], old: Schema, new: Schema, source: str) -> dict[str, Any]:
    if new.upgrade is None or new.version != old.version + 1:
        raise PluginError(f"{source}: no upgrade leads from {old.key} to the next version.")
    try:
        data = {key: value for key, value in new.upgrade(data).items() if key != "schema"}
    except Exception as error:
        raise PluginError(f"{source}: the upgrade to {new.key} failed: {error!r}") from error
    problems = schema_problems({"schema": new.key, **data}, new, source)
    raise_errors(
        attrs.evolve(x, message=f"once upgraded to {new.key}, {x.message}") for x in problems
    )
    return data
