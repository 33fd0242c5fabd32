"""The page of an evaluation, from top to bottom."""

from functools import partial

from matplotlib.figure import Figure

from heldout.evaluation.documents import Summary
from heldout.evaluation.result import Evaluation
from heldout.kernel.registry import registry
from heldout.report.blocks import MOST_ROWS, Bullets, Findings, Page, State, Tile, pictures
from heldout.report.leakage import leakage_blocks
from heldout.report.metrics import interval_name, metric_blocks
from heldout.report.provenance import provenance_blocks
from heldout.report.review import baseline_blocks, fit_blocks, gate_blocks, sample_blocks
from heldout.report.slices import slice_blocks
from heldout.support.wording import counted, number, span


def task_figures(evaluation: Evaluation) -> dict[str, Figure]:
    return dict(registry().get("task", evaluation.task).figures(evaluation))


def evaluation_page(evaluation: Evaluation) -> Page:
    summary, review = evaluation.summary, evaluation.review
    return Page(
        title=f"Held-out evaluation: {summary.task}",
        subtitle=", ".join(source.name for source in evaluation.inputs[:3]),
        verdict=summary.verdict,
        tiles=_tiles(evaluation),
        sections={
            "Findings": [Findings(summary.findings[:MOST_ROWS])] if summary.findings else [],
            "Gates": list(gate_blocks(summary.gates)),
            "Metrics": list(metric_blocks(summary)),
            "Figures": list(pictures(partial(task_figures, evaluation))),
            "Slices": list(slice_blocks(evaluation)),
            "Baselines": list(baseline_blocks(summary.baselines, summary.level)),
            "Fit": list(fit_blocks(review, summary.level)),
            "Sample": list(sample_blocks(review)),
            "Leakage": list(leakage_blocks(evaluation.leakage)),
            "Provenance": list(provenance_blocks(evaluation)),
            "Limitations": [Bullets(review.limitations)] if review.limitations else [],
        },
    )


def _tiles(evaluation: Evaluation) -> list[Tile]:
    summary, splits = evaluation.summary, len(evaluation.leakage.each)
    audited = f"{counted(splits, 'split')} audited" if summary.leakage != "unchecked" else ""
    tiles = [
        *_headline(summary),
        Tile("Rows scored", f"{summary.rows:,}", f"in {counted(summary.units, 'unit')}"),
        Tile("Leakage check", State(summary.leakage), audited),
    ]
    if summary.gates:
        passed = sum(gate.status == "passed" for gate in summary.gates)
        state = State("passed" if evaluation.passed else "failed")
        tiles.append(Tile("Gates", state, f"{passed} of {len(summary.gates)} met"))
    return tiles


def _headline(summary: Summary) -> list[Tile]:
    if summary.headline not in summary.metrics:
        return []
    x = summary.metrics[summary.headline]
    interval = x.low is not None and f"{interval_name(summary.level)} {span(x.low, x.high)}"
    value = "undefined" if x.value is None else number(x.value)
    return [Tile(summary.headline, value, interval or x.reason or "no interval")]
