"""heldout schema NAME"""

import json

import click

from heldout.config.files import config_schema
from heldout.kernel.registry import registry
from heldout.support.errors import InputError, suggest


@click.command("schema")
@click.argument("name", required=False)
def command(name: str | None) -> None:
    """Print a JSON Schema, or list them.

    NAME is a document (summary, or summary/1 for one version), or a task for its config's schema.
    """
    schemas = sorted(registry().all("schema"), key=lambda schema: (schema.name, schema.version))
    tasks = {task.name: task for task in registry().all("task")}
    known = {key: schema for schema in schemas for key in (schema.name, schema.key)}
    if name is None:
        click.echo("\n".join([*(schema.key for schema in schemas), *tasks]))
    elif name in known or name in tasks:
        definition = known[name].definition if name in known else config_schema(tasks[name])
        click.echo(json.dumps(definition, indent=1))
    else:
        raise InputError(f"There is no schema {name!r}. {suggest(name, [*known, *tasks])}")
