"""heldout evaluate TASK TABLE"""

import inspect
from pathlib import Path
from typing import Any

import click

from heldout.api import evaluate, save
from heldout.bundle.folder import refuse_existing
from heldout.cli.flags import flags_of, given, json_flag, out_flag
from heldout.cli.outcome import finish
from heldout.cli.terminal import progress_bar
from heldout.kernel.registry import registry
from heldout.support.errors import listing


class _Tasks(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [task.name for task in registry().all("task")]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command:
        if "." in cmd_name and cmd_name not in (tasks := self.list_commands(ctx)):
            ctx.fail(f"Name the task before the table: {listing(tasks, 20)}.")
        task = registry().get("task", cmd_name)

        def run(table: str, out: str | None, as_json: bool, **options: Any) -> None:
            if out:
                refuse_existing(Path(out))
            with progress_bar():
                evaluation = evaluate(table, task.name, **given(options))
                if out:
                    save(evaluation, out)
            finish(evaluation, out, as_json)

        scheduler = click.Option(["--scheduler"], metavar="ADDRESS", help="Work on a Dask cluster.")
        params = [
            click.Argument(["table"]),
            *flags_of(task.options),
            scheduler,
            out_flag,
            json_flag,
        ]
        about = (inspect.getdoc(task) or "").partition(">>>")[0]
        return click.Command(task.name, params=params, callback=run, help=about)


command = _Tasks(
    "evaluate",
    help="Score a table of predictions. TABLE is a file, a folder of Parquet files, or - for "
    "standard input. See heldout evaluate TASK --help.",
    subcommand_metavar="TASK TABLE [OPTIONS]",
)
