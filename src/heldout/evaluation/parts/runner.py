"""Run a function over the parts, and add up its results. Dask does any scheduling."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from functools import reduce
from typing import Any, TypeVar

import attrs

from heldout.measure.merging import Collected, merge
from heldout.support.cluster import connected, shared
from heldout.support.progress import track
from heldout.support.threads import in_threads
from heldout.tables.parts import Part, pinned

R = TypeVar("R")


def over_parts(work: Callable[[Part], R], parts: Sequence[Part], scheduler: Any, stage: str) -> Any:
    """Results are merged in the parts' order, so that rounding does not depend on timing."""
    with ExitStack() as stack:
        if scheduler is None:
            results = in_threads(work, parts, size=10**9)
        else:
            results = _on_cluster(work, parts, stack.enter_context(connected(scheduler)))
        return reduce(merge, track(results, stage, len(parts)), None)


def steady(parts: Sequence[Part], scheduler: Any) -> Sequence[Part]:
    """Parts that refuse to give other rows later than they do now."""
    if not any(part.is_lazy for part in parts):
        return parts
    checked = over_parts(lambda part: Collected([pinned(part)]), parts, scheduler, "Reading").items
    return [attrs.evolve(part, read=own.read) for part, own in zip(parts, checked, strict=True)]


def _on_cluster(work: Callable[[Part], R], parts: Sequence[Part], client: Any) -> Iterator[R]:
    from dask import delayed

    common = shared(client, work)
    bare = [shared(client, attrs.evolve(part, content=None)) for part in parts]
    tasks = [delayed(_on)(common, own, part.content) for own, part in zip(bare, parts, strict=True)]
    futures = client.compute(tasks)[::-1]
    while futures:
        yield futures.pop().result()


def _on(work: Callable[[Part], R], part: Part, content: Any) -> R:
    return work(attrs.evolve(part, content=content))
