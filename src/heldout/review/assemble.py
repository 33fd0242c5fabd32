"""Put the review together. `review` reads rows; `conclude` needs only what was measured."""

from collections.abc import Iterator, Mapping, Sequence

import attrs
import numpy as np

from heldout.audit.document import Leakage
from heldout.kernel.metric import Metric
from heldout.kernel.options import Options
from heldout.kernel.results import Difference, Finding
from heldout.kernel.target import Target
from heldout.kernel.task import Task
from heldout.review import performance, sample
from heldout.review.baselines import Judged, baseline_findings
from heldout.review.case import Case, Fitting
from heldout.review.document import Performance, Review, Sample
from heldout.review.gates import check_field, check_gates, locate, parse_gate
from heldout.review.holding_out import design_findings
from heldout.review.identity import identity_findings
from heldout.review.measures import Measures
from heldout.review.phrases import MOST_ALIKE, condensed
from heldout.review.rivals import judge
from heldout.review.slices import slice_findings
from heldout.review.tuning import parse_grid, tuning, tuning_findings
from heldout.review.verdict import UNTESTED, verdict
from heldout.tables.design import Role

_STANDING_LIMITATIONS = (
    "Metrics cannot show whether a model is useful. That depends on the question, the cost of "
    "each kind of error, and how the predictions will be used.",
    "Anything decided on all the data before the split can inflate the result: selecting "
    "predictors, transforming or removing cases, or choosing among models by their test scores. "
    "The review cannot see whether that happened.",
    "The estimates hold for the population that the test rows came from. In another setting, "
    "performance may differ.",
)


@attrs.frozen(eq=False)
class Evidence:
    """What is known of one target. Without its rows, only `measures` is needed."""

    measures: Measures
    judged: Sequence[Judged] = ()
    census: sample.Census | None = None
    findings: Sequence[Finding] = ()
    """The task's own."""


def check_syntax(options: Options) -> None:
    """Refuse a gate or grid that cannot be read, before any work is done."""
    for gate in map(parse_gate, options.require):
        check_field(gate, gate.source)
    for text in options.grid:
        parse_grid(text)


def check_names(options: Options, targets: Sequence[Target], metrics: Sequence[Metric]) -> None:
    """Refuse a gate on something that will not be measured, before measuring."""
    if options.require:
        keys = {
            key: target
            for target in targets
            for metric in metrics
            if metric.applies_to(target)
            for key in metric.keys(target)
        }
        for gate in map(parse_gate, options.require):
            locate(gate, keys, options.by)


def review(case: Case) -> Review:
    task, options, held_out = case.task, case.options, case.design.scored == Role.TEST
    evidence = []
    for scored in case.scored:
        measures, test = Measures.of(scored), scored.test.target
        if test.variant or not test.rows:
            evidence.append(Evidence(measures))
            continue
        judged = judge(task, options, scored, measures) if held_out else []
        findings = list(task.findings(test, scored.estimates, options))
        evidence.append(Evidence(measures, judged, sample.take_census(task, scored), findings))
        if len(case.scored) > 1:
            test.forget()
    return conclude(
        task,
        options,
        evidence,
        case.leakage,
        held_out=held_out,
        differences=case.differences,
        fitting=case.fitting,
        findings=[*case.findings, *identity_findings(case.table, case.design, options)],
    )


@np.errstate(all="ignore")
def conclude(
    task: Task[Options],
    options: Options,
    evidence: Sequence[Evidence],
    leakage: Leakage,
    *,
    held_out: bool = True,
    differences: Mapping[str, Difference] | None = None,
    fitting: Fitting | None = None,
    findings: Sequence[Finding] = (),
) -> Review:
    """`evidence` covers main targets and variants, and `findings` are those already raised."""
    mains = [one for one in evidence if one.measures.rows and not one.measures.target.variant]
    targets = [(one.measures, list(one.measures.leading(task.headline))) for one in mains]
    samples = [sample.describe(one.measures, one.census, options, fitting) for one in mains]
    rows = [performance.performance(one.measures, options) for one in mains]
    searched = [*(fitting.searched if fitting else ()), *map(parse_grid, options.grid)]
    settings = tuple(map(tuning, searched))
    raised = [*findings, *design_findings(samples, leakage, fitting, held_out)]
    for one, (_, keys), own, table in zip(mains, targets, samples, rows, strict=True):
        raised += _target_findings(one, keys if held_out else [], own, table, options, fitting)
    raised += slice_findings([one.measures for one in mains], task.headline, options.level)
    kept = condensed([*raised, *tuning_findings(settings)])
    baselines = tuple(judged.result for one in mains for judged in one.judged)
    table = [row for own_rows in rows for row in own_rows]
    measured = [one.measures for one in evidence]
    return Review(
        verdict=verdict(targets, samples, table, baselines, kept, options.level)
        if held_out
        else UNTESTED,
        algorithm=fitting.algorithm if fitting else None,
        samples=tuple(samples),
        performance=tuple(table if held_out else map(_as_training, table)),
        baselines=baselines,
        tuning=settings,
        findings=kept,
        gates=check_gates(options.require, measured, baselines, differences or {}),
        limitations=(*_STANDING_LIMITATIONS, *_unchecked(samples, leakage)),
    )


def _as_training(row: Performance) -> Performance:
    return Performance(metric=row.metric, test=None, training=row.test, training_sd=row.test_sd)


def _target_findings(
    evidence: Evidence,
    keys: Sequence[str],
    own: Sample,
    rows: Sequence[Performance],
    options: Options,
    fitting: Fitting | None,
) -> Iterator[Finding]:
    measures, census = evidence.measures, evidence.census
    results = [one.result for one in evidence.judged]
    if keys and measures.resampled:
        yield from performance.fold_findings(measures, keys, rows, results)
    elif keys:
        yield from performance.precision_findings(measures, keys[0], options.level)
    yield from sample.unit_findings(own)
    if census:
        yield from sample.class_findings(own, census)
        yield from sample.dimension_findings(own, census, options, fitting)
    yield from evidence.findings
    yield from baseline_findings(measures, evidence.judged, options.level)
    if keys:
        yield from performance.gap_findings(measures, keys[0], options.level)


def _unchecked(samples: Sequence[Sample], leakage: Leakage) -> Iterator[str]:
    if leakage.status == "unchecked":
        yield "Leakage is not ruled out: checking it takes a fold or split, and a unit."
    yield from leakage.warnings[:MOST_ALIKE]
    if all(one.cases_per_predictor is None for one in samples):
        lacking = "predictors (--predictors)" if samples[0].predictors is None else "training rows"
        yield f"Cases per predictor were not checked, as the number of {lacking} is not known."
