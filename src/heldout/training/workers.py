"""Run pieces of a study locally or on a Dask cluster, and keep what is finished."""

import uuid
import zipfile
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import attrs
import joblib
import numpy as np

from heldout.support.cluster import connected, shared
from heldout.support.errors import InputError, import_extra
from heldout.support.paths import user_path
from heldout.support.progress import track
from heldout.training.model import blamed_on
from heldout.training.study import Result, Study

_SUFFIX = ".heldout-piece.npz"


@attrs.frozen(eq=False)
class WorkItem:
    label: str
    method: str
    arguments: tuple[Any, ...]


Numbered = tuple[int, WorkItem]
Runner = Callable[[Iterable[Numbered]], Iterable[tuple[int, Result]]]
"""Gives each result as soon as it is ready."""


def _work(study: Study, number: int, piece: WorkItem) -> tuple[int, Result]:
    with blamed_on(f"Training failed in {piece.label}"):
        return number, getattr(study, piece.method)(*piece.arguments)


@contextmanager
def runner(study: Study, jobs: int | None, scheduler: Any) -> Iterator[Runner]:
    if scheduler is not None:
        with _on_cluster(study, scheduler) as run:
            yield run
        return

    def locally(pieces: Iterable[Numbered]) -> Iterator[tuple[int, Result]]:
        backend, _ = joblib.parallel.get_active_backend()
        streams = backend.supports_return_generator
        parallel = joblib.Parallel(jobs, return_as="generator_unordered" if streams else "list")
        try:
            yield from parallel(joblib.delayed(_work)(study, *piece) for piece in pieces)
        except BrokenProcessPool as error:
            raise InputError(
                "A training process ran out of memory, crashed or could not load the model. "
                "Use fewer jobs; with one, the cause will show."
            ) from error

    yield locally


@contextmanager
def _on_cluster(study: Study, scheduler: Any) -> Iterator[Runner]:
    distributed = import_extra("distributed", "dask")
    with connected(scheduler) as client:
        common = shared(client, study)

        def run(pieces: Iterable[Numbered]) -> Iterator[tuple[int, Result]]:
            labels = {client.submit(_work, common, *p, pure=False): p[1].label for p in pieces}
            try:
                for future in distributed.as_completed(list(labels), loop=client.loop):
                    try:
                        yield future.result()
                    except InputError:
                        raise
                    except Exception as error:
                        raise InputError(
                            f"Training failed in {labels[future]}: Dask reports {error!r:.300}. "
                            "Check the workers' logs, and that they have the same packages."
                        ) from error
            finally:
                client.cancel(list(labels))

        yield run


@attrs.frozen
class Store:
    """Finished pieces, as arrays without pickles, named by a digest of all that went into them."""

    folder: Path
    digest: str

    def path(self, piece: WorkItem) -> Path:
        name = joblib.hash((self.digest, piece.method, piece.arguments), "sha1")
        return self.folder / f"{name}{_SUFFIX}"

    def read(self, path: Path) -> Result | None:
        try:
            with np.load(path, allow_pickle=False) as stored:
                return dict(stored)
        except (OSError, ValueError, EOFError, zipfile.BadZipFile):
            return None  # absent or damaged, and so done again

    def write(self, path: Path, result: Result) -> None:
        scratch = path.with_name(f"{uuid.uuid4().hex}.partial")
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            with scratch.open("wb") as file:
                np.savez(file, **result)  # type: ignore[arg-type]
            scratch.replace(path)
        except OSError as error:
            raise InputError(f"{self.folder} cannot be written: {error.strerror}.") from None
        finally:
            with suppress(OSError):
                scratch.unlink()


def has_pieces(folder: str | None) -> bool:
    return folder is not None and any(user_path(folder).glob(f"*{_SUFFIX}"))


def clear(folder: Path) -> None:
    """Remove the stored pieces, and the folder if it holds nothing else."""
    with suppress(OSError):
        for path in folder.glob(f"*{_SUFFIX}"):
            path.unlink()
        folder.rmdir()


def complete(
    pieces: Iterable[WorkItem], total: int, stage: str, run: Runner, store: Store | None
) -> list[Result]:
    """Every piece's result, in order. Those in the store are not run again."""
    results: dict[int, Result] = {}
    paths: dict[int, Path] = {}

    def unfinished() -> Iterator[Numbered]:
        for number, piece in enumerate(pieces):
            if store is not None:
                paths[number] = store.path(piece)
                if (found := store.read(paths[number])) is not None:
                    results[number] = found
                    continue
            yield number, piece

    waiting = unfinished() if store is None else list(unfinished())
    for number, result in track(run(waiting), stage, total - len(results)):
        results[number] = result
        if store is not None:
            store.write(paths[number], result)
    return [results[number] for number in range(total)]
