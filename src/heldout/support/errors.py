"""The errors that heldout raises on purpose. Each message gives a cause and a remedy."""

from collections.abc import Iterable
from difflib import get_close_matches
from importlib import import_module
from itertools import islice
from types import ModuleType


class HeldoutError(Exception):
    """Base of every deliberate error."""

    exit_status = 2


class InputError(HeldoutError, ValueError):
    """A table, option or config cannot be used as given."""


class NeedsAllRowsError(InputError):
    """This cannot be done for a table that is read in parts."""


class PluginError(HeldoutError):
    """A plugin broke its contract."""


class CheckError(HeldoutError):
    """The input was understood, and failed a check."""

    exit_status = 1


class LeakageError(CheckError):
    """Held-out rows share an identity with training rows."""


class BundleError(CheckError):
    """A bundle or stored document is damaged or invalid."""


def listing(names: Iterable[object], most: int = 8) -> str:
    """Quote the first few names."""
    shown = [repr(str(name)) for name in islice(names, most + 1)]
    return ", ".join(shown[:most]) + (", ..." if len(shown) > most else "")


def suggest(name: str, valid: Iterable[str]) -> str:
    """Offer the nearest valid name, or else the choices."""
    choices = {choice.casefold(): choice for choice in valid}
    if near := get_close_matches(name.casefold(), choices, n=1):
        return f"Did you mean {choices[near[0]]!r}?"
    return f"Choose from {listing(choices.values(), 20)}." if choices else "There are none."


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say which extra installs it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise InputError(
            f"This needs {module}, which cannot be imported ({error}). "
            f'Install it with pip install ".[{extra}]" in the heldout folder.'
        ) from error
