"""Progress of long work. Nothing is shown unless the caller installs a listener."""

from collections.abc import Callable, Iterable, Iterator
from contextvars import ContextVar
from typing import TypeVar

T = TypeVar("T")

listener: ContextVar[Callable[[str, int, int | None], None] | None] = ContextVar(
    "listener", default=None
)
"""Called with a stage's name, the steps done, and the steps in all where that is known."""


def track(steps: Iterable[T], stage: str, total: int | None = None) -> Iterator[T]:
    """Yield the `steps`, and report progress under the name `stage`, out of `total` if known.

    >>> sum(track(range(4), "Adding", 4))
    6
    """
    report = listener.get() or (lambda *_: None)
    report(stage, 0, total)
    for done, step in enumerate(steps, 1):
        yield step
        report(stage, done, total)
