"""Make a new folder appear whole or not at all."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from heldout.support.errors import InputError

PARTIAL = ".heldout-partial-"


def refuse_existing(folder: Path) -> None:
    if os.path.lexists(folder):
        raise InputError(f"{folder} already exists, and is never overwritten. Name a new folder.")


def refuse_inside(folder: Path, bundle: Path) -> None:
    if folder.resolve().is_relative_to(bundle.resolve()):
        raise InputError(f"{folder} would be a stray in the bundle. Name a folder outside it.")


@contextmanager
def new_folder(folder: Path) -> Iterator[Path]:
    """Yields a scratch folder, which takes the final name once the block has succeeded."""
    refuse_existing(folder)
    scratch, kept = folder.with_name(f"{PARTIAL}{uuid.uuid4().hex}"), False
    try:
        scratch.mkdir(parents=True)
        yield scratch
        for path in scratch.rglob("*"):
            if path.is_file():
                with path.open("r+b") as file:
                    os.fsync(file.fileno())
        _sync(scratch)
        try:
            refuse_existing(folder)
            scratch.rename(folder)  # fails if another writer got there first
        except (OSError, InputError) as error:
            kept = True
            cause = f"{folder} already exists" if os.path.lexists(folder) else error
            raise InputError(f"{cause}. The finished work is in {scratch}: rename it.") from None
        _sync(folder.parent)
    except OSError as error:
        raise InputError(f"{folder} cannot be written: {error.strerror or error}.") from None
    finally:
        if not kept:
            shutil.rmtree(scratch, ignore_errors=True)


def _sync(folder: Path) -> None:
    """Its list of names must reach the disk too. Windows and some network drives cannot do so."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def replace_file(path: Path, data: bytes) -> None:
    """For a file that each run writes anew. It is never seen half written."""
    scratch = path.with_name(f"{PARTIAL}{uuid.uuid4().hex}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        scratch.write_bytes(data)
        scratch.replace(path)
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror or error}.") from None
    finally:
        with suppress(OSError):
            scratch.unlink()


@contextmanager
def new_file(path: Path) -> Iterator[Path]:
    """Claims a name that is free, and gives it up again if the block fails."""
    try:
        path.touch(exist_ok=False)
        try:
            yield path
        except BaseException:
            path.unlink()
            raise
    except FileExistsError:
        raise InputError(
            f"{path} already exists, and is never overwritten. Name a new file."
        ) from None
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror or error}.") from None
