"""Derive command-line flags from an attrs class of options."""

import types
from typing import Any, Literal, get_args, get_origin, get_type_hints

import attrs
import click

from heldout.support.structuring import Columns

out_flag = click.Option(["--out"], metavar="DIR", help="Save a bundle in this new folder.")
verbose_flag = click.Option(["--verbose", "-v"], is_flag=True, help="Show every value and finding.")
json_flag = click.Option(["--json", "as_json"], is_flag=True, help="Print only JSON.")


junit_flag = click.Option(
    ["--junit"], metavar="FILE", help="Write a JUnit test case for each gate."
)
result_flags = [out_flag, junit_flag, json_flag, verbose_flag]


def flags_of(options: type) -> list[click.Parameter]:
    """One flag per field, the class's own before those it inherits. One not given yields None."""
    hints = get_type_hints(options)
    fields = sorted(attrs.fields(options), key=lambda field: field.inherited)
    return [_flag(field, hints[field.name]) for field in fields]


def given(values: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None and value != ()}


def _flag(field: Any, kind: Any) -> click.Option:
    name, text = field.name.replace("_", "-"), field.metadata.get("help", "")
    kind = tuple[str, ...] if kind == Columns else kind
    if get_origin(kind) is types.UnionType or type(None) in get_args(kind):
        kind = next(argument for argument in get_args(kind) if argument is not type(None))
    if kind is bool:
        both = f"--{name}/--no-{name}" if field.default else f"--{name}"
        return click.Option([both, field.name], is_flag=True, default=None, help=text)
    multiple = get_origin(kind) is tuple
    kind = get_args(kind)[0] if multiple else kind
    if field.default is attrs.NOTHING:
        text += " Required."
    elif field.default not in (None, ()):
        text += f" Default: {field.default}."
    choice = get_origin(kind) is Literal and click.Choice(get_args(kind), case_sensitive=False)
    return click.Option(
        [f"--{name}", field.name],
        type=choice or (kind if kind in (int, float) else str),
        multiple=multiple,
        help=text + " Repeatable." * multiple,
    )
