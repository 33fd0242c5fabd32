"""Declare an option once, for flags, config keys, keywords and the config's schema."""

from typing import Any

import attrs
from attrs import validators as check

POSITIVE_SHARE = [check.gt(0), check.lt(1)]
SHARE = [check.ge(0), check.le(1)]


def option(
    help: str,
    default: Any = attrs.NOTHING,
    *,
    file: bool = False,
    validator: Any = None,
    converter: Any = None,
) -> Any:
    """Declare an option. With `file`, a value that names a file is relative to the config."""
    about = {"help": help, "file": file}
    return attrs.field(default=default, validator=validator, converter=converter, metadata=about)
