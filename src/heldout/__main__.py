"""Start the command in a process of its own, and keep exit status 1 for failed checks."""

import gc
import io
import os
import signal
import sys
import traceback
from contextlib import suppress
from typing import Any

import click

from heldout.cli.main import INTERRUPTED, main
from heldout.support.errors import HeldoutError

_FAULT = 3


class _Output(io.FileIO):
    """click and rich would take a closed pipe for status 1, and a short write for success."""

    failed = False

    def write(self, data: Any) -> int:
        try:
            return len(data) if self.failed else super().write(data)
        except OSError as error:
            self.failed = True
            raise HeldoutError(f"The output cannot be written: {error.strerror}.") from None


def _terminate(number: int, _: Any) -> None:
    raise KeyboardInterrupt(128 + number)


def launch() -> None:
    os.environ.pop("MPLBACKEND", None)  # Jupyter's may not be installed here, and none is needed
    signal.signal(signal.SIGTERM, _terminate)
    try:
        _launch()
    except KeyboardInterrupt as stop:
        sys.exit(stop.args[0] if stop.args else INTERRUPTED)
    except Exception as error:
        deliberate = isinstance(error, HeldoutError | OSError | MemoryError)
        with suppress(OSError):
            click.echo(
                f"Error: {str(error) or 'Out of memory.'}"
                if deliberate
                else traceback.format_exc(),
                err=True,
            )
        sys.exit(HeldoutError.exit_status if deliberate else _FAULT)


def _launch() -> None:
    if sys.stdout is None:
        raise HeldoutError("Standard output is closed. Redirect it to a file.")
    if not sys.stdout.isatty():
        output = io.BufferedWriter(_Output(sys.stdout.fileno(), "w", closefd=False))
        sys.stdout = io.TextIOWrapper(output, sys.stdout.encoding)
    # Searching the libraries' own objects for garbage, as they load and again at exit, would take
    # a fifth of a small run.
    gc.disable()
    main.get_command(click.Context(main), "".join(sys.argv[1:2]))
    gc.freeze()
    gc.set_threshold(100_000)  # matplotlib and scikit-learn load later
    gc.enable()
    try:
        main(prog_name="heldout", windows_expand_args=False)  # or p_* would be taken for files
    finally:
        gc.freeze()
        sys.stdout.flush()


if __name__ == "__main__":
    launch()
