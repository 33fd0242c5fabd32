"""Threads for NumPy and Arrow work, which releases the interpreter lock."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextvars import copy_context
from functools import cache
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

_WORTH_THREADS = 25_000
_MOST = 8
_NAME = "heldout"


def _cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, _MOST)


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One per process, since a forked child has none of its parent's threads."""
    return ThreadPoolExecutor(_cores(), _NAME)


def in_threads(work: Callable[[T], R], items: Iterable[T], size: int) -> Iterator[R]:
    """Map `work` over `items` in order: on threads, if each touches enough values (`size`).

    >>> list(in_threads(np.sum, [np.ones(3), np.ones(4)], size=4))
    [np.float64(3.0), np.float64(4.0)]
    """
    if size < _WORTH_THREADS or threading.current_thread().name.startswith(_NAME) or _cores() == 1:
        yield from map(work, items)
        return
    pool, pending = _pool(os.getpid()), deque[Future[R]]()
    try:
        for item in items:
            # The context carries NumPy's error state.
            pending.append(pool.submit(copy_context().run, work, item))
            if len(pending) > 4 * _MOST:  # results that wait hold memory
                yield _first(pending)
        while pending:
            yield _first(pending)
    finally:
        wait([future for future in pending if not future.cancel()])


def in_runs(work: Callable[[slice], R], rows: int, step: int) -> Iterator[R]:
    """Map `work` in order over slices of `step` of the `rows`, on threads if there are several.

    >>> list(in_runs(lambda rows: "abcde"[rows], rows=5, step=2))
    ['ab', 'cd', 'e']
    """
    runs = [slice(start, start + step) for start in range(0, rows, step)]
    return in_threads(work, runs, _WORTH_THREADS * (len(runs) > 1))


def _first(pending: deque[Future[R]]) -> R:
    result = pending[0].result()  # it stays listed until done, so that an interrupt waits for it
    pending.popleft()
    return result
