"""Measure metrics on one target: overall, by slice and by fold."""

from collections.abc import Iterable, Sequence
from itertools import pairwise

import attrs
import numpy as np

from heldout.kernel.key import Key
from heldout.kernel.metric import Metric
from heldout.kernel.results import Estimate
from heldout.kernel.target import Target
from heldout.measure.estimates import Estimates, Plan, as_estimate
from heldout.measure.grouping import Grouping
from heldout.measure.intervals.bootstrap import bootstrap
from heldout.measure.ranked import Ranked, rank_groups
from heldout.measure.tallied import Tallied
from heldout.measure.totals import UnitTotals
from heldout.support import limits
from heldout.support.arrays import Array
from heldout.support.errors import InputError

VALUES_ONLY = Plan(interval="none")
_MOST_BY_FOLD = 250_000
"""Folds × classes, past which a metric's values for each class are not given by fold."""


@attrs.frozen(eq=False)
class Measured:
    """Every metric for the groups of one grouping."""

    groups: Array
    """The codes of the groups that have rows."""
    rows: Array
    units: Array
    metrics: list[Estimates]

    @classmethod
    def blank(cls, target: Target, metrics: Sequence[Metric], grouping: Grouping) -> "Measured":
        keys = [metric.keys(target) for metric in metrics]
        if len(grouping) * sum(map(len, keys)) > limits.RESULTS:
            raise InputError(
                f"{len(grouping):,} slices with these metrics pass the limit of "
                f"{limits.RESULTS:,} results. Name fewer with metric, or use coarser slices."
            )
        blanks = [Estimates(*pair, len(grouping)) for pair in zip(metrics, keys, strict=True)]
        return cls(grouping.present, grouping.rows, grouping.units, blanks)

    def including(self, groups: Array, reason: str) -> "Measured":
        """With undefined values for these further groups, which have no rows."""
        every = np.union1d(self.groups, groups)
        at = every.searchsorted(self.groups)
        rows, units = (np.bincount(at, x, len(every)).astype(int) for x in (self.rows, self.units))
        return Measured(
            every, rows, units, [x.placed(at, len(every), reason) for x in self.metrics]
        )

    def estimates(self, position: int = 0) -> dict[Key, Estimate]:
        pairs = (pair for estimates in self.metrics for pair in estimates.records(position))
        return {key: as_estimate(record) for key, record in pairs}


@np.errstate(all="ignore")
def measure(
    target: Target,
    metrics: Sequence[Metric],
    plan: Plan,
    groupings: Sequence[Array | None] = (None,),
) -> list[Measured]:
    """One result per grouping: a code per row, -1 for none, or None for all rows together.

    The target's units must be numbered from 0 with no gaps.
    """
    results, waiting = [], list[Tallied | Ranked]()
    for codes in groupings:
        source = UnitTotals(target, grouping := Grouping.of(target, codes))
        results.append(measured := Measured.blank(target, metrics, grouping))
        if not len(grouping):
            continue
        ranked = [Ranked(x, source, plan) for x in measured.metrics if x.metric.ranking]
        rank_groups(target, grouping, ranked)
        tallied = tally(measured, source, plan)
        for job in tallied:
            with job.estimates.guarded():
                if job.jackknife:
                    job.add_spread(job.jackknife.moments(*source.distinct(job.metric.tallies)))
        drawn = plan.interval == "bootstrap"
        waiting += [job for job in ranked if job.to_draw] + tallied * drawn
        finish([job for job in ranked if not job.to_draw] + tallied * (not drawn), plan)
    finish(waiting, plan, target.units)
    return results


def tally(measured: Measured, source: UnitTotals, plan: Plan) -> list[Tallied]:
    jobs = []
    for estimates in (x for x in measured.metrics if x.metric.finish):
        with estimates.guarded():
            jobs.append(Tallied(estimates, source, plan))
    return jobs


def finish(jobs: Iterable[Tallied | Ranked], plan: Plan, units: int = 0) -> None:
    """Stand behind each interval or withdraw it. Given the number of units, draw them first."""
    wanted = [x for x in jobs if x.estimates.metric.interval and not x.estimates.failure]
    if wanted and units:
        bootstrap(wanted, units, plan)
    for job in wanted if plan.interval != "none" else ():
        job.settle()


def measure_folds(target: Target, overall: Measured, folds: Array) -> Measured:
    """Each fold's own values. Those already found for a mean over folds are not ranked again."""
    every = Grouping.of(target, folds)
    fresh = [x for x in overall.metrics if x.by_fold is None]
    wanted = [
        x.metric for x in fresh if len(every) * len(x.keys) <= _MOST_BY_FOLD or not x.metric.per
    ]
    # A mean over classes still needs each fold's total of each, so many folds go in blocks.
    step = max(_MOST_BY_FOLD // max((len(x.keys) for x in overall.metrics), default=1), 1)
    if len(every) <= step:
        blocks = measure(target, wanted, VALUES_ONLY, [folds])
    else:
        ends = [*every.present[::step], every.present[-1] + 1]
        inside = (np.flatnonzero((a <= folds) & (folds < b)) for a, b in pairwise(ends))
        alone = attrs.evolve(target, unit=None)  # units do not change a value
        blocks = []
        for rows in inside:
            blocks += measure(alone.take(rows), wanted, VALUES_ONLY, [folds[rows]])
            for estimates in blocks[-1].metrics:
                estimates.totals = []  # folds × classes
    each, merged = zip(*(block.metrics for block in blocks), strict=True), []
    for estimates in overall.metrics:
        if estimates.by_fold is None and estimates.metric not in wanted:
            merged.append(estimates.omitted(len(every)))
            continue
        merged.append(own := Estimates(estimates.metric, estimates.keys, len(every)))
        if estimates.by_fold is None:
            pieces = next(each)
            own.value[:] = np.concatenate([x.value for x in pieces])
            own.reason[:] = np.concatenate([x.reason for x in pieces])
        else:
            own.value[:] = estimates.by_fold
            own.reason[np.isnan(estimates.by_fold)] = "it is undefined for this fold's rows"
    return Measured(every.present, every.rows, every.units, merged)
