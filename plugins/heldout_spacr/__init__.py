"""spaCR's evaluation bundles, format 1: validate, recompute, load and export."""

from collections.abc import Callable, Mapping
from importlib import import_module
from typing import Any

from heldout.plugin import Format, Naming, Schema, hookimpl
from heldout_spacr.names import crop_fields

SCHEMAS = {name: Schema.shipped(f"spacr_{name}", 1) for name in ("manifest", "summary", "leakage")}


def _recognises(manifest: Mapping[str, Any]) -> bool:
    return "schema_version" in manifest or "leakage_passed" in manifest


def _on_demand(name: str) -> Callable[..., Any]:
    """The function of the same name as its module, imported when first called."""
    return lambda *given: getattr(import_module(f"{__name__}.{name}"), name)(*given)


@hookimpl
def heldout_schemas() -> list[Schema]:
    return list(SCHEMAS.values())


@hookimpl
def heldout_namings() -> list[Naming]:
    return [Naming("spacr", ("plate", "well", "field", "object"), crop_fields, "well")]


@hookimpl
def heldout_formats() -> list[Format]:
    return [Format("spacr", _recognises, *map(_on_demand, ("validate", "load", "export")))]
