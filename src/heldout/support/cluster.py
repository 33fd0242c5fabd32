"""Reach a Dask cluster."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from heldout.support.errors import InputError, import_extra

_SECONDS_TO_CONNECT = 10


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
