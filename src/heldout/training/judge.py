"""Score a candidate's outputs with a registered metric, as the evaluation will."""

from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np

from heldout.kernel.estimator import Axis, Facts, Outputs
from heldout.kernel.metric import Metric
from heldout.kernel.options import Options
from heldout.kernel.registry import registry
from heldout.kernel.target import Target
from heldout.kernel.task import Task
from heldout.measure.engine import measure
from heldout.measure.estimates import Plan
from heldout.measure.scored import Selection, usable
from heldout.support.arrays import Array
from heldout.support.errors import InputError, listing, suggest
from heldout.tables.design import Design, Role
from heldout.tables.table import Table


def metric_named(key: str, task: Task[Any]) -> Metric:
    known: list[Metric] = registry().all("metric", task)
    name = key.partition("[")[0].strip().casefold()
    named = [metric for metric in known if metric.name.casefold() == name]
    if not named:
        choices = suggest(name, (metric.name for metric in known))
        raise InputError(f"Task {task.name} has no metric {name!r}. {choices}")
    return min(named, key=lambda metric: bool(metric.per) != ("[" in key))


@attrs.frozen(eq=False)
class Criterion:
    """What tuning optimises."""

    key: str
    """A metric's name, which averages its targets or classes, or one value's key: rmse[teff]."""
    metric: Metric

    @classmethod
    def named(cls, key: str, task: Task[Any]) -> "Criterion":
        metric = metric_named(key, task)
        if metric.better == "none":
            raise InputError(
                f"tune_metric: no value of {key} is better than another. Name another."
            )
        return cls(metric.name + "".join(key.partition("[")[1:]), metric)

    def best(self, scores: Array) -> int:
        """From splits × candidates, the candidate with the best mean, and the first on a tie."""
        means = scores.mean(axis=0)
        losses = {"higher": -means, "lower": means, "zero": abs(means)}
        return int(losses[self.metric.better].argmin())


@attrs.frozen(eq=False)
class Judge:
    """Holds the truth of some rows."""

    task: Task[Any]
    options: Options
    table: Table
    weight: Array | None
    facts: Facts

    def take(self, rows: Array) -> "Judge":
        weight = None if self.weight is None else self.weight[rows]
        return attrs.evolve(self, table=self.table.take(rows), weight=weight)

    def targets(self, outputs: Outputs, axis: Axis, *, complete: bool) -> list[Target]:
        assert self.task.training is not None
        columns, pointers = self.task.training.tabulate(outputs, self.facts, axis)
        options = attrs.evolve(self.options, **pointers)
        # These rows stand alone: what a task would take from training rows comes from them too.
        rows = self.table.rows
        design = Design(rows, roles=np.full(rows, Role.TRAIN), weight=self.weight)
        with np.errstate(all="ignore"):
            targets = self.task.bind(self.table.with_columns(columns), options, design)
            if complete:
                targets = [self.task.complete(target, options)[0] for target in targets]
        if any(t.has_prediction is not None and not t.has_prediction.all() for t in targets):
            raise InputError("the model predicted NaN. Check its settings and the features.")
        return [Selection.of(target, design, usable(target, design)).target for target in targets]

    def score(self, outputs: Outputs, axis: Axis, criterion: Criterion) -> float:
        metric, targets = criterion.metric, self.targets(outputs, axis, complete=True)
        found = {
            key: estimate
            for target in filter(metric.applies_to, targets)
            for key, estimate in measure(target, [metric], Plan(interval="none"))[0]
            .estimates()
            .items()
        }
        if not found:
            raise InputError(_lacking(metric, targets))
        if "[" in criterion.key:
            if criterion.key not in found:
                raise InputError(f"there is no {criterion.key}. {suggest(criterion.key, found)}")
            found = {criterion.key: found[criterion.key]}
        for key, estimate in found.items():
            if estimate.value is None:
                raise InputError(
                    f"{key} is undefined ({estimate.reason}). "
                    "Use fewer inner folds, or another tune_metric."
                )
        return float(np.array([estimate.value for estimate in found.values()]).mean())


def _lacking(metric: Metric, targets: Sequence[Target]) -> str:
    needs = [need for need in (*metric.needs, metric.per) if need and need not in targets[0]]
    return f"{metric.name} needs {listing(needs)}, which this run lacks. Name another tune_metric."
