"""What the review says about views and the flag."""

from collections.abc import Iterator, Mapping

from heldout.plugin import Estimate, Finding, Target

STABILITY_NOTE = (
    "Agreement measures stability across views. It does not tell how likely a class is to be "
    "right: a model can be wrong in every view."
)


def findings(test: Target, metrics: Mapping[str, Estimate]) -> Iterator[Finding]:
    original = test["views"][0]
    if test["original_assumed"]:
        yield Finding(
            "ORIGINAL_VIEW_ASSUMED",
            "warning",
            f"The view {original!r} was taken as the original, since it comes first in the table.",
            "Name the untransformed view with original (--original).",
        )
    if len(test["views"]) == 1:
        yield Finding(
            "SINGLE_VIEW",
            "note",
            "Each item has one view, so this is ordinary inference and stability was not tested.",
            "Score rotated or mirrored views too, unless orientation has a meaning.",
        )
    elif (gap := metrics.get("flag_error_gap")) and gap.value is not None:
        yield _worth_of_flag(gap, metrics)


def _worth_of_flag(gap: Estimate, metrics: Mapping[str, Estimate]) -> Finding:
    rates = [metrics[key].value for key in ("error_flagged", "error_unflagged") if key in metrics]
    evidence = f"the difference in error rate is {gap}"
    if len(rates) == 2:
        evidence = f"{rates[0]:.1%} against {rates[1]:.1%}, and {evidence}"
    if gap.low is not None and gap.low > 0:
        message = f"Flagged items are wrong more often than the others: {evidence}."
        return Finding("FLAG_FINDS_ERRORS", "note", message)
    remedy = "Choose min_agreement and max_std on a validation set before relying on the flag."
    if gap.high is not None and gap.high < 0:
        message = f"Flagged items are wrong less often than the others: {evidence}."
        return Finding("FLAG_MISLEADS", "warning", message, remedy)
    message = f"Flagged items are not shown to be wrong more often than the others: {evidence}."
    return Finding("FLAG_UNPROVEN", "note", message, remedy)
