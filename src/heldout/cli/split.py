"""heldout split TABLE"""

from typing import Any

import click

from heldout.bundle.folder import refuse_existing
from heldout.cli.flags import flags_of, given, json_flag
from heldout.cli.terminal import progress_bar, say, show_table
from heldout.kernel.documents import to_json
from heldout.kernel.splitter import SplitOptions
from heldout.splitting.api import split
from heldout.splitting.split import Split
from heldout.support.paths import user_path

_MOST_FOLDS = 20


def _run(table: str, out: str | None, as_json: bool, **options: Any) -> None:
    if out:
        refuse_existing(user_path(out))
    with progress_bar():
        made = split(table, **given(options))
        if out:
            made.save(out)
    if as_json:
        click.echo(to_json(made.document()), nl=False)
    else:
        _show(made)
        say(f"Saved to {out}" if out else "Nothing was saved. Name a new folder with --out.")


def _show(made: Split) -> None:
    size = f"{made.rows:,} rows in {len(made.units) if made.units else made.rows:,} units"
    say(f"{made.options.method}: {size}; leakage check: {made.leakage.status}", "bold")
    say()
    rows = [
        (fold.label, f"{len(fold.train):,}", f"{len(fold.test):,}", len(fold.inner) or "")
        for fold in made.folds[:_MOST_FOLDS]
    ]
    show_table(["fold", "training rows", "test rows", "inner folds"], rows, right=[1, 2, 3])
    if len(made) > _MOST_FOLDS:
        say(f"And {len(made) - _MOST_FOLDS:,} more folds.", "dim")
    for warning in (*made.warnings, *made.leakage.warnings):
        say(f"Warning: {warning}", "yellow")
    say()


command = click.Command(
    "split",
    params=[
        click.Argument(["table"]),
        *flags_of(SplitOptions),
        click.Option(
            ["--out"], metavar="DIR", help="Save folds.csv and split.json in a new folder."
        ),
        json_flag,
    ],
    callback=_run,
    help="Make audited folds that keep each unit whole. TABLE is a file, or - for standard input.",
)
