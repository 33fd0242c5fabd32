"""Put the review together."""

from heldout.review.case import Case
from heldout.review.document import Review


def review(case: Case) -> Review:
    findings = list(case.findings)
    for scored in case.scored:
        if not scored.whole.variant:
            findings += case.task.findings(scored.test.target, scored.estimates, case.options)
    return Review(findings=tuple(findings))
