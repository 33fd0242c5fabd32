"""heldout validate PATH..."""

import json

import click

from heldout.bundle.validate import Validation, validate
from heldout.cli.flags import json_flag
from heldout.cli.terminal import progress_bar
from heldout.cli.text import printable
from heldout.support.structuring import unstructure

_RECOMPUTED = {"no": "", "partly": ", partly recomputed", "fully": ", recomputed"}


@click.command("validate", params=[json_flag])
@click.argument("paths", metavar="PATH...", nargs=-1, required=True)
@click.option("--recompute", is_flag=True, help="Derive every result again, and compare.")
def command(paths: tuple[str, ...], recompute: bool, as_json: bool) -> None:
    """Check bundles, folders of them, zip archives, JSON documents and TOML configs.

    Exit status: 0 all are valid, 1 one is not, 2 nothing was found.
    """
    with progress_bar():
        outcomes = validate(*paths, recompute=recompute)
    invalid = sum(not outcome.valid for outcome in outcomes)
    if as_json:
        results = list(map(unstructure, outcomes))
        click.echo(json.dumps({"valid": not invalid, "results": results}, indent=1))
    else:
        for outcome in outcomes:
            _show(outcome)
        click.echo(f"{len(outcomes):,} checked, {invalid:,} invalid.")
    if invalid:
        raise click.exceptions.Exit(1)


def _show(outcome: Validation) -> None:
    """Lines are not wrapped, so that they can be searched."""
    status = click.style(*(("valid  ", "green") if outcome.valid else ("INVALID", "red")))
    about = outcome.kind + _RECOMPUTED[outcome.recomputed]
    click.echo(f"{status} {printable(outcome.path)} ({printable(about)})")
    for label, problems in (
        ("", outcome.problems),
        ("warning: ", outcome.warnings),
        ("not recomputed: ", outcome.not_recomputed),
    ):
        for problem in problems:
            click.echo(f"  {label}{printable(problem)}")
