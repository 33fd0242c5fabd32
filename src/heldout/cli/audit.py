"""heldout audit TABLE"""

from typing import Any

import click

from heldout.bundle.folder import new_folder, refuse_existing
from heldout.cli.flags import flags_of, given, json_flag
from heldout.cli.terminal import progress_bar, say, show_table
from heldout.design.audit import enforce
from heldout.design.leakage import Leakage
from heldout.kernel.documents import to_json
from heldout.splitting.inspection import AuditOptions, inspect
from heldout.support.errors import listing
from heldout.support.paths import user_path
from heldout.support.structuring import structure


def _run(table: str, out: str | None, as_json: bool, **options: Any) -> None:
    if out:
        refuse_existing(user_path(out))
    with progress_bar():
        leakage = inspect(table, structure(given(options), AuditOptions))
    if out:
        with new_folder(user_path(out)) as scratch:
            (scratch / "leakage.json").write_bytes(to_json(leakage).encode())
    if as_json:
        click.echo(to_json(leakage), nl=False)
    else:
        _show(leakage)
    enforce(leakage)


def _show(leakage: Leakage) -> None:
    say(f"Leakage check: {leakage.status}", "bold")
    say()
    rows = [
        (
            x.level,
            x.status,
            f"{x.count:,}" if x.count else "",
            listing(x.examples, 3) or x.note or "",
        )
        for x in leakage.splits[0].checks
    ]
    show_table(["level", "status", "count", "examples"], rows, right=[2])
    for warning in leakage.warnings:
        say(f"Warning: {warning}", "yellow")


command = click.Command(
    "audit",
    params=[
        click.Argument(["table"]),
        *flags_of(AuditOptions),
        click.Option(["--out"], metavar="DIR", help="Save leakage.json in this new folder."),
        json_flag,
    ],
    callback=_run,
    help="Check folds or a split for leakage, and exit with 1 if there is any. TABLE is a file, "
    "- for standard input, or a folder that holds train/ and test/.",
)
