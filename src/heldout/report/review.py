"""The report's sections on the review: gates, baselines, fit and sample."""

from collections.abc import Iterator, Sequence

from heldout.kernel.wording import chance, number
from heldout.report.blocks import MOST_ROWS, Block, Cell, Grid, Stacked, State, rest
from heldout.report.metrics import interval_name, method_name
from heldout.review.document import BaselineResult, Gate, Review

_MOST_UNFOLDED = 20


def _grid(
    header: list[str],
    rows: list[list[Cell]],
    numbers: Sequence[int],
    title: str = "",
    note: str = "",
) -> Iterator[Block]:
    if rows:
        note = f"{note} {rest(MOST_ROWS, len(rows), 'rows', 'review.json')}".strip()
        folded = bool(title) and len(rows) > _MOST_UNFOLDED
        yield Grid(header, rows[:MOST_ROWS], numbers, title, note, folded).without_empty_columns()


def _known(value: float | None) -> str:
    return "" if value is None else number(value)


def _whole(count: int | None) -> str:
    return "" if count is None else f"{count:,}"


def gate_blocks(gates: Sequence[Gate]) -> Iterator[Block]:
    rows: list[list[Cell]] = [
        [x.expression, State(x.status), _known(x.value), x.reason or ""] for x in gates
    ]
    return _grid(["Requirement", "Result", "Value", "Note"], rows, [2])


def baseline_blocks(baselines: Sequence[BaselineResult], level: float) -> Iterator[Block]:
    rows: list[list[Cell]] = [
        [
            Stacked(x.metric, f"against {x.reference}"),
            number(x.value),
            number(x.baseline),
            Stacked.estimate(_gap(x), x.low, x.high),
            _known(x.skill),
            Stacked(chance(x.p_value), method_name(x.method)) if x.p_value is not None else "",
            f"{x.folds_won:,} of {x.folds_compared:,}" if x.folds_compared else "",
            State(x.verdict) if x.verdict else "" if x.folds_compared else x.reason or "",
        ]
        for x in baselines
    ]
    notes = {
        "With folds, values are means over the folds, and no test is made.": any(
            x.folds_compared for x in baselines
        ),
        f"Beneath each difference is its {interval_name(level)}.": any(
            x.low is not None for x in baselines
        ),
        "Skill is the share of the baseline's loss that the model removes.": any(
            x.skill is not None for x in baselines
        ),
    }
    return _grid(
        ["Metric", "Model", "Baseline", "Difference", "Skill", "p", "Folds won", "The model is"],
        rows,
        range(1, 7),
        note=" ".join(note for note, applies in notes.items() if applies),
    )


def _gap(result: BaselineResult) -> float | None:
    return (
        None if result.value is None or result.baseline is None else result.value - result.baseline
    )


def fit_blocks(review: Review) -> Iterator[Block]:
    """How scores move from training to test and from fold to fold, and what was tuned."""
    rows: list[list[Cell]] = [
        [
            x.metric,
            _with_spread(x.training, x.training_sd),
            _with_spread(x.test, x.test_sd),
            _known(x.gap),
            _known(x.lowest),
            _known(x.highest),
            _known(x.pooled),
        ]
        for x in review.performance
        if x.training is not None or x.folds
    ]
    folds = any(x.folds for x in review.performance)
    yield from _grid(
        ["Metric", "Training", "Test", "Training − test", "Lowest fold", "Highest fold", "Pooled"],
        rows,
        range(1, 7),
        "Over the folds" if folds else "Training against test",
        "Mean (standard deviation) over the folds." * folds,
    )
    rows = [
        [x.name, _values(x.searched), _values(x.chosen), f"{x.at_edge} of {len(x.chosen)}"]
        for x in review.tuning
    ]
    yield from _grid(["Setting", "Searched", "Chosen", "At the grid's edge"], rows, [3], "Tuning")


def _with_spread(mean: float | None, sd: float | None) -> str:
    return _known(mean) + ("" if sd is None else f" ({number(sd)})")


def _values(values: Sequence[float]) -> str:
    return ", ".join(f"{value:g}" for value in values[:20]) + ", …" * (len(values) > 20)


def sample_blocks(review: Review) -> Iterator[Block]:
    rows: list[list[Cell]] = [
        [
            x.target,
            *map(_whole, (x.rows, x.units, x.folds, x.training_rows)),
            *map(_whole, (x.predictors, x.learner_columns)),
            _known(x.cases_per_predictor),
        ]
        for x in review.samples
    ]
    header = ["Target", "Test rows", "Units", "Folds", "Training rows", "Predictors"]
    yield from _grid([*header, "Learner's columns", "Cases per column"], rows, range(1, 8), "Size")
    rows = [
        [sample.target, x.name, _whole(x.test), _whole(x.training)]
        for sample in review.samples
        for x in sample.classes
    ]
    folds = any(x.folds and x.training_rows for x in review.samples)
    note = "Training rows are the fewest of any fold." * folds
    yield from _grid(
        ["Target", "Class", "Test rows", "Training rows"], rows, [2, 3], "Classes", note
    )
