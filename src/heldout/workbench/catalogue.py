"""The bundles below a folder, found and checked in the background."""

import hashlib
import os
import threading
from functools import lru_cache
from pathlib import Path

import attrs

from heldout.bundle.find import marks_bundle, walk
from heldout.bundle.load import load, read_summary
from heldout.evaluation.result import Evaluation
from heldout.kernel.results import Estimate
from heldout.support.errors import HeldoutError, InputError
from heldout.validation.api import validate


@attrs.frozen
class Headline:
    """The little of a summary that the list shows."""

    task: str
    metric: str | None
    estimate: Estimate | None
    rows: int
    leakage: str


@attrs.define(eq=False)
class Entry:
    """One bundle. Its fields fill in as the scan reaches it."""

    key: str
    """What addresses call it, so that no request ever supplies a path."""
    name: str
    folder: Path
    headline: Headline | None = None
    kind: str = "bundle"
    validity: str = "checking"
    problems: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()

    def confined(self) -> Path:
        if self.folder.resolve() != self.folder:
            raise InputError(f"{self.name} has become a link, and is not followed. Scan again.")
        return self.folder

    def summarise(self) -> None:
        try:
            x = read_summary(self.confined())
        except Exception:  # `check` says what is wrong
            return
        estimate = x.metrics.get(x.headline or "")
        self.headline = Headline(x.task, x.headline, estimate, x.rows, x.leakage)

    def check(self) -> None:
        if self.validity != "checking":
            return
        try:
            outcome = validate(self.confined())[0]  # any others lie deeper
        except HeldoutError as error:
            self.problems = (str(error),)
        else:
            self.kind = outcome.kind
            self.problems = tuple(map(str, outcome.problems))
            self.warnings = tuple(map(str, outcome.warnings))
        self.validity = "invalid" if self.problems else "valid"


@lru_cache(maxsize=4)
def opened(entry: Entry) -> Evaluation:
    return load(entry.confined())


class Catalogue:
    def __init__(self, root: Path) -> None:
        if not root.is_dir():
            raise InputError(f"{root} is not a folder. Name the folder that holds your bundles.")
        self.root = root.resolve()
        self.entries: dict[str, Entry] = {}
        self._scanner = threading.Thread()
        self._starting = threading.Lock()

    @property
    def scanning(self) -> bool:
        return self._scanner.is_alive()

    def scan(self) -> None:
        """Start afresh, unless a scan is under way."""
        with self._starting:
            if not self.scanning:
                self.entries = {}
                self._scanner = threading.Thread(target=self._scan, daemon=True)
                self._scanner.start()

    def wait(self) -> None:
        self._scanner.join()

    def _scan(self) -> None:
        """The cheapest work comes first, so that the list is soon of use."""
        for folder, names in walk(self.root):
            if marks_bundle(names):
                relative = folder.relative_to(self.root)
                name = os.fsencode(relative.as_posix() if relative.parts else folder.name)
                key = hashlib.sha256(os.fsencode(relative)).hexdigest()[:16]
                self.entries[key] = Entry(key, name.decode(errors="replace"), folder)
        for step in (Entry.summarise, Entry.check):
            for entry in self.entries.values():
                step(entry)
