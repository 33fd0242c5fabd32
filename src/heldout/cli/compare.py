"""heldout compare BUNDLE BUNDLE..."""

import json
from typing import Any

import click

from heldout.api import compare
from heldout.cli.flags import flags_of, given, json_flag
from heldout.cli.review import show_gates
from heldout.cli.terminal import progress_bar, say, show_table
from heldout.evaluation.compare import CompareOptions
from heldout.kernel.documents import as_data
from heldout.kernel.key import Key
from heldout.review.comparison import Comparison, Pair
from heldout.review.phrases import size
from heldout.support.wording import chance, number, span

_MOST_METRICS = 30


@click.command("compare", params=[*flags_of(CompareOptions), json_flag])
@click.argument("bundles", nargs=-1, required=True, metavar="BUNDLE BUNDLE...")
def command(bundles: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Test the differences between models on the same rows: each bundle minus every later one."""
    with progress_bar():
        comparison = compare(*bundles, **given(options))
    if as_json:
        click.echo(json.dumps(as_data(comparison), indent=1, allow_nan=False))
    else:
        _show(comparison, every_key=bool(options["metric"]))
    if not comparison.passed:
        raise click.exceptions.Exit(1)


def _show(comparison: Comparison, every_key: bool) -> None:
    sample = size(comparison.rows, comparison.units)
    say(f"{comparison.task}: {sample}, matched by {comparison.aligned_by}", "bold")
    keys = list(comparison.differences)
    plain = [key for key in keys if not Key.parse(key).qualifier]
    keys = (keys if every_key or len(plain) <= 3 else plain)[:_MOST_METRICS]
    header = ["metric", "first", "second", "difference", f"{comparison.level * 100:g}% interval"]
    for pair in comparison.pairs:
        say()
        say(f"{pair.first} minus {pair.second}", "bold")
        rows = [_row(comparison, pair, key) for key in keys]
        show_table([*header, "p", "method", "first is"], rows, right=[1, 2, 3, 5])
    say()
    if more := len(comparison.differences) - len(keys):
        say(f"{more:,} more differences are in --json.", "dim")
    for note in comparison.notes:
        say(note, "dim")
    say()
    say(comparison.verdict, "bold")
    show_gates(comparison.gates)


def _row(comparison: Comparison, pair: Pair, key: str) -> list[str]:
    gap = pair.differences[key]
    estimates = (comparison.metrics[name].get(key) for name in (pair.first, pair.second))
    return [
        key,
        *(number(estimate.value if estimate else None) for estimate in estimates),
        number(gap.value),
        span(gap.low, gap.high),
        chance(gap.p_value),
        gap.reason or gap.method or "",
        gap.verdict if gap.verdict in ("better", "worse") else "",
    ]
