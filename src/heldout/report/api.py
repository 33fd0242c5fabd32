"""Reports and figures from Python."""

from pathlib import Path

from matplotlib.figure import Figure

from heldout import drawing
from heldout.bundle.find import bundle_at
from heldout.bundle.folder import new_file
from heldout.evaluation.result import Evaluation
from heldout.report.comparison import comparison_figures
from heldout.report.evaluation import task_figures
from heldout.report.page import render
from heldout.report.slices import breakdowns
from heldout.review.comparison import Comparison
from heldout.support.errors import InputError
from heldout.support.paths import user_path

_OTHER_KINDS = (".pdf", ".png", ".svg", ".docx", ".xlsx", ".csv", ".json")


def figures(result: Evaluation | Comparison) -> dict[str, Figure]:
    """The report's Matplotlib figures by title. Each one's `get_label()` is its caption.

    Parameters:
        result: An Evaluation or a Comparison.

    >>> table = {"y": [1.0, 2.0, 4.0], "mu": [1.5, 2.0, 3.0]}
    >>> result = heldout.evaluate(table, "regression", truth="y", prediction="mu", report=False)
    >>> list(heldout.figures(result))[:2]
    ['Predicted against true', 'Residuals']
    """
    with drawing.style():
        if isinstance(result, Comparison):
            return comparison_figures(result)
        drawn = task_figures(result)
        for breakdown in breakdowns(result):
            drawn |= breakdown.figure()
        return drawn


def write_report(result: Evaluation | Comparison, path: str | Path) -> Path:
    """Write the report as a self-contained HTML file.

    Parameters:
        result: An Evaluation or a Comparison.
        path: A new file.

    >>> table = {"y": [1.0, 2.0, 4.0], "mu": [1.5, 2.0, 3.0]}
    >>> result = heldout.evaluate(table, "regression", truth="y", prediction="mu", report=False)
    >>> heldout.write_report(result, "report.html").exists()
    True
    """
    return write_new(user_path(path), render(result))


def write_new(path: Path, text: str) -> Path:
    if path.suffix.lower() in _OTHER_KINDS:
        raise InputError(
            f"A report cannot be a {path.suffix} file. Name an .html file, which a browser can "
            "print as a PDF."
        )
    if bundle_at(path.parent):
        raise InputError(f"{path} lies in a bundle, which never changes. Name a file outside it.")
    with new_file(path):
        path.write_bytes(text.encode())
    return path
