"""Gather the parts' totals, and measure and review them as the pipeline does a whole table."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import attrs
import numpy as np
import pyarrow as pa

from heldout.evaluation.documents import Counts, Input
from heldout.evaluation.job import Job
from heldout.evaluation.pipeline import SheetRows, assemble, early_findings, sheets_of, summarise
from heldout.evaluation.prepare import Prepared
from heldout.evaluation.result import Evaluation, Lazy
from heldout.evaluation.tidy import blocks
from heldout.kernel.options import Options
from heldout.kernel.results import Finding
from heldout.kernel.task import Task
from heldout.partitions.measuring import Measuring
from heldout.partitions.pieces import Totals, Work, concatenated, roles_in
from heldout.partitions.runner import over_parts
from heldout.partitions.units import Population
from heldout.review.assemble import Evidence, check_names, conclude
from heldout.review.baselines import against_chance
from heldout.review.measures import Measures
from heldout.support.errors import InputError
from heldout.support.threads import in_threads
from heldout.tables.design import Role
from heldout.tables.parts import Part, digest_of

_SAMPLE_ROWS = 2000
_SAMPLE_PARTS = 8
_ATTEMPTS = 4
_IN_PARTS = (
    "The table was evaluated in parts. Ranking metrics come from histograms, each within its "
    "error_bound. Not done: training scores, baselines other than chance, the task's own findings, "
    "tables that need all rows, and checks on ids."
)


def assess_parts(
    parts: Sequence[Part], task: Task[Any], options: Options, scheduler: Any = None
) -> Evaluation:
    _refuse_what_needs_all_rows(task, options)
    with np.errstate(all="ignore"):
        work, ready, totals = _first_pass(parts, task, options, scheduler)
        assert totals.identities is not None
        population = Population.of(totals.identities, options)
        measuring = Measuring(work, ready, totals, population)
        if not any(one.rows for one in measuring.targets if not one.target.variant):
            raise InputError("No row has both truth and a prediction. Check the columns.")
        influences = None
        if measuring.lookups:
            second = partial(work.second_pass, measuring.lookups)
            influences = over_parts(second, Totals.__add__, parts, scheduler, "Intervals")
        ready = attrs.evolve(ready, leakage=population.leakage)
        evaluation = _conclude(ready, measuring.finish(influences), totals, population)
    files = list(dict.fromkeys(part.file for part in parts if part.file))
    digests = in_threads(digest_of, files, size=10**9)
    columns = _stored_columns(ready)
    return attrs.evolve(
        evaluation,
        config=attrs.evolve(evaluation.config, columns=columns, in_parts=True),
        stored=Lazy({"predictions": partial(_joined, parts, columns)}),
        inputs=tuple(Input(file.name, digest) for file, digest in zip(files, digests, strict=True)),
        parts=parts,
    )


def _refuse_what_needs_all_rows(task: Task[Any], options: Options) -> None:
    needy = [
        name for name in ("reference", "calibrate", "repeat") if getattr(options, name) is not None
    ]
    if not task.in_parts:
        needy = [f"The task {task.name}"]
    if options.interval == "bootstrap" and not options.unit_keys():
        needy.append("A bootstrap of single rows")
    if needy:
        raise InputError(
            f"{needy[0]} needs all rows at once, and cannot be done in parts. "
            "Do without it, or give the table as one file or frame."
        )


def _stored_columns(ready: Prepared) -> tuple[str, ...]:
    read = {*ready.source.used, *ready.table.used}
    if key := ready.options.id:
        read |= set(map(ready.source.find, [key] if key in ready.source else key.split("+")))
    return tuple(name for name in ready.source.names if name in read)


def _first_pass(
    parts: Sequence[Part], task: Task[Any], options: Options, scheduler: Any
) -> tuple[Work, Prepared, Totals]:
    """A part with classes that the sample lacks adds them to it, and the pass starts again."""
    sample = _sample(parts, task, options, scheduler)
    for _ in range(_ATTEMPTS):
        work = Work(task, options, sample)
        ready = work.bind(None, parts[0].name)
        check_names(options, ready.targets, metrics := ready.metrics())
        work = attrs.evolve(
            work,
            metrics=metrics,
            shared=[ready.select(target).target for target in ready.targets],
            roles=roles_in(ready),
        )
        totals = over_parts(work.first_pass, Totals.__add__, parts, scheduler, "Adding up")
        assert totals is not None
        if totals.witnesses is None:
            return work, ready, totals
        sample = concatenated([sample, totals.witnesses])
    raise InputError(
        "These options fit something to the rows, so each part would mean something else. "
        "State those values in the options, or give the table as one file or frame."
    )


def _sample(parts: Sequence[Part], task: Task[Any], options: Options, scheduler: Any) -> pa.Table:
    """Rows that show what the columns mean, in just the columns that are read."""

    def narrowed(rows: pa.Table) -> pa.Table:
        return rows.select(_stored_columns(Work(task, options, rows).bind(None, parts[0].name)))

    head = over_parts(_head, lambda first, _: first, parts[:1], scheduler, "Sampling")
    head = head or over_parts(_head, lambda first, _: first, parts, scheduler, "Sampling")
    if head is None:
        raise InputError("The table is empty: no part has a row. Give a row per prediction.")
    try:
        return narrowed(head)
    except InputError:
        # In a sorted table, the first rows may have no truth, or lack the positive class.
        with suppress(InputError, pa.ArrowException):
            some = [parts[at] for at in _evenly(len(parts), _SAMPLE_PARTS)]
            wider = over_parts(_spread, lambda *two: concatenated(two), some, scheduler, "Sampling")
            return narrowed(wider or head)
        raise


def _evenly(count: int, most: int) -> list[int]:
    return list(np.linspace(0, count - 1, min(count, most), dtype=int))


def _spread(part: Part) -> pa.Table | None:
    piece = next(filter(None, part.pieces()), None)
    return piece and piece.take(_evenly(len(piece), _SAMPLE_ROWS // _SAMPLE_PARTS))


def _head(part: Part) -> pa.Table | None:
    piece = next(filter(None, part.pieces()), None)
    return piece and piece.take(np.arange(min(len(piece), _SAMPLE_ROWS)))


def _joined(parts: Sequence[Part], columns: Sequence[str]) -> pa.Table:
    return concatenated([piece for part in parts for piece in part.pieces(columns)])


def _conclude(
    ready: Prepared, targets: Sequence[Measures], totals: Totals, population: Population
) -> Evaluation:
    task, options, held_out = ready.task, ready.options, ready.design.scored == Role.TEST
    counts, evidence, sheets = dict[str, Counts](), [], SheetRows()
    for number, measures in enumerate(targets):
        target, judged = measures.target, []
        if not target.variant:
            summed = dict(
                zip(attrs.fields_dict(Counts), totals.sums[number, ""][0].tolist(), strict=True)
            )
            counts[target.name or "all"] = Counts(**(summed | {"units": measures.units}))
            if held_out and measures.rows:
                judged = list(against_chance(measures, task.baselines(target, None), options.level))
        evidence.append(Evidence(measures, judged))
        for sheet in sheets_of(ready, target):
            if sums := totals.sums.get((number, sheet.name)):
                sheets.setdefault(sheet.name, []).append((target, sheet.build(target, *sums)))
    findings = [
        *early_findings(ready, [measures.overall for measures in targets], counts),
        Finding("IN_PARTS", "note", _IN_PARTS),
    ]
    reviewed = conclude(
        task, options, evidence, ready.leakage, held_out=held_out, findings=findings
    )
    estimates = {key: value for one in targets for key, value in one.estimates.items()}
    summary = summarise(ready, estimates, reviewed, counts, population.rows, population.units)
    split = ready.design.scored.name.lower()
    measured = [block for one in targets for block in blocks(one, population.folds, split)]
    job = Job(task=task, options=options, table=ready.source)
    return assemble(job, ready, summary, reviewed, measured, sheets)
