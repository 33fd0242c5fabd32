"""heldout migrate BUNDLE --out DIR"""

import json

import click

from heldout.bundle.migrate import migrate
from heldout.cli.flags import json_flag
from heldout.cli.terminal import say


@click.command("migrate", params=[json_flag])
@click.argument("bundle")
@click.option("--out", metavar="DIR", required=True, help="A new folder for the copy.")
def command(bundle: str, out: str, as_json: bool) -> None:
    """Copy a bundle, or a folder of them, into the newest format. The original stays as it is."""
    changes = migrate(bundle, out)
    if as_json:
        click.echo(json.dumps({"out": out, "changes": changes}, indent=1))
        return
    for line in changes or ["Every document already has the newest version known here."]:
        say(line)
    say(f"Saved to {out}")
