"""Check bundles, trees of them, zip archives and single documents."""

import os
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

import attrs

from heldout.bundle.agreement import disagreements, option_problems
from heldout.bundle.archive import unpack_bundles
from heldout.bundle.contents import Contents
from heldout.bundle.files import list_files, read_json, unreadable
from heldout.bundle.find import bundle_at, find_bundles, marks_bundle, walk
from heldout.bundle.manifest import MANIFEST, OWN_DOCUMENTS, read_manifest
from heldout.bundle.recompute import recomputed_differences
from heldout.evaluation.config_file import read_config
from heldout.evaluation.documents import Config
from heldout.kernel.documents import from_data
from heldout.kernel.foreign import Format
from heldout.kernel.registry import registry
from heldout.support.errors import HeldoutError, InputError, listing
from heldout.support.paths import user_path
from heldout.support.problem import Problem, ProblemError, raise_errors
from heldout.support.progress import track
from heldout.support.structuring import structure

_WANTED = "Name a bundle, a folder or zip archive of them, a JSON document or a TOML config."


@attrs.frozen(kw_only=True)
class Validation:
    """The outcome for one bundle, archive or document."""

    path: str
    kind: str
    """"bundle", "document", "archive", "other", or another format's name, such as "spacr"."""
    valid: bool
    recomputed: Literal["no", "partly", "fully"] = "no"
    problems: tuple[Problem, ...] = ()
    warnings: tuple[Problem, ...] = ()
    not_recomputed: tuple[Problem, ...] = ()


def validate(*paths: str | Path, recompute: bool = False) -> list[Validation]:
    """Check stored results. Gives a Validation for each bundle or document that is found.

    Parameters:
        paths: Bundles, folders or zip archives of them, JSON documents and TOML configs.
        recompute: Also derive every result again from the stored inputs, and compare.

    >>> table = {"y": [1.0, 2.0, 4.0], "mu": [1.5, 2.0, 3.0]}
    >>> result = heldout.evaluate(table, "regression", truth="y", prediction="mu", report=False)
    >>> (outcome,) = heldout.validate(heldout.save(result, "bundle"), recompute=True)
    >>> outcome.valid, outcome.recomputed
    (True, 'fully')
    """
    expanded = [user_path(path) for path in paths]
    if absent := [path for path in expanded if not os.path.lexists(path)]:
        raise InputError(f"There is no file or folder {listing(absent)}. Check the path.")
    outcomes, barren = list[Validation](), list[Path]()
    for path in expanded:
        checks = list(_checks(path, recompute))
        here = [
            outcome for check in track(checks, "Validating", len(checks)) for outcome in check()
        ]
        outcomes += here
        barren += [] if here else [path]
    if not outcomes:
        raise InputError(f"No bundle was found in {listing(barren) or 'an empty list'}. {_WANTED}")
    nothing = Problem("", "", f"no bundle was found here. {_WANTED}")
    outcomes += [_outcome(path, "other", [nothing]) for path in barren]
    return list({(outcome.path, outcome.kind): outcome for outcome in outcomes}.values())


def _checks(path: Path, recompute: bool) -> Iterator[Callable[[], list[Validation]]]:
    if path.name == MANIFEST:
        path = bundle_at(path) or path
    if not path.is_dir():
        if path.suffix.lower() == ".zip" and path.is_file():
            yield partial(_archive, path, recompute)
        elif path.suffix.lower() in (".json", ".toml"):
            yield partial(_document, path)
        return
    closed: list[OSError] = []
    for folder, names in walk(path, closed.append):
        if marks_bundle(names):
            yield partial(_bundle, folder, recompute)
        for file in (folder / name for name in names if name.lower().endswith(".zip")):
            if file.is_file() and not file.is_symlink():
                yield partial(_archive, file, recompute)
    if closed:
        yield lambda: [_outcome(x.filename, "other", [unreadable(".", x)]) for x in closed]


def _bundle(folder: Path, recompute: bool) -> list[Validation]:
    kind, problems, finished = "bundle", list[Problem](), False
    try:
        manifest, problems = read_manifest(folder)
        if isinstance(manifest, Format):
            kind = manifest.name
            raise_errors(list_files(folder)[1])
            problems.extend(manifest.validate(folder, recompute))
        else:
            problems.extend(_own_problems(Contents.read(folder, manifest), recompute))
        finished = True
    except Exception as error:  # one bad bundle, or one faulty plugin, must not stop the scan
        problems += _problems_of(error, ".")
    return [_outcome(folder, kind, problems, recomputed=recompute and finished)]


def _own_problems(contents: Contents, recompute: bool) -> Iterator[Problem]:
    yield from contents.problems
    yield from contents.strays
    faults = {name: list(contents.check_table(name)) for name in contents.tables}
    yield from (problem for problems in faults.values() for problem in problems)
    yield from disagreements(contents, {name for name in faults if not faults[name]})
    if recompute:
        if contents.documents.keys() >= set(OWN_DOCUMENTS) and not any(faults.values()):
            yield from recomputed_differences(contents)
        else:
            yield Problem("", "", "nothing, since files cannot be read.", "not_recomputed")


def _archive(path: Path, recompute: bool) -> list[Validation]:
    with TemporaryDirectory(prefix="heldout-") as scratch:
        try:
            faults = unpack_bundles(path, Path(scratch))
        except ProblemError as error:
            return [_outcome(path, "archive", error.problems)]
        outcomes = [_outcome(path, "archive", faults)] if faults else []
        for folder in find_bundles(scratch):
            shown = str(path / folder.relative_to(scratch))
            outcomes += [
                attrs.evolve(outcome, path=shown) for outcome in _bundle(folder, recompute)
            ]
    return outcomes


def _document(path: Path) -> list[Validation]:
    problems: list[Problem] = []
    try:
        if path.suffix.lower() == ".toml":
            problems += _config_problems(path)
        elif isinstance(document := from_data(read_json(path), path.name), Config):
            problems += option_problems(document, path.name)
    except Exception as error:
        problems += _problems_of(error, path.name, f"{path}: ")
    return [_outcome(path, "document", problems)]


def _config_problems(path: Path) -> Iterator[Problem]:
    """Its keys and values are checked. The files that it names are not opened."""
    config = read_config(path)
    if config.keys.training is not None:
        settings = registry().get("schema", "training_settings/1").document
        try:
            structure(config.keys.training, settings, "training")
        except InputError as error:
            yield from _problems_of(error, path.name)
    config.options()


def _problems_of(error: Exception, file: str, prefix: str = "") -> Iterable[Problem]:
    if isinstance(error, ProblemError):
        return error.problems
    if isinstance(error, HeldoutError):
        return [Problem(file, "", line.removeprefix(prefix)) for line in str(error).splitlines()]
    return [Problem(file, "", f"the check itself failed: {error!r:.300}")]


def _outcome(
    path: str | Path, kind: str, problems: Iterable[Problem], *, recomputed: bool = False
) -> Validation:
    distinct = dict.fromkeys(problems)
    errors, warnings, left = (
        tuple(problem for problem in distinct if problem.kind == wanted)
        for wanted in ("error", "warning", "not_recomputed")
    )
    nothing = not recomputed or any(not problem.file for problem in left)
    return Validation(
        path=str(path),
        kind=kind,
        valid=not errors,
        recomputed="no" if nothing else "partly" if left else "fully",
        problems=errors,
        warnings=warnings,
        not_recomputed=left,
    )
