"""Print the review."""

from heldout.cli.terminal import say
from heldout.evaluation.result import Evaluation


def show_review(evaluation: Evaluation) -> None:
    for finding in evaluation.findings:
        say(f"{finding.code} ({finding.severity}): {finding.message}")
