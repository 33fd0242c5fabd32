"""The review's tables as text cells, for the terminal and for Markdown."""

from collections.abc import Iterable, Sequence
from html import escape

import attrs

from heldout.review.document import BaselineResult, Gate, Performance, Sample, Tuning
from heldout.review.phrases import of_target, size
from heldout.support.wording import chance, counted, number, span


@attrs.frozen
class Grid:
    header: Sequence[str]
    rows: Sequence[Sequence[str]]

    @classmethod
    def of(cls, header: Sequence[str], rows: Iterable[Sequence[str]]) -> "Grid":
        """Without the columns that have nothing to show."""
        rows = list(rows)
        kept = [at for at in range(len(header)) if any(row[at] not in ("", "–") for row in rows)]
        return cls([header[at] for at in kept], [[row[at] for at in kept] for row in rows])

    def lines(self) -> list[str]:
        rows = [self.header, *self.rows] if self.rows else []
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]

    def html(self) -> str:
        def line(tag: str, cells: Sequence[str]) -> str:
            return "<tr>" + "".join(f"<{tag}>{escape(x)}</{tag}>" for x in cells) + "</tr>"

        return (
            f"<table>{line('th', self.header)}{''.join(line('td', x) for x in self.rows)}</table>"
        )


def sample_line(sample: Sample) -> str:
    parts = [f"Scored{of_target(sample.target)}: {size(sample.rows, sample.units)}"]
    if sample.folds:
        parts[0] += f", over {sample.folds:,} folds"
    if sample.training_rows is not None:
        parts.append(
            "at least " * bool(sample.folds) + counted(sample.training_rows, "training row")
        )
    if sample.predictors:
        parts.append(counted(sample.predictors, "predictor"))
    if sample.learner_columns and sample.learner_columns != sample.predictors:
        parts.append(counted(sample.learner_columns, "learner column"))
    if sample.cases_per_predictor is not None:
        rarest = " of the rarest class" * (len(sample.classes) > 1)
        parts.append(f"{sample.cases_per_predictor:,.1f} training cases{rarest} per column")
    return "; ".join(parts) + "."


def class_grid(sample: Sample) -> Grid:
    return Grid.of(
        ["class", "fewest in training" if sample.folds else "training", "test"],
        (
            (x.name, "" if x.training is None else f"{x.training:,}", f"{x.test:,}")
            for x in sample.classes
        ),
    )


def performance_grid(rows: Sequence[Performance], level: float) -> Grid:
    def spread(mean: float | None, sd: float | None) -> str:
        return number(mean) + ("" if sd is None else f" ({number(sd)})")

    folded = " mean (SD)" * any(row.folds is not None for row in rows)
    return Grid.of(
        [
            "metric",
            f"training{folded}",
            f"test{folded}",
            f"{level * 100:g}% interval",
            "training − test",
            "range",
            "pooled",
        ],
        (
            (
                x.metric,
                spread(x.training, x.training_sd),
                spread(x.test, x.test_sd),
                span(x.low, x.high),
                number(x.gap),
                span(x.lowest, x.highest),
                number(x.pooled),
            )
            for x in rows
        ),
    )


def baseline_grid(results: Sequence[BaselineResult]) -> Grid:
    def outcome(result: BaselineResult) -> str:
        verdict = result.verdict or "no verdict"
        if result.folds_compared:
            return f"{verdict}; wins {result.folds_won:,} of {result.folds_compared:,} folds"
        return verdict

    return Grid.of(
        ["metric", "model", "baseline", "skill", "p", "result", "the baseline is"],
        (
            (
                x.metric,
                number(x.value),
                number(x.baseline),
                "" if x.skill is None else number(x.skill),
                chance(x.p_value),
                outcome(x),
                x.reference,
            )
            for x in results
        ),
    )


def tuning_grid(settings: Iterable[Tuning]) -> Grid:
    def listed(values: Iterable[float]) -> str:
        return ", ".join(f"{value:g}" for value in dict.fromkeys(values))

    return Grid.of(
        ["setting", "searched", "chosen", "at an edge"],
        (
            (x.name, listed(x.searched), listed(x.chosen), f"{x.at_edge} of {len(x.chosen)}")
            for x in settings
        ),
    )


def gate_line(gate: Gate) -> str:
    return f"Gate {gate.status}: {gate.expression} ({gate.reason or number(gate.value)})"
