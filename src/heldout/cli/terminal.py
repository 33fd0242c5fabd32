"""Tables and progress bars."""

import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache
from textwrap import fill
from typing import TYPE_CHECKING, Any

from heldout.cli.text import printable
from heldout.support.progress import listener

if TYPE_CHECKING:
    from rich.console import Console

_SECONDS_BEFORE_BAR = 1.0


def console() -> "Console":
    from rich.console import Console

    width = None if sys.stdout.isatty() else 110
    return Console(markup=False, highlight=False, emoji=False, width=width)


def say(text: str = "", style: str | None = None, indent: int = 0) -> None:
    screen, margin = console(), " " * indent
    wrapped = fill(
        printable(text),
        screen.width,
        initial_indent=margin,
        subsequent_indent=margin,
        break_long_words=False,
        break_on_hyphens=False,
    )
    screen.print(wrapped, style=style, soft_wrap=True)


def show_table(
    header: Sequence[str], rows: Iterable[Sequence[object]], right: Sequence[int] = ()
) -> None:
    """Print a table whose cells are plain text. `right` lists the columns of numbers."""
    from rich.table import Table
    from rich.text import Text

    table = Table(box=None, pad_edge=False, header_style="bold")
    for position, title in enumerate(header):
        table.add_column(
            Text(printable(title)),
            justify="right" if position in right else "left",
            overflow="fold",
        )
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    screen = console()
    for line in screen.render_lines(table, pad=False):
        text = Text.assemble(*((part.text, part.style or "") for part in line))
        text.rstrip()  # padding wraps in a narrower window, and in a log
        screen.print(text, soft_wrap=True)


@contextmanager
def progress_bar() -> Iterator[None]:
    """Show progress on standard error once the work has lasted a moment."""
    started, stages = time.monotonic(), dict[str, Any]()
    with ExitStack() as stack:

        @cache
        def bar() -> Any:
            from rich.console import Console
            from rich.progress import Progress

            return stack.enter_context(Progress(console=Console(stderr=True), transient=True))

        def report(stage: str, done: int, total: int | None) -> None:
            if total != 1 and time.monotonic() - started > _SECONDS_BEFORE_BAR:
                if stage not in stages:
                    stages[stage] = bar().add_task(stage)
                bar().update(stages[stage], completed=done, total=total, visible=done != total)

        if sys.stderr.isatty():
            stack.callback(listener.reset, listener.set(report))
        yield
