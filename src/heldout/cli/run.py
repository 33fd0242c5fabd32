"""heldout run CONFIG"""

import click

from heldout.api import run
from heldout.cli.flags import json_flag, out_flag, verbose_flag
from heldout.cli.outcome import finish
from heldout.cli.terminal import progress_bar
from heldout.evaluation.config_file import read_config


@click.command("run", params=[out_flag, json_flag, verbose_flag])
@click.argument("config")
def command(config: str, out: str | None, as_json: bool, verbose: bool) -> None:
    """Run a TOML config. Its paths are relative to its own folder."""
    parsed = read_config(config)
    with progress_bar():
        evaluation = run(parsed, out)
    finish(evaluation, out or parsed.keys.out, as_json, verbose)
