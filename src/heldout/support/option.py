"""Declare an option once, for flags, config keys, keywords and the config's schema."""

from collections.abc import Callable
from typing import Any, TypeVar

import attrs
from attrs import validators as check

T = TypeVar("T")

POSITIVE_SHARE = [check.gt(0), check.lt(1)]
SHARE = [check.ge(0), check.le(1)]


def option(
    help: str,
    default: Any = attrs.NOTHING,
    *,
    file: bool = False,
    columns: bool = False,
    validator: Any = None,
    converter: Any = None,
) -> Any:
    """Declare a field of an options class, which is then a flag, a config key and a keyword.

    Parameters:
        help: One sentence.
        default: Without one, the option is required.
        file: Whether a value may name a file, which is then relative to the config.
        columns: Whether a repeatable option names columns, and so takes arrays from Python.
        validator, converter: As for `attrs.field`.

    >>> @attrs.frozen(kw_only=True)
    ... class Own(Options):
    ...     margin: float = option("The error that is tolerated.", 0.1, validator=SHARE)
    >>> Own().margin
    0.1
    """
    about = {"help": help, "file": file, "columns": columns}
    return attrs.field(default=default, validator=validator, converter=converter, metadata=about)


def listing_options(options: type | None = None) -> Callable[[T], T]:
    """Fill a docstring's {options} with the help of each: by default, the decorated class's own."""

    def fill(documented: Any) -> Any:
        fields = (x for x in attrs.fields(options or documented) if options or not x.inherited)
        lines = "\n        ".join(f"{x.name}: {x.metadata['help']}" for x in fields)
        documented.__doc__ = (documented.__doc__ or "").replace("{options}", lines)
        return documented

    return fill
