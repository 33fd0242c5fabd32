"""Reach a Dask cluster."""

import pickle
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from heldout.support.errors import InputError, import_extra

_SECONDS_TO_CONNECT = 10

_MOST_IN_A_TASK = 5_000_000


@contextmanager
def connected(scheduler: Any) -> Iterator[Any]:
    """A client for an address or a cluster. A client that is given is used, and left open."""
    distributed = import_extra("distributed", "dask")
    if isinstance(scheduler, distributed.Client):
        yield scheduler
        return
    try:
        client = distributed.Client(scheduler, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise InputError(
            f"The Dask scheduler {scheduler} cannot be reached ({error}). "
            "Start it, or give its address like tcp://host:8786."
        ) from None
    with client:
        yield client


def shared(client: Any, value: Any) -> Any:
    """A future of a `value` that many tasks need.

    A task unpickles it, so that a worker that lacks a package reports an error. A small value is
    part of that task, which Dask can run again if every worker dies. A large one would burden the
    scheduler, and is copied to each worker instead.
    """
    packed = import_extra("cloudpickle", "dask").dumps(value)
    if len(packed) > _MOST_IN_A_TASK:
        packed = client.scatter(packed, broadcast=True, hash=False)
    return client.submit(pickle.loads, packed, pure=False)
