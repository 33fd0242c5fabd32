"""heldout plugins"""

import json
from typing import Any

import attrs
import click

from heldout.cli.flags import json_flag
from heldout.cli.terminal import say
from heldout.kernel.metric import Metric
from heldout.kernel.registry import KINDS, clash, registry
from heldout.support.errors import InputError, PluginError, suggest

_PER_TASK = ("metric", "calibrator", "estimator")


@click.command("plugins", params=[json_flag])
@click.argument("name", required=False)
def command(name: str | None, as_json: bool) -> None:
    """List the installed plugins and what they provide.

    With the NAME of a plugin, a task or a metric, describe its metrics.
    """
    if name:
        _describe(name, as_json)
        return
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
    for kind in KINDS:
        for task in registry().all("task") if kind in _PER_TASK else [None]:
            for entries in registry().claims(kind, task).values():
                if len(entries) > 1:
                    raise PluginError(clash(entries))


def _describe(name: str, as_json: bool) -> None:
    tasks = {task.name: task for task in registry().all("task")}
    entries = [entry for entry in registry().entries if entry.kind == "metric"]
    metrics = [x.item for x in entries if name in (x.plugin.name, x.item.name)]
    metrics = registry().all("metric", tasks[name]) if name in tasks else metrics
    plugins = [plugin.name for plugin in registry().plugins]
    if not metrics and name not in plugins:
        known = [*plugins, *tasks, *(entry.item.name for entry in entries)]
        raise InputError(f"No plugin, task or metric is called {name!r}. {suggest(name, known)}")
    described = list(map(describe_metric, metrics))
    if as_json:
        click.echo(json.dumps({"metrics": described}, indent=1))
        return
    for about in described:
        say(about["name"], "bold")
        say(about["description"], indent=2)
        say("Range {range}; {direction}; {computed}.".format(**about), indent=2)
        for parameter, words in about["parameters"].items():
            say(f"{parameter}: {words}", indent=4)
    for given in registry().inputs(tasks[name]) if name in tasks else ():
        say(f"Input {given} ({' × '.join(given.axes) or 'a fact'}): {given.meaning}", "dim")
    if not described:
        say(f"The plugin {name} provides no metric.")


def describe_metric(metric: Metric) -> dict[str, Any]:
    directions = {"zero": "best at 0", "none": "no value is better"}
    usual = metric.default is not False
    return {
        "name": metric.title + f"[{metric.per}]" * bool(metric.per),
        "task": metric.task,
        "description": metric.description,
        "range": "{:g} to {:g}".format(*metric.range),
        "better": metric.better,
        "direction": directions.get(metric.better, f"{metric.better} is better"),
        "computed": "computed by default" if usual else "computed where it is named",
        "parameters": {
            x.name: x.metadata["help"]
            + (" Required." if x.default is attrs.NOTHING else f" Default: {x.default}.")
            for x in (attrs.fields(metric.options) if metric.options else ())
        },
    }
