"""The review as Markdown: review.md."""

import re
from collections.abc import Iterable, Iterator

from heldout.evaluation.documents import Summary
from heldout.review import layout
from heldout.review.document import Review

# An underscore inside a word is no markup, and metric names read better with it left alone.
_MARKUP = re.compile(r"[\\`*\[\]<>|&~$@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.")
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]+")


def to_markdown(summary: Summary, review: Review) -> str:
    title = ", ".join(filter(None, (summary.task, review.algorithm)))
    blocks = [f"# Review: {escape(title)}", escape(review.verdict)]
    sections = {
        "Gates": [_bullets(map(layout.gate_line, review.gates))],
        "Sample": [
            block
            for sample in review.samples
            for block in (escape(layout.sample_line(sample)), table(layout.class_grid(sample)))
        ],
        "Performance": [table(layout.performance_grid(review.performance, summary.level))],
        "Baselines": [table(layout.baseline_grid(review.baselines))],
        "Tuning": [table(layout.tuning_grid(review.tuning))],
        "Findings": ["\n".join(_findings(review))],
        "Limitations": [_bullets([*review.limitations, summary.interval_note])],
    }
    for heading, parts in sections.items():
        if any(parts):
            blocks += [f"## {heading}", *parts]
    return "\n\n".join(filter(None, blocks)) + "\n"


def escape(text: str) -> str:
    """Keep users' text from acting as markup, a link or a line break."""
    return _MARKUP.sub(r"\\\g<0>", _CONTROL.sub(" ", text))


def table(grid: layout.Grid) -> str:
    if not grid.rows:
        return ""
    lines = [map(escape, grid.header), ["---"] * len(grid.header)]
    lines += [map(escape, row) for row in grid.rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _bullets(texts: Iterable[str]) -> str:
    return "\n".join(f"- {escape(text)}" for text in texts)


def _findings(review: Review) -> Iterator[str]:
    for finding in review.findings:
        advice = f" *Suggestion:* {escape(finding.suggestion)}" if finding.suggestion else ""
        head = f"**{escape(finding.code)}** ({finding.severity})"
        yield f"- {head}: {escape(finding.message)}{advice}"
