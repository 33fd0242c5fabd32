"""heldout plugins"""

import json
from typing import Any

import attrs
import click

from heldout.cli.flags import json_flag
from heldout.cli.terminal import say
from heldout.kernel.registry import KINDS, registry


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
    _refuse_names_claimed_twice()


def _refuse_names_claimed_twice() -> None:
    """Raises PluginError, naming both owners."""
    for kind in KINDS:
        per_task = kind in ("metric", "calibrator", "estimator")
        for task in registry().all("task") if per_task else [None]:
            registry().all(kind, task)
