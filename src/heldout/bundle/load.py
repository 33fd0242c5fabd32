"""Open a bundle."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import cast

import attrs

from heldout.bundle.contents import Contents
from heldout.bundle.files import list_files
from heldout.bundle.find import bundle_at
from heldout.bundle.manifest import MANIFEST, Manifest, read_manifest
from heldout.evaluation.documents import Summary
from heldout.evaluation.result import Evaluation
from heldout.kernel.foreign import Format
from heldout.support.errors import InputError
from heldout.support.paths import user_path
from heldout.support.problem import ProblemError, raise_errors


def load(path: str | Path) -> Evaluation:
    """Open a bundle, or another tool's, checking its checksums and schemas.

    Parameters:
        path: Its folder.

    >>> table = {"y": [1.0, 2.0, 4.0], "mu": [1.5, 2.0, 3.0]}
    >>> result = heldout.evaluate(table, "regression", truth="y", prediction="mu", report=False)
    >>> heldout.load(heldout.save(result, "bundle")).metrics == result.metrics
    True
    """
    with opening(path) as (folder, manifest):
        if isinstance(manifest, Format):
            return cast(Evaluation, manifest.load(folder))
        return checked_contents(folder, manifest).evaluation()


def read_summary(path: str | Path) -> Summary:
    """A bundle's summary, checked, without reading its tables. Another tool's is loaded whole.

    Parameters:
        path: Its folder.

    >>> table = {"y": [1.0, 2.0, 4.0], "mu": [1.5, 2.0, 3.0]}
    >>> result = heldout.evaluate(table, "regression", truth="y", prediction="mu", report=False)
    >>> heldout.read_summary(heldout.save(result, "bundle")).headline
    'mse'
    """
    with opening(path) as (folder, manifest):
        if isinstance(manifest, Format):
            return cast(Evaluation, manifest.load(folder)).summary
        contents = Contents.of_one(folder, manifest, "summary.json")
        raise_errors(contents.problems)
        summary: Summary = contents.documents["summary"]
        return summary


def checked_contents(folder: Path, manifest: Manifest) -> Contents:
    contents = Contents.read(folder, manifest, keep=True)
    raise_errors(contents.problems)
    return contents


@contextmanager
def opening(path: str | Path) -> Iterator[tuple[Path, Manifest | Format]]:
    """Yields a bundle's folder and manifest. Problems in the block get the folder's name."""
    if (folder := bundle_at(user_path(path))) is None:
        cause = f"holds no {MANIFEST}" if os.path.lexists(path) else "does not exist"
        raise InputError(f"{path} {cause}. Name a bundle's folder, unpacked if it is zipped.")
    try:
        manifest, problems = read_manifest(folder)
        raise_errors(list_files(folder)[1] if isinstance(manifest, Format) else problems)
        yield folder, manifest
    except ProblemError as error:
        placed = (attrs.evolve(x, file=f"{folder}{os.sep}{x.file}") for x in error.problems)
        raise ProblemError(*placed) from None
