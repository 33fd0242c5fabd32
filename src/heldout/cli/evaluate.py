"""heldout evaluate TASK TABLE"""

import inspect
from typing import Any

import click

from heldout.api import evaluate, save
from heldout.bundle.folder import refuse_existing
from heldout.cli.flags import flags_of, given, json_flag, out_flag, verbose_flag
from heldout.cli.main import Commands
from heldout.cli.outcome import finish
from heldout.cli.terminal import progress_bar
from heldout.kernel.registry import registry
from heldout.support.errors import listing
from heldout.support.paths import user_path


class _Tasks(Commands):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [task.name for task in registry().all("task")]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command:
        tasks = self.list_commands(ctx)
        if cmd_name.casefold() not in tasks and ("." in cmd_name or user_path(cmd_name).exists()):
            return _suggesting(cmd_name, tasks)
        task = registry().get("task", cmd_name)

        def run(table: str, out: str | None, as_json: bool, verbose: bool, **options: Any) -> None:
            if out:
                refuse_existing(user_path(out))
            with progress_bar():
                evaluation = evaluate(table, task.name, **given(options))
                if out:
                    save(evaluation, out)
            finish(evaluation, out, as_json, verbose)

        scheduler = click.Option(["--scheduler"], metavar="ADDRESS", help="Work on a Dask cluster.")
        params = [
            click.Argument(["table"]),
            *flags_of(task.options),
            scheduler,
            out_flag,
            json_flag,
            verbose_flag,
        ]
        about = (inspect.getdoc(task) or "").partition(">>>")[0]
        return click.Command(task.name, params=params, callback=run, help=about)


def _suggesting(file: str, tasks: list[str]) -> click.Command:
    @click.command(file, params=[json_flag], context_settings={"ignore_unknown_options": True})
    @click.argument("options", nargs=-1)
    def suggest(options: tuple[str, ...], as_json: bool) -> None:
        from heldout.cli.suggest import show_suggestion

        if options or not (file == "-" or user_path(file).exists()):
            raise click.UsageError(f"Name the task before the table: {listing(tasks, 20)}.")
        show_suggestion(file, None, None, as_json)

    return suggest


command = _Tasks(
    "evaluate",
    help="Score a table of predictions. TABLE is a file, a folder of Parquet files, or - for "
    "standard input. See heldout evaluate TASK --help.",
    subcommand_metavar="TASK TABLE [OPTIONS]",
)
