"""Print the review."""

from collections.abc import Sequence

from heldout.cli.terminal import say, show_table
from heldout.evaluation.result import Evaluation
from heldout.review import layout
from heldout.review.document import Gate

_MOST_ROWS = 9
_SHORT_LIMITATIONS = (
    "Limitations: scores cannot show that a model is useful, that nothing was chosen on all the "
    "data, or that the result holds for another population."
)


def show_review(evaluation: Evaluation) -> None:
    review, summary = evaluation.review, evaluation.summary
    shown = {summary.headline, *(result.metric for result in review.baselines)}
    rows = [x for x in review.performance if x.metric in shown and (x.gap is not None or x.folds)]
    _show(layout.performance_grid(rows, summary.level))
    _show(layout.baseline_grid(review.baselines))
    say()
    for finding in sorted(review.findings, key=lambda finding: finding.severity == "warning"):
        warns = finding.severity == "warning"
        say(f"{finding.code} ({finding.severity}): {finding.message}", "yellow" if warns else None)
        if finding.suggestion:
            say(finding.suggestion, "dim", indent=2)
    say(_SHORT_LIMITATIONS, "dim")
    say()
    say(review.verdict, "bold")
    show_gates(review.gates)


def show_gates(gates: Sequence[Gate]) -> None:
    if gates:
        say()
    for gate in gates:
        say(layout.gate_line(gate), "green" if gate.status == "passed" else "bold red")


def _show(grid: layout.Grid) -> None:
    if grid.rows:
        say()
        show_table(grid.header, grid.rows[:_MOST_ROWS])
    if len(grid.rows) > _MOST_ROWS:
        say(f"{len(grid.rows) - _MOST_ROWS:,} more are in the bundle's review.md.", "dim")
