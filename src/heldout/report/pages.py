"""The files of a bundle that people read."""

from heldout.comparison.document import Comparison
from heldout.evaluation.result import Evaluation
from heldout.report.markdown import to_markdown


def pages_of(result: Evaluation | Comparison, *, report: bool = False) -> dict[str, bytes]:
    pages = {"review.md": to_markdown(result).encode()}
    each = result.evaluations.values() if isinstance(result, Comparison) else [result]
    if report or any(evaluation.config.options.get("report", True) for evaluation in each):
        from heldout.report.page import render

        pages["report.html"] = render(result).encode()
    return pages
