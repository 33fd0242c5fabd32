"""Measure metrics on one target: overall, by slice and by fold."""

from collections.abc import Iterable, Sequence

import attrs
import numpy as np

from heldout.kernel.metric import Metric
from heldout.kernel.results import Estimate
from heldout.kernel.target import Target
from heldout.measure.bootstrap import bootstrap
from heldout.measure.cells import Ledger
from heldout.measure.estimates import Estimates, Plan, as_estimate
from heldout.measure.grouping import Grouping
from heldout.measure.ranked import Ranked, rank_groups
from heldout.measure.tallied import Tallied
from heldout.measure.verdicts import settle
from heldout.support import limits
from heldout.support.arrays import Array
from heldout.support.errors import InputError


@attrs.frozen(eq=False)
class Measured:
    """Every metric for the groups of one grouping."""

    groups: Array
    """The codes of the groups that have rows."""
    rows: Array
    units: Array
    found: list[Estimates]

    def estimates(self, position: int = 0) -> dict[str, Estimate]:
        pairs = (pair for found in self.found for pair in found.records(position))
        return {key: as_estimate(record) for key, record in pairs}


def measure(
    target: Target,
    metrics: Sequence[Metric],
    plan: Plan,
    groupings: Sequence[Array | None] = (None,),
    folds: Array | None = None,
) -> list[Measured]:
    """One result per grouping: a code per row, -1 for none, or None for all rows together.

    The target's units must be numbered from 0 with no gaps. With `folds`, the metrics that ask for
    it are averaged over folds.
    """
    ledgers = (Ledger(target, Grouping.of(target, codes)) for codes in groupings)
    return measure_ledgers(target, ledgers, metrics, plan, folds)


def measure_ledgers(
    target: Target,
    ledgers: Iterable[Ledger],
    metrics: Sequence[Metric],
    plan: Plan,
    folds: Array | None = None,
) -> list[Measured]:
    keys = [metric.keys(target) for metric in metrics]
    results = []
    waiting: list[tuple[Tallied | Ranked, Array]] = []
    with np.errstate(all="ignore"):
        for ledger in ledgers:
            grouping = ledger.grouping
            if len(grouping) * sum(map(len, keys)) > limits.RESULTS:
                raise InputError(
                    f"{len(grouping):,} slices with these metrics pass the limit of "
                    f"{limits.RESULTS:,} results. Name fewer with metric, or use coarser slices."
                )
            found = [Estimates(*pair, len(grouping)) for pair in zip(metrics, keys, strict=True)]
            results.append(Measured(grouping.present, grouping.rows, grouping.units, found))
            for job in _estimate(ledger, found, plan, folds) if len(grouping) else ():
                if job.to_draw if isinstance(job, Ranked) else plan.interval == "bootstrap":
                    waiting.append((job, grouping.units))
                else:
                    _settle(job, grouping.units, plan)
        if waiting:
            bootstrap(waiting, target.units, plan)
        for job, units in waiting:
            _settle(job, units, plan)
    return results


def _estimate(
    ledger: Ledger, found: Sequence[Estimates], plan: Plan, folds: Array | None
) -> list[Tallied | Ranked]:
    """Fill in values and default intervals. Gives the jobs whose intervals are still open."""
    ranked = [Ranked(one, plan) for one in found if one.metric.ranking]
    rank_groups(ledger.target, ledger.grouping, ranked, folds)
    jobs: list[Tallied | Ranked] = [*ranked]
    for one in found:
        if one.metric.finish:
            with one.guarded():
                jobs.append(job := Tallied(one, ledger))
                if plan.interval == "auto" and one.metric.interval:
                    job.add_intervals(plan)
    wanted = plan.interval != "none"
    return [job for job in jobs if wanted and job.found.metric.interval and not job.found.failure]


def _settle(job: Tallied | Ranked, units: Array, plan: Plan) -> None:
    settle(job.found, units, plan, job.rarest if isinstance(job, Tallied) else None)


def measure_folds(target: Target, overall: Measured, folds: Array) -> Measured:
    """Each fold's own values. Those already found for a mean over folds are not ranked again."""
    rest = [found.metric for found in overall.found if found.by_fold is None]
    result = measure(target, rest, Plan(interval="none"), [folds])[0]
    fresh = iter(result.found)
    merged = []
    for found in overall.found:
        if found.by_fold is None:
            merged.append(next(fresh))
        else:
            merged.append(Estimates(found.metric, found.keys, len(found.by_fold)))
            merged[-1].value[:] = found.by_fold
            merged[-1].reason[np.isnan(found.by_fold)] = "it is undefined for this fold's rows"
    return attrs.evolve(result, found=merged)
