"""Say in plain words whether the model beats a baseline, overfits, and rests on enough."""

from collections.abc import Sequence

from heldout.design.audit import overlap_in
from heldout.design.leakage import Leakage
from heldout.kernel.results import Finding
from heldout.measure.results import Results, sense
from heldout.review.document import BaselineResult, Performance, Sample
from heldout.review.performance import overfits
from heldout.review.phrases import MOST_ALIKE, size, with_interval
from heldout.review.sample import FEWEST_UNITS
from heldout.support.wording import counted, number

UNTESTED = "There is no test set, so these values say nothing about new data."
_OPENING = {
    "better": "The model beats its baseline",
    "worse": "The model is worse than its baseline",
    "indistinguishable": "The model is not clearly better than its baseline",
}
_RELATIONS = {"worse": "worse", "indistinguishable": "not clearly better", "better": "better"}


def verdict(
    targets: Sequence[tuple[Results, Sequence[str]]],
    samples: Sequence[Sample],
    rows: Sequence[Performance],
    baselines: Sequence[BaselineResult],
    findings: Sequence[Finding],
    level: float,
    dependent: bool,
    leakage: Leakage,
) -> str:
    """Each target comes with its leading keys."""
    leading = [key for _, keys in targets for key in keys]
    rank = {key: place for place, key in enumerate(leading)}
    ranked = sorted(baselines, key=lambda result: rank.get(result.metric, len(rank)))
    sentences = [
        _not_held_out(leakage, findings),
        _against_baseline([results for results, _ in targets], ranked, level),
        _overfitting(targets, rows),
        _support(samples, dependent),
    ]
    return " ".join(filter(None, sentences))


def _against_baseline(
    targets: Sequence[Results], baselines: Sequence[BaselineResult], level: float
) -> str:
    owners = {key: results for results in targets for key in results.estimates}
    if decided := [result for result in baselines if result.verdict]:
        first = decided[0]
        estimate = owners[first.metric].estimates[first.metric]
        text = (
            f"{_OPENING[str(first.verdict)]}: {first.metric} is {with_interval(estimate, level)}, "
            f"against {number(first.baseline)} for {first.reference}."
        )
        for other, relation in _RELATIONS.items():
            if other != first.verdict:
                keys = [result.metric for result in decided if result.verdict == other]
                text += _exceptions(f"It is {relation}", keys)
        return text
    if counts := [result for result in baselines if result.folds_compared]:
        first = counts[0]
        text = _over_folds(first, owners[first.metric])
        beaten = [_beats(result, owners[result.metric]) for result in counts]
        others = [x.metric for x, own in zip(counts, beaten, strict=True) if own != beaten[0]]
        return text + _exceptions("It does not win" if beaten[0] else "It wins", others)
    for result in baselines:
        if result.value is not None and result.baseline is not None:
            return (
                f"No test against a baseline was possible: {result.metric} is "
                f"{number(result.value)}, against {number(result.baseline)} for {result.reference}."
            )
    return "No baseline applies to the metrics that are defined."


def _over_folds(result: BaselineResult, results: Results) -> str:
    """A baseline is refitted per fold, so means of folds are compared, and not pooled values."""
    assert results.folds is not None and result.value is not None and result.baseline is not None
    folds = counted(result.folds_compared or 0, "fold")
    if result.folds_compared != len(results.folds.groups):
        folds = f"the {folds} that can be compared"
    if _ahead(result, results) and not _wins_most(result):  # in tiny folds, both are often right
        folds += " (a tie is no win)"
    mean, overall = number(result.value), results.estimates[result.metric].value
    opening = f"beats its baseline in {result.folds_won:,} of {folds}"
    if not _beats(result, results):
        opening = (
            f"is not clearly better than its baseline, winning {result.folds_won:,} of {folds}"
        )
    text = (
        f"The model {opening}: {result.metric} averages {mean} per fold, against "
        f"{number(result.baseline)} for {result.reference}."
    )
    if overall is not None and number(overall) != mean:
        text += f" Over all folds together, as in the metrics, it is {number(overall)}."
    return text


def _ahead(result: BaselineResult, results: Results) -> bool:
    return ((result.value or 0) - (result.baseline or 0)) * sense(results.metric(result.metric)) > 0


def _beats(result: BaselineResult, results: Results) -> bool:
    return _wins_most(result) and _ahead(result, results)


def _wins_most(result: BaselineResult) -> bool:
    return 2 * (result.folds_won or 0) > (result.folds_compared or 0)


def _exceptions(opening: str, keys: Sequence[str]) -> str:
    more = f" and {len(keys) - MOST_ALIKE:,} more" * (len(keys) > MOST_ALIKE)
    return f" {opening} on {', '.join(keys[:MOST_ALIKE])}{more}." if keys else ""


def _overfitting(
    targets: Sequence[tuple[Results, Sequence[str]]], rows: Sequence[Performance]
) -> str:
    signs = {overfits(results, keys[0]) for results, keys in targets if keys}
    if True in signs:
        return "It does clearly better on its training rows, a sign of overfitting."
    if False in signs:
        return "There is no sign of overfitting."
    if not any(results.training for results, _ in targets):
        return "Overfitting was not checked, as no training rows were scored."
    for row in rows:
        if row.gap is not None and row.metric in targets[0][1][:1]:
            text = f"Training {row.metric} is {number(row.training)} and test {number(row.test)}"
            return text + (", as means of folds." if row.folds else ".")
    return ""


def _not_held_out(leakage: Leakage, findings: Sequence[Finding]) -> str:
    if leakage.status == "allowed":
        return f"There is leakage, so the result is likely too good. {overlap_in(leakage)}"
    for finding in (x for x in findings if x.code in ("TUNED_ON_TEST", "CALIBRATION_LEAKAGE")):
        step = "tuning" if finding.code == "TUNED_ON_TEST" else "calibration"
        return f"The test rows took part in {step}, so the result is likely too good."
    return ""


def _support(samples: Sequence[Sample], dependent: bool) -> str:
    sample, most = min(samples, key=lambda x: x.units), max(x.rows for x in samples)
    text = f"This rests on {size(sample.rows, sample.units)}"
    text += f" for {sample.target} and up to {most:,} for other targets" * (most > sample.rows)
    text += ", taken as independent" * (sample.rows == sample.units and not dependent)
    return text + ("; that is too few to bear a claim." if sample.units < FEWEST_UNITS else ".")
