"""Check data against a JSON Schema.

jsonschema is the validator of record. It takes longer over a summary than computing one does, so
jsonschema-rs goes first, and may only accept.
"""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

from heldout.support.errors import PluginError


class Validator:
    """Neither library follows a reference out of the schema."""

    def __init__(self, definition: Mapping[str, Any]) -> None:
        self._definition = dict(definition)

    def check_schema(self) -> None:
        from jsonschema import Draft202012Validator, SchemaError

        try:
            Draft202012Validator.check_schema(self._definition)
        except SchemaError as error:
            raise PluginError(f"at {error.json_path}, {error.message:.200}.") from None

    def accepts_quickly(self, data: Any) -> bool:
        try:
            return bool(self._quick.is_valid(data))
        except ValueError:  # a faulty schema, or text that is not Unicode
            return False

    def faults(self, data: Any) -> Iterator[Any]:
        """jsonschema's errors. Raises PluginError where the schema itself is at fault."""
        if self.accepts_quickly(data):
            return
        from jsonschema import Draft202012Validator
        from referencing import Registry
        from referencing.exceptions import Unresolvable

        self.check_schema()
        try:
            yield from Draft202012Validator(self._definition, registry=Registry()).iter_errors(data)
        except (Unresolvable, RecursionError) as error:
            raise PluginError(f"a reference leads nowhere ({error!s:.200}).") from None

    @cached_property
    def _quick(self) -> Any:
        from jsonschema_rs import Draft202012Validator

        return Draft202012Validator(self._definition, offline=True)
