"""heldout plugins"""

import json
from typing import Any

import attrs
import click

from heldout.cli.flags import json_flag
from heldout.cli.terminal import say
from heldout.kernel.registry import KINDS, registry
from heldout.support.errors import suggest

_PER_TASK = ("metric", "calibrator", "estimator")


@click.command("plugins", params=[json_flag])
def command(as_json: bool) -> None:
    """List the installed plugins and what they provide."""
    listed: list[dict[str, Any]] = []
    for plugin in registry().plugins:
        provides: dict[str, list[str]] = {}
        for entry in registry().entries:
            if entry.plugin is plugin:
                provides.setdefault(f"{entry.kind}s", []).append(entry.key)
        listed.append({**attrs.asdict(plugin), "provides": provides})
    if as_json:
        click.echo(json.dumps({"plugins": listed}, indent=1))
    for plugin_data in () if as_json else listed:
        say("{name} ({distribution} {version})".format(**plugin_data), "bold")
        if plugin_data["error"]:
            say(f"failed to load: {plugin_data['error']}", "red", indent=2)
        for kind, names in plugin_data["provides"].items():
            say(f"{kind}: {', '.join(dict.fromkeys(names))}", indent=2)
    _point_out_unknown_tasks()
    _refuse_names_claimed_twice()


def _point_out_unknown_tasks() -> None:
    tasks = [task.name for task in registry().all("task")]
    for entry in registry().entries:
        if entry.kind in _PER_TASK and entry.item.task not in (None, *tasks):
            message = (
                f"The {entry.kind} {entry.key!r} of plugin {entry.plugin.name!r} is never used: no "
                f"task {entry.item.task!r} is installed. {suggest(entry.item.task, tasks)}"
            )
            click.echo(message, err=True)


def _refuse_names_claimed_twice() -> None:
    """Raises PluginError, naming both owners."""
    for kind in KINDS:
        for task in registry().all("task") if kind in _PER_TASK else [None]:
            registry().all(kind, task)
