"""The errors that heldout raises on purpose. Each message gives a cause and a remedy."""

from collections.abc import Iterable
from difflib import get_close_matches
from importlib import import_module
from itertools import islice
from types import ModuleType


class HeldoutError(Exception):
    """Base of every deliberate error. The command exits with its `exit_status`.

    >>> issubclass(heldout.LeakageError, heldout.HeldoutError)
    True
    """

    exit_status = 2


class InputError(HeldoutError, ValueError):
    """A table, option or config cannot be used as given.

    >>> InputError("No column is called 'y'. Check the name.").exit_status
    2
    """


class NeedsAllRowsError(InputError):
    """This cannot be done for a table that is read in parts."""


def needs_all_rows(what: str) -> NeedsAllRowsError:
    return NeedsAllRowsError(
        f"{what} needs all rows at once, and cannot be done in parts. "
        "Do without it, or give the table as one file or frame."
    )


class PluginError(HeldoutError):
    """A plugin broke its contract.

    >>> heldout.PluginError("The hook gave no list.").exit_status
    2
    """


class CheckError(HeldoutError):
    """The input was understood, and failed a check."""

    exit_status = 1


class LeakageError(CheckError):
    """Held-out rows share an identity with training rows.

    >>> heldout.LeakageError("Patient 7 is on both sides.").exit_status
    1
    """


class BundleError(CheckError):
    """A bundle or stored document is damaged or invalid.

    >>> BundleError("The checksum differs.").exit_status
    1
    """


def listing(names: Iterable[object], most: int = 8) -> str:
    """Quote `names` for a message, and at `most` this many.

    >>> listing("abc", most=2)
    "'a', 'b', ..."
    """
    shown = [repr(str(name)) for name in islice(names, most + 1)]
    return ", ".join(shown[:most]) + (", ..." if len(shown) > most else "")


def suggest(name: str, valid: Iterable[str]) -> str:
    """For a misspelt `name`, offer the nearest `valid` one, or else the choices.

    >>> suggest("acuracy", ["accuracy", "recall"])
    "Did you mean 'accuracy'?"
    """
    choices = {choice.casefold(): choice for choice in valid}
    if near := get_close_matches(name.casefold(), choices, n=1):
        return f"Did you mean {choices[near[0]]!r}?"
    return f"Choose from {listing(choices.values(), 20)}." if choices else "There are none."


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional `module`, or raise an InputError that names the `extra` that has it.

    >>> import_extra("sklearn", "train").__name__
    'sklearn'
    """
    try:
        return import_module(module)
    except ImportError as error:
        raise InputError(
            f"This needs {module}, which cannot be imported ({error}). "
            f'Install it with pip install ".[{extra}]" in the heldout folder.'
        ) from error
