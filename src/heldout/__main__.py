"""Start the command in a process of its own."""

import gc
import sys

import click

from heldout.cli.main import INTERRUPTED, main


def launch() -> None:
    # Searching the libraries' own objects for garbage, as they load and again at exit, would take
    # a fifth of a small run.
    gc.disable()
    try:
        main.get_command(click.Context(main), "".join(sys.argv[1:2]))
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
    gc.freeze()
    gc.enable()
    main(prog_name="heldout", windows_expand_args=False)  # or p_* would be taken for files


if __name__ == "__main__":
    launch()
