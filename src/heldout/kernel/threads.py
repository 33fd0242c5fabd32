"""Threads for NumPy and Arrow work, which releases the interpreter lock."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

_WORTH_THREADS = 50_000
_MOST = 8
_NAME = "heldout"


def in_threads(work: Callable[[T], R], items: Iterable[T], size: int) -> Iterator[R]:
    """Map in order, on threads if each item touches `size` values and that repays them."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    nested = threading.current_thread().name.startswith(_NAME)
    if size < _WORTH_THREADS or nested or (cores or 1) == 1:
        yield from map(work, items)
        return
    context = copy_context()  # carries NumPy's error state
    pool = ThreadPoolExecutor(min(cores or 1, _MOST), _NAME)
    try:
        yield from pool.map(lambda item: context.copy().run(work, item), items)
    finally:
        pool.shutdown(cancel_futures=True)
