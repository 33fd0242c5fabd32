"""From a job to targets that are ready to measure: bind, link, audit, calibrate."""

from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np

from heldout.audit.design import audit_design
from heldout.audit.document import Leakage
from heldout.evaluation.calibration import Calibrated, calibrate
from heldout.evaluation.documents import Counts
from heldout.evaluation.job import Job
from heldout.kernel.metric import Metric
from heldout.kernel.options import Options
from heldout.kernel.registry import registry
from heldout.kernel.target import Target
from heldout.kernel.task import Task
from heldout.measure.scored import Selection, usable
from heldout.support.errors import InputError, suggest
from heldout.tables.design import Design, read_design
from heldout.tables.identities import with_identities
from heldout.tables.table import Table


@attrs.frozen(eq=False, kw_only=True)
class Prepared:
    task: Task[Any]
    options: Options
    source: Table
    """The table as given."""
    table: Table
    """After the task has reshaped it, with derived identities."""
    reshaped: bool
    design: Design
    leakage: Leakage
    targets: Sequence[Target]
    """Each main target, followed by its variants. They cover every row."""
    calibrated: Calibrated | None

    def select(self, target: Target) -> Selection:
        """The rows of a target that are scored."""
        scored = self.design.having(self.design.scored)
        return Selection.of(target, self.design, scored & usable(target, self.design))

    def counts(self, target: Target, test: Selection, rows: int | None = None) -> Counts:
        """Among all rows, or the first `rows`."""
        left, reasons = self.design.having(self.design.scored), []
        weighed = None if self.design.weight is None else self.design.weight > 0
        for known in (target.has_truth, target.has_prediction, weighed):
            reasons.append(0 if known is None else int(np.count_nonzero((left & ~known)[:rows])))
            left = left if known is None else left & known
        return Counts(
            rows=test.target.rows,
            units=test.target.units,
            without_truth=reasons[0],
            without_prediction=reasons[1],
            without_weight=reasons[2],
        )

    def metrics(self) -> list[Metric]:
        """The task's metrics that apply to some target, or those that the options name."""
        known: list[Metric] = registry().all("metric", self.task)
        fitting = [m for m in known if any(map(m.applies_to, self.targets))]
        wanted = [name.partition("[")[0].strip().casefold() for name in self.options.metric]
        for name in wanted:
            named = [metric for metric in known if metric.name.casefold() == name]
            if not named:
                choices = suggest(name, (metric.name for metric in known))
                raise InputError(f"Task {self.task.name} has no metric {name!r}. {choices}")
            if not any(metric in fitting for metric in named):
                lacking = [need for need in named[0].needs if need not in self.targets[0]]
                raise InputError(
                    f"The metric {name!r} needs {' and '.join(lacking) or named[0].per}, "
                    "which these options do not give. Add that, or leave the metric out."
                )
        return [metric for metric in fitting if not wanted or metric.name.casefold() in wanted]


def prepare(job: Job, *, whole: bool = True) -> Prepared:
    """Unless the table is `whole`, its ids cannot be checked, and are not read."""
    task, options = job.task, job.options
    if options.decoding:
        registry().get("decoder", options.decoding)
    table = task.reshape(job.table, options)
    reshaped = table is not job.table
    table = with_identities(table, options.id, options.identities)
    design = read_design(table, options, whole=whole)
    with np.errstate(all="ignore"):
        bound = task.bind(table, options, design)
        _refuse_missing_predictions(bound, table, design, options)
        leakage = job.leakage or audit_design(table, design, options, bound)
        calibrated = None
        if options.calibrate and options.calibrate.casefold() != "none":
            calibrated = calibrate(task, bound, design, options, job.calibration)
            options = calibrated.options
        targets: list[Target] = []
        for position, target in enumerate(bound):
            if calibrated is None or calibrated.targets[position] is target:
                targets += task.complete(target, options)
            else:
                targets += task.complete(calibrated.targets[position], options)
                targets += map(_as_raw, task.complete(target, options))
    return Prepared(
        task=task,
        options=options,
        source=job.table,
        table=table,
        reshaped=reshaped,
        design=design,
        leakage=leakage,
        targets=targets,
        calibrated=calibrated,
    )


def _as_raw(target: Target) -> Target:
    variant = f"{target.variant},raw".lstrip(",")
    return attrs.evolve(target, variant=variant, paired=not target.variant)


def _refuse_missing_predictions(
    targets: Sequence[Target], table: Table, design: Design, options: Options
) -> None:
    for target in targets:
        if target.has_prediction is not None and not options.drop_missing:
            wanted = design.having(design.scored) & usable(target, design, predicted=False)
            if (missing := wanted & ~target.has_prediction).any():
                raise table.error(
                    f"{target.source} is missing or NaN here ({np.count_nonzero(missing):,} "
                    "in all). Leaving such rows out flatters the model: fill them in, or ask for "
                    "drop_missing (--drop-missing).",
                    row=int(missing.argmax()),
                )
