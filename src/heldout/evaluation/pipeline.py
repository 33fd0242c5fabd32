"""Measure and review a job. Nothing here reads or writes a file."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import attrs
import numpy as np
import pandas as pd
import pyarrow as pa

from heldout.evaluation.documents import Config, Counts, Summary
from heldout.evaluation.job import Job
from heldout.evaluation.prepare import Prepared, prepare
from heldout.evaluation.result import Evaluation, Lazy
from heldout.evaluation.tidy import blocks, tidy
from heldout.kernel.metric import Metric
from heldout.kernel.registry import Plugin, registry
from heldout.kernel.results import Difference, Estimate, Finding
from heldout.kernel.target import Target
from heldout.kernel.task import Sheet
from heldout.measure.differences import differences
from heldout.measure.engine import Measured
from heldout.measure.estimates import Estimates
from heldout.measure.scored import Scored, Selection, score, usable
from heldout.review.assemble import check_names, review
from heldout.review.case import Case
from heldout.review.document import Review
from heldout.review.measures import Measures
from heldout.support.progress import track
from heldout.support.structuring import unstructure
from heldout.support.threads import in_threads
from heldout.tables.design import Role
from heldout.tables.table import to_arrow

SheetRows = dict[str, list[tuple[Target, Mapping[str, Any]]]]


def assess(job: Job) -> Evaluation:
    ready = prepare(job)
    metrics = ready.metrics()
    check_names(ready.options, ready.targets, metrics)
    scored, sheets = list[Scored](), SheetRows()
    with np.errstate(all="ignore"):
        # A plugin's plain function may not be safe on threads.
        shared = len(ready.targets) > 1 and all(metric.threads for metric in metrics)
        results = in_threads(
            partial(_measure, ready, metrics), ready.targets, ready.design.rows * shared
        )
        for one, own in track(results, "Measuring", len(ready.targets)):
            scored.append(one)
            for name, columns in own.items():
                sheets.setdefault(name, []).append((one.whole, columns))
        mains = [one for one in scored if not one.whole.variant]
        if not any(one.test.target.rows for one in mains):
            raise ready.table.error("no row has both truth and a prediction. Check the columns.")
        counts = {one.whole.name or "all": ready.counts(one.whole, one.test) for one in mains}
        case = Case(
            task=ready.task,
            options=ready.options,
            table=ready.table,
            design=ready.design,
            leakage=ready.leakage,
            scored=scored,
            differences=_variant_differences(scored, ready),
            fitting=job.fitting,
            findings=list(early_findings(ready, [one.overall for one in scored], counts)),
        )
        reviewed = review(case)
    split = ready.design.scored.name.lower()
    folds = ready.design.folds.names if ready.design.folds else []
    measured = [block for one in scored for block in blocks(Measures.of(one), folds, split)]
    estimates = {key: value for one in scored for key, value in one.estimates.items()}
    summary = summarise(ready, estimates, reviewed, counts, *_size(ready, mains))
    return assemble(
        job,
        ready,
        attrs.evolve(summary, differences=dict(case.differences)),
        reviewed,
        measured,
        sheets,
    )


def sheets_of(ready: Prepared, target: Target) -> list[Sheet]:
    return [
        sheet
        for sheet in ready.task.sheets
        if target.rows
        and all(need in target for need in sheet.needs)
        and (sheet.variants or not target.variant)
    ]


def _measure(
    ready: Prepared, metrics: Sequence[Metric], target: Target
) -> tuple[Scored, dict[str, Mapping[str, Any]]]:
    scored = _score(ready, target, [metric for metric in metrics if metric.applies_to(target)])
    test = scored.test.target
    sheets = {
        sheet.name: sheet.build(test, *(sheet.sums(test) if sheet.sums else ()))
        for sheet in sheets_of(ready, test)
    }
    if len(ready.targets) > 1:
        test.forget()
    return scored, sheets


def nothing_measured(target: Target, metrics: Sequence[Metric]) -> Measured:
    found = [Estimates(metric, metric.keys(target), 1) for metric in metrics]
    for one in found:
        one.reason.fill("no row has both truth and a prediction")
    zero = np.zeros(1, int)
    return Measured(zero, zero, zero, found)


def _score(ready: Prepared, target: Target, metrics: Sequence[Metric]) -> Scored:
    design, test = ready.design, ready.select(target)
    if not test.target.rows:
        return Scored(target, test, nothing_measured(target, metrics))
    scored = score(target, test, metrics, ready.options)
    observed = all(name in target for name in ready.task.observed)
    if design.roles is None or design.scored == Role.TRAIN or target.variant or not observed:
        return scored
    if not (mask := design.having(Role.TRAIN) & usable(target, design)).any():
        return scored
    training = score(target, Selection.of(target, design, mask), metrics, ready.options, brief=True)
    return attrs.evolve(scored, training=training)


def _size(ready: Prepared, mains: Sequence[Scored]) -> tuple[int, int]:
    """The rows and units that were scored for any target."""
    widest = max((one.test for one in mains), key=lambda test: test.target.rows)
    if len(mains) > 1 and widest.rows is not None:
        mask = np.zeros(ready.design.rows, bool)
        for one in mains:
            mask[one.test.rows] = True
        widest = Selection.of(mains[0].whole, ready.design, mask)
    return widest.target.rows, widest.target.units


def _variant_differences(scored: Sequence[Scored], ready: Prepared) -> dict[str, Difference]:
    found: dict[str, Difference] = {}
    mains = {one.whole.name: one for one in scored if not one.whole.variant}
    for variant in scored:
        if variant.whole.paired and variant.test.target.rows:
            test, options = mains[variant.whole.name].test, ready.options
            metrics = [metric for metric in variant.metrics if not metric.per]
            plan, folds = test.plan(options), test.ranking_folds(options)
            gaps = differences(test.target, variant.test.target, metrics, plan, folds)
            for metric in metrics:
                if (key := test.target.key(metric.name)) in gaps:
                    found[variant.whole.key(metric.name)] = gaps[key]
    return found


def early_findings(
    ready: Prepared, overall: Sequence[Measured], counts: Mapping[str, Counts]
) -> Iterator[Finding]:
    for plugin in registry().plugins:
        if plugin.error:
            message = f"Plugin {plugin.name!r} failed to load, and added nothing: {plugin.error}"
            yield Finding("PLUGIN_FAILED", "warning", message, "Mend or uninstall it.")
    failures = {
        one.metric.name: one.failure for all_ in overall for one in all_.found if one.failure
    }
    for name, failure in failures.items():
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
    yield from ready.calibrated.findings if ready.calibrated else ()


def summarise(
    ready: Prepared,
    estimates: dict[str, Estimate],
    reviewed: Review,
    counts: dict[str, Counts],
    rows: int,
    units: int,
) -> Summary:
    preferred = [ready.targets[0].key(name) for name in ready.task.headline]
    candidates = [key for key in preferred if key in estimates] or list(estimates)
    defined = [key for key in candidates if estimates[key].value is not None]
    return Summary(
        task=ready.task.name,
        rows=rows,
        units=units,
        headline=next(iter(defined or candidates), None),
        verdict=reviewed.verdict,
        metrics=estimates,
        level=ready.options.level,
        interval=ready.options.interval,
        baselines=reviewed.baselines,
        findings=reviewed.findings,
        gates=reviewed.gates,
        leakage=ready.leakage.status,
        counts=counts,
        details=dict(ready.task.describe(ready.targets, ready.options))
        | ({"decoding": ready.options.decoding} if ready.options.decoding else {}),
    )


def assemble(
    job: Job,
    ready: Prepared,
    summary: Summary,
    reviewed: Review,
    measured: Sequence[Any],
    sheets: SheetRows,
) -> Evaluation:
    documents = {**job.documents, **ready.task.documents(ready.targets, ready.options)}
    if ready.calibrated and ready.calibrated.document:
        documents["calibration"] = ready.calibrated.document
    tables = {name: partial(_frame, pieces) for name, pieces in sheets.items()}
    given = {name: partial(pd.DataFrame, table) for name, table in job.tables.items()}
    inputs, stored = stored_tables(ready)
    return Evaluation(
        summary=summary,
        config=Config(
            task=ready.task.name,
            options=unstructure(job.options),
            columns=inputs,
            fitting=job.fitting,
        ),
        leakage=ready.leakage,
        review=reviewed,
        tables=Lazy({"metrics": partial(tidy, measured), **tables, **given}),
        stored=stored,
        documents=documents,
        plugins=_plugins(ready),
        inputs=job.inputs,
    )


def _frame(pieces: Sequence[tuple[Target, Mapping[str, Any]]]) -> pd.DataFrame:
    """One sheet for all targets, with leading columns that tell them apart where needed."""
    frames = []
    for target, columns in pieces:
        frames.append(frame := pd.DataFrame(columns))
        for column, field in (("variant", "variant"), ("target", "name")):
            if any(getattr(other, field) for other, _ in pieces):
                frame.insert(0, column, getattr(target, field) or "main")
    return pd.concat(frames, ignore_index=True)


def stored_tables(ready: Prepared) -> tuple[tuple[str, ...], Mapping[str, pa.Table]]:
    """The names of the input columns, and the tables for the bundle."""
    source, table = ready.source, ready.table
    read = source.used if ready.reshaped else {**source.used, **table.used}
    inputs = {name: read[name] for name in source.columns if name in read}
    columns = {name: table.used[name] for name in table.columns if name in table.used}
    if ready.options.identities:
        columns |= {name: x for name, x in table.columns.items() if name not in source.columns}
    task, options, targets, design = ready.task, ready.options, ready.targets, ready.design

    def predictions() -> pa.Table:
        every = dict(columns)
        derived = [task.columns(target, options) for target in targets]
        known = np.logical_or.reduce([usable(target, design) for target in targets])
        if not (scored := known & design.having(design.scored)).all():
            derived.append({"scored": scored})
        for name, values in (pair for own in derived for pair in own.items()):
            while name in every:
                name = f"heldout_{name}"
            every[name] = values
        return _arrow(every)

    extra = {"source": partial(_arrow, inputs)} if ready.reshaped else {}
    return tuple(inputs), Lazy({"predictions": predictions, **extra})


def _arrow(columns: Mapping[str, Any]) -> pa.Table:
    return pa.table({name: to_arrow(column) for name, column in columns.items()})


def _plugins(ready: Prepared) -> tuple[Plugin, ...]:
    items = [ready.task, *ready.metrics(), ready.calibrated and ready.calibrated.calibrator]
    if ready.options.decoding:
        items.append(registry().get("decoder", ready.options.decoding))
    return tuple(dict.fromkeys(filter(None, map(registry().owner, items))))
