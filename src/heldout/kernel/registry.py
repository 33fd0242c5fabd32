"""Finds plugins through entry points, and looks up what they provide."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from importlib import metadata
from typing import Any

import attrs
import pluggy

from heldout.kernel import hookspecs
from heldout.kernel.calibrator import Calibrator
from heldout.kernel.decoder import Decoder
from heldout.kernel.estimator import Estimator
from heldout.kernel.foreign import Format
from heldout.kernel.metric import Metric
from heldout.kernel.schema import Schema
from heldout.kernel.splitter import Splitter
from heldout.kernel.task import Task
from heldout.support.errors import InputError, PluginError, suggest

KINDS: dict[str, type] = {
    "task": Task,
    "metric": Metric,
    "splitter": Splitter,
    "calibrator": Calibrator,
    "decoder": Decoder,
    "estimator": Estimator,
    "schema": Schema,
    "format": Format,
}


@attrs.frozen
class Plugin:
    name: str
    distribution: str
    version: str
    error: str | None = None
    """Why it provides nothing."""


@attrs.frozen(eq=False)
class Entry:
    kind: str
    key: str
    item: Any
    plugin: Plugin


@attrs.define(eq=False)
class Registry:
    plugins: list[Plugin] = attrs.field(factory=list)
    entries: list[Entry] = attrs.field(factory=list)

    @classmethod
    def from_entry_points(cls) -> Registry:
        found = cls()
        # heldout's own plugins go first only so that listings keep their order.
        points = metadata.entry_points(group="heldout")
        known = {
            point.dist: (point.dist.name, point.dist.version) for point in points if point.dist
        }
        origins = [known[point.dist] if point.dist else ("", "") for point in points]
        for origin, point in sorted(zip(origins, points, strict=True), key=_own_first):
            plugin = Plugin(point.name, *origin)
            try:
                found.add(point.load(), plugin)
            except (Exception, SystemExit) as error:  # one broken plugin must stop no other
                found.plugins.append(attrs.evolve(plugin, error=f"{type(error).__name__}: {error}"))
        return found

    def add(self, module: object, plugin: Plugin) -> None:
        """Call a plugin's hooks. Nothing is added unless all of them succeed."""
        manager = pluggy.PluginManager("heldout")
        manager.add_hookspecs(hookspecs)
        try:
            manager.register(module, plugin.name)
            manager.check_pending()
        except pluggy.PluginValidationError as error:
            hooks = ", ".join(f"heldout_{kind}s" for kind in KINDS)
            raise PluginError(f"{error}. The hooks take no arguments and are: {hooks}.") from None
        entries = []
        for kind, contract in KINDS.items():
            for items in getattr(manager.hook, f"heldout_{kind}s")():
                for item in items:
                    if not isinstance(item, contract):
                        raise PluginError(
                            f"heldout_{kind}s gave {item!r:.60}, not a {contract.__name__}."
                        )
                    entries.append(Entry(kind, _key(item), item, plugin))
        self.plugins.append(plugin)
        self.entries.extend(entries)

    def all(self, kind: str, task: Task[Any] | None = None) -> list[Any]:
        """Everything of a kind; with `task`, only what applies to that task."""
        return [entry.item for entry in self._unique(self._of(kind, task))]

    def get(self, kind: str, name: str, task: Task[Any] | None = None) -> Any:
        entries = self._of(kind, task)
        if named := [entry for entry in entries if entry.key.casefold() == name.casefold()]:
            return self._unique(named)[0].item
        failed = "".join(
            f" Plugin {plugin.name!r} failed to load ({plugin.error})."
            for plugin in self.plugins
            if plugin.error
        )
        choices = suggest(name, (entry.key for entry in entries))
        raise InputError(f"No installed plugin provides the {kind} {name!r}. {choices}{failed}")

    def owner(self, item: object) -> Plugin | None:
        return next((entry.plugin for entry in self.entries if entry.item is item), None)

    def _of(self, kind: str, task: Task[Any] | None) -> list[Entry]:
        family = [task] if task else []
        while family and family[-1].extends:
            family.append(self.get("task", family[-1].extends))
        names = {None, *(member.name for member in family)}  # None suits every task
        return [e for e in self.entries if e.kind == kind and (not task or e.item.task in names)]

    @staticmethod
    def _unique(entries: list[Entry]) -> list[Entry]:
        seen: dict[str, Entry] = {}
        for entry in entries:
            if (first := seen.setdefault(entry.key, entry)) is not entry:
                one, other = first.plugin, entry.plugin
                raise PluginError(
                    f"The {entry.kind} {entry.key!r} is claimed by both plugin {one.name!r} "
                    f"({one.distribution}) and plugin {other.name!r} ({other.distribution}). "
                    "Rename or uninstall one."
                )
        return entries


def _own_first(pair: tuple[tuple[str, str], metadata.EntryPoint]) -> tuple[bool, str]:
    return pair[0][0] != "heldout", pair[1].name


def _key(item: Any) -> str:
    if isinstance(item, Schema):
        return item.key
    return f"{item.name}[*]" if getattr(item, "per", None) else str(item.name)


_registries: list[Registry] = []


def registry() -> Registry:
    """The plugins in use, loaded on first call."""
    if not _registries:
        _registries.append(Registry.from_entry_points())
    return _registries[-1]


@contextmanager
def using(module: object, name: str = "local") -> Iterator[None]:
    """Add a plugin that is not installed, such as a notebook's, for the length of a block."""
    extended = Registry(list(registry().plugins), list(registry().entries))
    extended.add(module, Plugin(name, "not installed", "0"))
    _registries.append(extended)
    try:
        yield
    finally:
        _registries.remove(extended)
