"""heldout export BUNDLE --format NAME --out DIR"""

import json

import click

from heldout.bundle.export import export
from heldout.cli.flags import json_flag
from heldout.cli.terminal import say


@click.command("export", params=[json_flag])
@click.argument("bundle")
@click.option("--format", "name", required=True, help="A format that heldout plugins lists.")
@click.option("--out", metavar="DIR", required=True, help="A new folder for the export.")
def command(bundle: str, name: str, out: str, as_json: bool) -> None:
    """Write a bundle in another tool's format."""
    notes = export(bundle, out, format=name)
    if as_json:
        click.echo(json.dumps({"out": out, "notes": notes}, indent=1))
        return
    for note in notes:
        say(f"Note: {note}")
    say(f"Saved to {out}")
