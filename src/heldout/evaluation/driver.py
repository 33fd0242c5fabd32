"""Measure and review a job, whether its table is in memory or in parts. No file is written here.

All is first asked of the source, and only then read, so that few passes serve everything.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import attrs
import numpy as np

from heldout.design.design import Role, Subset
from heldout.design.options import DesignOptions
from heldout.evaluation import census
from heldout.evaluation.assembly import Measurements, assemble
from heldout.evaluation.baselines import Baselines, expect_fits
from heldout.evaluation.documents import Counts
from heldout.evaluation.job import Job
from heldout.evaluation.metrics import naming_findings
from heldout.evaluation.other_task import other_task
from heldout.evaluation.paired import measure_paired
from heldout.evaluation.prepare import Prepared, with_prepared
from heldout.evaluation.result import Evaluation
from heldout.evaluation.source import Later, Piece, Rows
from heldout.kernel.key import Key, spell
from heldout.kernel.metric import Metric
from heldout.kernel.registry import registry
from heldout.kernel.results import Difference, Finding
from heldout.kernel.target import Target
from heldout.measure.contrasts import Pair
from heldout.measure.engine import VALUES_ONLY
from heldout.measure.estimates import Plan
from heldout.measure.intervals.training import allow_for_refits
from heldout.measure.request import Request
from heldout.measure.results import Results
from heldout.measure.selection import Selection
from heldout.review.assemble import check_names, review
from heldout.review.case import Case, Refits, Subject
from heldout.review.identity import cases_scored, file_name_findings, identity_findings, suspects
from heldout.support.arrays import Array
from heldout.support.errors import InputError, NeedsAllRowsError
from heldout.support.paths import without_paths
from heldout.support.progress import track
from heldout.support.threads import in_threads

_IN_PARTS = (
    "The table was evaluated in parts. Ranking metrics come from histograms, each within its "
    "error_bound, and tables that need all rows at once were left out."
)


def assess(job: Job) -> Evaluation:
    return with_prepared(job, partial(_assess, job))


def _assess(job: Job, prepared: Prepared) -> Evaluation:
    task, options, source = prepared.task, prepared.options, prepared.source
    metrics, targets = prepared.metrics(), prepared.targets
    keys = spell(key for x in targets for m in metrics if m.applies_to(x) for key in m.keys(x))
    check_names(options, keys, targets)
    texts = {key: text for text, key in keys.items()}
    plan = Plan(options.level, options.interval, options.draws, options.seed)
    sliced = source.add_up(census.rows_to_score)
    refits = job.fitting.refits if job.fitting else None
    runs = [_Run(prepared, x, metrics, plan, texts, sliced, refits) for x in range(len(targets))]
    mains = [run for run in runs if not run.target.variant]
    gaps = [_against_variant(prepared, mains, run, plan) for run in runs if run.target.paired]
    union = source.add_up(partial(census.scored_for_any, [run.number for run in mains]))
    if not any(run.counted()["test"].any() for run in mains):
        raise prepared.table.error("no row has both truth and a prediction. Check the columns.")
    # A plugin's plain function may not be safe on threads.
    shared = len(runs) > 1 and source.whole and all(metric.threads for metric in metrics)
    list(in_threads(_Run.fit_baselines, mains, prepared.design.rows * shared))
    done = in_threads(_Run.finish, runs, prepared.design.rows * shared)
    results = list(track(done, "Measuring", len(runs)))
    counts = {x.target.name or "all": census.counts_of(x.counted(), x.results.units) for x in mains}
    prepared = _with_noticed(job, prepared)
    case = Case(
        task=task,
        options=options,
        leakage=prepared.leakage,
        held_out=prepared.design.scored == Role.TEST,
        subjects=[run.subject for run in mains if run.subject],
        results=results,
        differences={texts[key]: gap for later in gaps for key, gap in later().items()},
        fitting=job.fitting,
        findings=list(_early_findings(prepared, runs, counts)),
        limitations=[_IN_PARTS] * (job.table is None),
    )
    rows, units = mains[0].results.rows, mains[0].results.units
    if len(mains) > 1:
        rows, present = union()
        units = rows if present is None else int(present.sum())
    sheets = [(run.target, run.sheets) for run in runs]
    measurements = Measurements(
        metrics, results, case.differences, counts, sheets, int(rows), int(units)
    )
    return assemble(job, prepared, measurements, review(case))


class _Run:
    """All that is measured on one target or variant."""

    def __init__(
        self,
        prepared: Prepared,
        number: int,
        metrics: Sequence[Metric],
        plan: Plan,
        texts: Mapping[Key, str],
        sliced: Later[Sequence[Array]],
        refits: Refits | None,
    ) -> None:
        self._sliced, self._refits = sliced, refits
        self._prepared, self.number, self._plan, self._texts = prepared, number, plan, texts
        task, source, self.target = prepared.task, prepared.source, prepared.targets[number]
        target, design = self.target, source.design
        self.metrics = [metric for metric in metrics if metric.applies_to(target)]
        asked = Request(Rows(number), target, self.metrics, plan, not target.paired, by_fold=True)
        self._test, self._training = source.measure(asked), None
        if design.lists_training and not target.variant and target.offers(task.observed[:1]):
            trained = Rows(number, Subset(Role.TRAIN))
            asked = Request(trained, target, self.metrics, VALUES_ONLY, by_fold=True)
            self._training = source.measure(asked)
        self._sheets = [
            sheet
            for sheet in task.sheets
            if target.offers(sheet.needs, sheet.when) and (sheet.variants or not target.variant)
        ]
        source.expect(Rows(number), [sheet.sums for sheet in self._sheets if sheet.sums])
        if not target.variant:
            self.counted = source.add_up(partial(census.count_rows, task, number))
            expect_fits(task, source, number)
        self._baselines: Baselines | None = None
        self.subject: Subject | None = None
        self.sheets: dict[str, Mapping[str, Any]] = {}
        self.undone: list[str] = []
        """What the task could not do for a table in parts."""

    @contextmanager
    def _where_possible(self, what: str | None) -> Iterator[None]:
        try:
            yield
        except NeedsAllRowsError:
            self.undone += filter(None, [what])

    def fit_baselines(self) -> None:
        prepared, folds = self._prepared, np.flatnonzero(self.counted()["test"].any(axis=1))
        if prepared.design.scored == Role.TEST and len(folds):
            with self._where_possible("baselines"):
                asked = self.number, self.metrics, self._plan, folds
                self._baselines = Baselines(prepared.task, prepared.source, *asked)

    def finish(self) -> Results:
        prepared, task, design = self._prepared, self._prepared.task, self._prepared.design
        results = Results.of(self.target, self._test(), design, self._texts)
        if self._refits:
            for estimates in results.overall.metrics:
                allow_for_refits(estimates, self._refits.gaps, self._plan.level)
        if any(len(measured.groups) < len(names) for _, names, measured in results.slices):
            reason = "it has no row with truth, a prediction and weight"
            slices = [
                (column, names, measured.including(rows.nonzero()[0], reason))
                for (column, names, measured), rows in zip(
                    results.slices, self._sliced(), strict=True
                )
            ]
            results = attrs.evolve(results, slices=slices)
        if self._training and self._training().overall.rows[0]:
            training = Results.of(self.target, self._training(), design, self._texts)
            results = attrs.evolve(results, training=training)
        self.results, test = results, prepared.source.view(Rows(self.number))
        for sheet in self._sheets if results.rows else ():
            with self._where_possible(None):
                sums = test.summed(sheet.sums) if sheet.sums else ()
                self.sheets[sheet.name] = sheet.build(test, *sums)
        if results.rows and not self.target.variant:
            findings: list[Finding] = []
            with self._where_possible("own findings"):
                findings += self._findings(test)
            judged = self._baselines.judge(results) if self._baselines else []
            counted = census.census_of(task, self.target, design, self.counted())
            self.subject = Subject(results, counted, judged, findings)
        if len(prepared.targets) > 1:
            test.forget()
        return results

    def _findings(self, test: Target) -> list[Finding]:
        """The task's own. A test sees one kind of unit, so it must fire under each."""
        prepared, estimates = self._prepared, self.results.estimates
        findings = list(prepared.task.findings(test, estimates, prepared.options))
        for at, labels in enumerate(prepared.design.groupings[1:-1], 1):
            if findings and labels:
                rows = prepared.source.view(Rows(self.number, grouping=at))
                codes = {x.code for x in prepared.task.findings(rows, estimates, prepared.options)}
                findings = [finding for finding in findings if finding.code in codes]
        return findings


