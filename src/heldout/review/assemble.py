"""Put the review together: a list of rules, each from results to findings."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

import attrs
import numpy as np

from heldout.design.leakage import Leakage
from heldout.kernel.key import Key
from heldout.kernel.options import Options
from heldout.kernel.results import Finding
from heldout.kernel.target import Target
from heldout.review import performance, sample
from heldout.review.baselines import baseline_findings
from heldout.review.case import Case, Subject
from heldout.review.document import Performance, Review, Sample, Tuning
from heldout.review.gates import check_field, check_gates, locate, parse_gate
from heldout.review.holding_out import design_findings
from heldout.review.phrases import MOST_ALIKE, condensed
from heldout.review.slices import slice_findings
from heldout.review.tuning import parse_grid, tuning, tuning_findings
from heldout.review.verdict import UNTESTED, verdict

_STANDING_LIMITATIONS = (
    "Metrics cannot show whether a model is useful. That depends on the question, the cost of "
    "each kind of error, and how the predictions will be used.",
    "Anything decided on all the data before the split can inflate the result: selecting "
    "predictors, transforming or removing cases, or choosing among models by their test scores. "
    "The review cannot see whether that happened.",
    "The estimates hold for the population that the test rows came from. In another setting, "
    "performance may differ.",
)


def check_syntax(options: Options) -> None:
    """Refuse a gate or grid that cannot be read, before any work is done."""
    for gate in map(parse_gate, options.require):
        check_field(gate, gate.source)
    for text in options.grid:
        parse_grid(text)


def check_names(options: Options, keys: Mapping[str, Key], targets: Sequence[Target]) -> None:
    """Refuse a gate on something that will not be measured, before measuring."""
    for gate in map(parse_gate, options.require):
        locate(gate, keys, targets, options.by)


@attrs.frozen(eq=False)
class _Reviewed:
    """A subject, with the review's tables for it."""

    subject: Subject
    leading: Sequence[str]
    """The keys that could sum it up; none without a test set."""
    sample: Sample
    rows: Sequence[Performance]


def _precision(case: Case, own: _Reviewed) -> Iterable[Finding]:
    results, baselines = own.subject.results, [judged.result for judged in own.subject.judged]
    if own.leading and results.resampled:
        yield from performance.fold_findings(results, own.leading, own.rows, baselines)
    elif own.leading:
        yield from performance.precision_findings(results, own.leading[0], case.options.level)


def _overfitting(case: Case, own: _Reviewed) -> Iterable[Finding]:
    for key in own.leading[:1]:
        yield from performance.gap_findings(own.subject.results, key, case.options.level)


_TARGET_RULES: list[Callable[[Case, _Reviewed], Iterable[Finding]]] = [
    _precision,
    lambda _, own: sample.unit_findings(own.sample),
    lambda _, own: sample.class_findings(own.sample, own.subject.census),
    lambda x, own: sample.dimension_findings(own.sample, own.subject.census, x.options, x.fitting),
    lambda _, own: own.subject.findings,
    lambda x, own: baseline_findings(own.subject.results, own.subject.judged, x.options.level),
    _overfitting,
]
_RULES: list[Callable[[Case, Sequence[_Reviewed]], Iterable[Finding]]] = [
    lambda x, _: x.findings,
    lambda x, each: design_findings([own.sample for own in each], x.leakage, x.fitting, x.held_out),
    lambda x, each: (found for own in each for rule in _TARGET_RULES for found in rule(x, own)),
    lambda x, _: slice_findings([y.results for y in x.subjects], x.task.headline, x.options.level),
    lambda x, _: tuning_findings(_tuning(x)),
]


def _tuning(case: Case) -> tuple[Tuning, ...]:
    known = case.fitting.searched if case.fitting else ()
    return tuple(map(tuning, [*known, *map(parse_grid, case.options.grid)]))


@np.errstate(all="ignore")
def review(case: Case) -> Review:
    options, fitting, held_out = case.options, case.fitting, case.held_out
    each = [
        _Reviewed(
            subject,
            list(subject.results.leading(case.task.headline)) if held_out else [],
            sample.describe(subject.results, subject.census, options, fitting),
            performance.performance(subject.results, options),
        )
        for subject in case.subjects
    ]
    findings = condensed(finding for rule in _RULES for finding in rule(case, each))
    samples, table = [own.sample for own in each], [row for own in each for row in own.rows]
    baselines = tuple(judged.result for subject in case.subjects for judged in subject.judged)
    leading = [(own.subject.results, own.leading) for own in each]
    return Review(
        verdict=verdict(leading, samples, table, baselines, findings, options.level)
        if held_out
        else UNTESTED,
        algorithm=fitting.algorithm if fitting else None,
        samples=tuple(samples),
        performance=tuple(table if held_out else map(_as_training, table)),
        baselines=baselines,
        tuning=_tuning(case),
        findings=findings,
        gates=check_gates(options.require, case.results, baselines, case.differences),
        limitations=(*_STANDING_LIMITATIONS, *_unchecked(samples, case.leakage), *case.limitations),
    )


def _as_training(row: Performance) -> Performance:
    return Performance(metric=row.metric, test=None, training=row.test, training_sd=row.test_sd)


def _unchecked(samples: Sequence[Sample], leakage: Leakage) -> Iterator[str]:
    if leakage.status == "unchecked":
        yield "Leakage is not ruled out: checking it takes a fold or split, and a unit."
    yield from leakage.warnings[:MOST_ALIKE]
    if all(one.cases_per_predictor is None for one in samples):
        lacking = "predictors (--predictors)" if samples[0].predictors is None else "training rows"
        yield f"Cases per predictor were not checked, as the number of {lacking} is not known."
