"""Print an evaluation, and exit with its status."""

import json

import click

from heldout.cli.review import show_review
from heldout.cli.terminal import say, show_table
from heldout.evaluation.result import Evaluation
from heldout.kernel.documents import as_data
from heldout.support.wording import number, span

_MOST_METRICS = 30
_MOST_SLICES = 12


def finish(evaluation: Evaluation, out: str | None, as_json: bool) -> None:
    if as_json:
        click.echo(json.dumps(as_data(evaluation.summary), indent=1, allow_nan=False))
    else:
        _show_metrics(evaluation)
        _show_slices(evaluation)
        show_review(evaluation)
        if out:
            say()
            say(f"Saved to {out}")
    if not evaluation.passed:
        raise click.exceptions.Exit(1)


def _show_metrics(evaluation: Evaluation) -> None:
    summary = evaluation.summary
    size = f"{summary.rows:,} rows in {summary.units:,} units"
    say(f"{summary.task}: {size}; leakage check: {summary.leakage}", "bold")
    say()
    keys = list(summary.metrics)
    if not evaluation.config.options.get("metric"):
        # Values per class or variant are left to the bundle, unless they are all there is.
        plain = [key for key in keys if not summary.keys[key].qualifier]
        keys = plain if len(plain) > 3 else keys
    rows = [
        (key, number(x.value), span(x.low, x.high), x.reason or x.method or "")
        for key in keys[:_MOST_METRICS]
        for x in [summary.metrics[key]]
    ]
    show_table(["metric", "value", f"{summary.level * 100:g}% interval", "method"], rows, right=[1])
    if more := len(summary.metrics) - len(rows):
        say(f"{more:,} more values are in --json and in the bundle.", "dim")
    if summary.interval != "none":
        say(summary.interval_note, "dim")


def _show_slices(evaluation: Evaluation) -> None:
    if not evaluation.config.options.get("by"):
        return
    table, headline = evaluation.tables["metrics"], evaluation.summary.headline
    table = table[(table["scope"] == "slice") & (table["metric"] == headline)]
    for by, part in table.groupby("by", sort=False):
        say()
        rows = [
            (x["group"], f"{x['rows']:,}", number(x["value"]), span(x["low"], x["high"]))
            for x in part.head(_MOST_SLICES).to_dict("records")
        ]
        show_table([str(by), "rows", str(headline), "interval"], rows, right=[1, 2])
        if len(part) > _MOST_SLICES:
            say(f"{len(part) - _MOST_SLICES:,} more slices are in the bundle's metrics.csv.", "dim")
