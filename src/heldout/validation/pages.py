"""Write a bundle's review and report again from its results, and compare."""

import re
from collections.abc import Iterator

from heldout.bundle.contents import Contents
from heldout.bundle.manifest import MANIFEST
from heldout.comparison.document import Comparison
from heldout.evaluation.result import Evaluation
from heldout.kernel.registry import heldout_version, registry
from heldout.report.pages import pages_of
from heldout.support.problem import Problem
from heldout.validation.revisions import left

_PICTURE = re.compile(rb'data:image/svg\+xml;base64,[\w+/=]*|<meta name="generator"[^>]*>')
_GENERATOR = re.compile(rb'<meta name="generator"[^>]*>')


def page_problems(contents: Contents, stored: Evaluation | Comparison) -> Iterator[Problem]:
    files = contents.manifest.files.items()
    listed = [
        name
        for name, x in files
        if x.schema is None and x.columns is None and not name.endswith(MANIFEST)
    ]
    each = stored.evaluations.values() if isinstance(stored, Comparison) else [stored]
    writers = {contents.manifest.heldout_version, *(x.summary.revisions.release for x in each)}
    if writers != {heldout_version()} or not all(
        x in registry().plugins for own in each for x in own.plugins
    ):
        yield from (left(name, "", "another version wrote it.") for name in listed)
        return
    known = {schema.key: schema for schema in registry().all("schema")}
    for key, definition in contents.manifest.schemas.items():
        if key in known and definition != known[key].definition:
            yield Problem(MANIFEST, f"$.schemas.{key}", "this is not the schema of that name.")
    # A comparison's models are stored without reports, so their options do not tell of its own.
    fresh = pages_of(stored, report=isinstance(stored, Comparison) and "report.html" in listed)
    yield from (
        left(name, "", "heldout does not write this.") for name in listed if name not in fresh
    )
    for name, now in fresh.items():
        if name not in contents.digests:
            yield left(name, "", "the bundle lacks it.")
        elif (was := (contents.folder / name).read_bytes()) != now:
            same_words = _PICTURE.sub(b"", was) == _PICTURE.sub(b"", now)
            if same_words and _GENERATOR.findall(was) != _GENERATOR.findall(now):
                yield left(name, "", "its figures, which another Matplotlib or machine drew.")
            else:
                yield Problem(name, "", "this is not what the bundle's own results give.")