def _against_variant(
    prepared: Prepared, mains: Sequence[_Run], variant: _Run, plan: Plan
) -> Later[dict[Key, Difference]]:
    main = next(run for run in mains if run.target.name == variant.target.name)
    pair = Pair.of(main.target, variant.target)
    metrics = [metric for metric in variant.metrics if not metric.per]
    select = partial(_paired, main.number, variant.number)
    later = measure_paired(prepared.source, select, pair, metrics, plan)

    def keyed_by_variant() -> dict[Key, Difference]:
        gaps = later().gaps if variant.results.rows else {}
        return {key._replace(variant=variant.target.variant): gap for key, gap in gaps.items()}

    return keyed_by_variant


def _paired(first: int, second: int, piece: Piece) -> Selection:
    main = piece.select(first)
    return attrs.evolve(main, target=Pair.of(main.target, piece.select(second).target))


def _early_findings(
    prepared: Prepared, runs: Sequence[_Run], counts: Mapping[str, Counts]
) -> Iterator[Finding]:
    for plugin in registry().plugins:
        if plugin.error:
            message = (
                f"Plugin {plugin.name!r} failed to load, and added nothing: "
                f"{without_paths(plugin.error)}"
            )
            yield Finding("PLUGIN_FAILED", "warning", message, "Mend or uninstall it.")
    measured = (estimates for run in runs for estimates in run.results.overall.metrics)
    failures = {own.metric.title: own.failure for own in measured if own.failure}
    yield from naming_findings(
        prepared.task, list(dict.fromkeys(x for run in runs for x in run.metrics))
    )
    for name, failure in failures.items():
        if name in prepared.given:
            raise InputError(
                f"The metric {name} failed: {failure.rstrip('.')}. Pass a function of the truth "
                "and the prediction that gives one number. Fix any other argument with functools."
                "partial, as in partial(f1_score, average='macro'), and name the positive class "
                "with positive."
            )
        message = f"The metric {name} is undefined: {failure}"
        yield Finding("METRIC_FAILED", "warning", message, "Report this to the plugin's author.")
    for lacking in ("truth", "prediction", "weight"):
        left = {name: getattr(count, f"without_{lacking}") for name, count in counts.items()}
        tally = [
            f"{n:,}" + (f" for {name}" if len(left) > 1 else "") for name, n in left.items() if n
        ]
        if tally:
            yield Finding(
                f"ROWS_WITHOUT_{lacking.upper()}",
                "warning" if lacking == "prediction" else "note",
                f"Rows left out for having no {lacking}: {', '.join(tally)}.",
            )
    yield from prepared.noticed
    yield from prepared.fitted.findings if prepared.fitted else ()
    if undone := dict.fromkeys(what for run in runs for what in run.undone):
        message = f"Not checked, as they need all rows at once: the task's {' and '.join(undone)}."
        yield Finding("IN_PARTS", "note", message, "Evaluate a sample from a single file too.")


def _with_noticed(job: Job, prepared: Prepared) -> Prepared:
    """With the findings on columns that a bundle leaves out, and so must keep as they were."""
    if job.noticed is not None:
        return attrs.evolve(prepared, noticed=job.noticed)
    source, options = prepared.source, prepared.options
    design, found = source.design, list(prepared.noticed)
    declared = bool(design.levels or DesignOptions.of(options).cluster)
    if not declared or design.folds or design.lists_training:
        columns = source.values_of(suspects(source.columns, prepared.table, options))
        found += identity_findings(columns, options, declared, cases_scored(design))
    if not job.fitting and (hint := other_task(prepared.table, job.task, quickly=True)):
        advice = (
            "Its metrics are other quantities, even where named alike. Try heldout suggest FILE."
        )
        found.append(Finding("OTHER_TASK", "warning", hint, advice))
    found += file_name_findings(prepared.table, source.sample.design, options)
    return attrs.evolve(prepared, noticed=found)
