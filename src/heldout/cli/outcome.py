"""Print an evaluation, and exit with its status."""

import json

import click

from heldout.cli.review import show_gates, show_review
from heldout.cli.terminal import say, show_table
from heldout.evaluation.brief import brief, metric_grid
from heldout.evaluation.result import Evaluation
from heldout.kernel.documents import as_data
from heldout.support import limits
from heldout.support.wording import number, span

_MOST_SLICES = 6


def finish(evaluation: Evaluation, out: str | None, as_json: bool, verbose: bool) -> None:
    if as_json:
        click.echo(json.dumps(as_data(evaluation.summary), indent=1, allow_nan=False))
    else:
        _show(evaluation, verbose)
        if out:
            say(f"Saved to {out}")
    if not evaluation.passed:
        raise click.exceptions.Exit(1)


def _show(evaluation: Evaluation, verbose: bool) -> None:
    summary, short = evaluation.summary, brief(evaluation.summary)
    say(short.verdict, "bold")
    for finding in (
        (x for x in summary.findings if x.severity == "warning") if verbose else short.warnings
    ):
        say(str(finding), "yellow")
    say()
    say(short.about)
    grid = metric_grid(summary, list(summary.metrics), methods=True) if verbose else short.metrics
    show_table(grid.header, grid.rows, right=[1])
    _show_slices(evaluation, limits.SLICES if verbose else _MOST_SLICES)
    if verbose:
        show_review(evaluation)
    show_gates(summary.gates)
    if short.rest and not verbose:
        say(f"--verbose shows {short.rest}.", "dim")


def _text(reason: object) -> str:
    return reason if isinstance(reason, str) else ""


def _show_slices(evaluation: Evaluation, most: int) -> None:
    if not evaluation.config.options.get("by"):
        return
    table, headline = evaluation.tables["metrics"], evaluation.summary.headline
    table = table[(table["scope"] == "slice") & (table["metric"] == headline)]
    for by, part in table.groupby("by", sort=False):
        say()
        if len(part) > most:  # the extremes, of which one is the worst
            ranked = part.sort_values("value", na_position="first", kind="stable")
            shown = ranked.iloc[[*range(most // 2), *range(-most // 2, 0)]]
        else:
            shown = part
        rows = [
            (
                x["group"],
                f"{x['rows']:,}",
                number(x["value"]),
                span(x["low"], x["high"]) or _text(x["reason"]),
            )
            for x in shown.to_dict("records")
        ]
        show_table([str(by), "rows", str(headline), "interval"], rows, right=[1, 2])
        if len(part) > most:
            say(f"These are the lowest and the highest of {len(part):,} slices.", "dim")
