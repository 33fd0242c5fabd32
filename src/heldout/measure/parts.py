"""Measure rows that come in parts: one pass for their totals, and one more for deviations."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from heldout.design.design import Design
from heldout.kernel.metric import Metric
from heldout.kernel.sketch import Sketch
from heldout.kernel.tally import Tally
from heldout.measure.engine import blank, draw_and_finalise, tally
from heldout.measure.estimates import Measured
from heldout.measure.grouping import Grouping
from heldout.measure.histograms import OVERALL_BITS, SLICE_BITS
from heldout.measure.intervals.jackknife import Jackknife
from heldout.measure.merging import (
    MergedTotals,
    Needs,
    add_up,
    attempt,
    fold_range,
    outcome,
    spans_folds,
)
from heldout.measure.ranked import Ranked
from heldout.measure.request import Division, Passes, Request, groups_of
from heldout.measure.selection import Selection
from heldout.measure.sketched import Sketched
from heldout.measure.sketches import SIZES, Lookup, blocks_of, histograms
from heldout.measure.tallied import sums_needed
from heldout.measure.totals import UnitTotals
from heldout.support.arrays import Array
from heldout.support.errors import needs_all_rows

_NEEDS_ALL_ROWS = "it needs all rows at once, and the table was evaluated in parts"


class _Questions(NamedTuple):
    """What only the rows can tell, by the number of the job that asks."""

    jackknives: dict[int, tuple[Jackknife, tuple[Tally, ...], Array]]
    lookups: dict[int, tuple[Lookup, bool]]


def measure_in_parts(
    request: Request, divisions: Sequence[Division], design: Design
) -> Passes[list[Measured] | None]:
    if any(x.plan.interval == "bootstrap" and x.clustering.is_of_rows(design) for x in divisions):
        raise needs_all_rows("A bootstrap of single rows")
    totals = yield partial(_first_pass, request, divisions)
    if totals is None:
        return None
    merged = {at: _Merged(request, divisions[at], sums, design) for at, sums in totals.items()}

    questions, answers = {at: division.questions() for at, division in merged.items()}, {}
    if any(x.jackknives or x.lookups for x in questions.values()):
        answers = yield partial(_second_pass, request, divisions, questions)
    for at, division in merged.items():
        division.finish(*answers.get(at, ({}, {})))
    return [
        merged[at].measured
        if at in merged
        else Measured.of_no_rows(request.target, x.metrics).without_groups()
        for at, x in enumerate(divisions)
    ]


def _divided(
    request: Request, divisions: Sequence[Division], piece: Any
) -> Iterator[tuple[int, Selection, Array | None]]:
    """Each division that has rows in this piece: its number, its rows and their groups."""
    selection = request.select(piece)
    for at, division in enumerate(divisions) if selection.target.rows else ():
        groups = groups_of(selection, division.column)
        if groups is None or groups.max() >= 0:
            yield at, division.clustering.apply(selection, groups), groups


def _needs(division: Division, design: Design) -> Needs:
    plan, weighted = division.plan, design.weight is not None
    needed = (x for metric in division.metrics for x in sums_needed(metric, plan, weighted))
    return list(dict.fromkeys([*SIZES, *needed]))


def _sketches(metrics: Sequence[Metric]) -> list[tuple[Sketch, bool]]:
    """Each sketch, and whether it ranks within folds."""
    return list(dict.fromkeys((x.in_parts, x.within_folds) for x in metrics if x.in_parts))


def _first_alike(sketches: Sequence[tuple[Sketch, bool]], at: int) -> int:
    """The first sketch with the same histograms."""
    kinds = [(sketch.strands, by_fold) for sketch, by_fold in sketches]
    return kinds.index(kinds[at])


def _bits(division: Division) -> int:
    return SLICE_BITS if division.column >= 0 else OVERALL_BITS


def _first_pass(
    request: Request, divisions: Sequence[Division], piece: Any
) -> dict[int, dict[Any, Any]] | None:
    totals: dict[int, dict[Any, Any]] = {}
    for at, selection, groups in _divided(request, divisions, piece):
        division, target = divisions[at], selection.target
        totals[at] = {
            "tallies": add_up(selection, groups, _needs(division, selection.design)),
            "folds": fold_range(selection, groups, division.plan),
        }
        for number, (sketch, by_fold) in enumerate(sketches := _sketches(division.metrics)):
            if _first_alike(sketches, number) == number:
                blocks = blocks_of(target, groups, by_fold)
                work = partial(histograms, target, sketch.strands, blocks, _bits(division))
                totals[at][number] = [attempt(work), add_up(selection, blocks, SIZES)]
    return totals or None


def _second_pass(
    request: Request, divisions: Sequence[Division], questions: dict[int, _Questions], piece: Any
) -> dict[int, Any]:
    answers = {}
    for at, selection, groups in _divided(request, divisions, piece):
        (jackknives, lookups), target = questions[at], selection.target
        unit_totals = UnitTotals(target, Grouping.of(target, groups)) if jackknives else None
        moments = {
            job: attempt(partial(_moments, unit_totals, *x)) for job, x in jackknives.items()
        }
        influences = {
            job: attempt(partial(lookup.second_pass, selection, blocks_of(target, groups, by_fold)))
            for job, (lookup, by_fold) in lookups.items()
        }
        answers[at] = moments, influences
    return answers


def _moments(
    unit_totals: Any, jackknife: Jackknife, tallies: Sequence[Tally], groups: Array
) -> Array:
    cells, group, times = unit_totals.distinct(tallies)
    return jackknife.moments(cells, groups.searchsorted(unit_totals.grouping.present)[group], times)


class _Merged:
    """One division, between the two passes."""

    def __init__(
        self, request: Request, division: Division, sums: dict[Any, Any], design: Design
    ) -> None:
        has_units = not division.clustering.is_of_rows(design)
        merged = partial(
            MergedTotals, request.target, has_units=has_units, weighted=design.weight is not None
        )
        self._unit_totals = merged(
            sums["tallies"], _needs(division, design), spans_folds=spans_folds(sums["folds"])
        )
        self._plan = division.plan
        self._unit_ranks = partial(division.clustering.ranks, design, self._unit_totals.unit_codes)
        self.measured = blank(self._unit_totals, division.metrics)
        self._tallied = tally(self.measured, self._unit_totals, division.plan)

        self._sketched: dict[int, tuple[Sketched, list[Ranked], bool]] = {}
        rankings = [x for x in self.measured.metrics if x.metric.ranking]
        for estimates in (x for x in rankings if not x.metric.in_parts):
            estimates.reason.fill(_NEEDS_ALL_ROWS)
        for number, (sketch, by_fold) in enumerate(sketches := _sketches(division.metrics)):
            sharing = (x for x in rankings if _sketches([x.metric]) == [(sketch, by_fold)])
            jobs = [Ranked(estimates, self._unit_totals, division.plan) for estimates in sharing]
            binned, sizes = sums[_first_alike(sketches, number)]
            with _guarded(jobs):
                sketched = Sketched(
                    sketch, jobs, outcome(binned), merged(sizes, SIZES), _bits(division)
                )
                self._sketched[number] = sketched, jobs, by_fold

    def questions(self) -> _Questions:
        jackknives = {
            number: (job.jackknife, job.metric.tallies, self.measured.groups)
            for number, job in enumerate(self._tallied)
            if job.jackknife and not self._unit_totals.has_cells
        }
        lookups = {
            number: (sketched.lookup, by_fold)
            for number, (sketched, _, by_fold) in self._sketched.items()
            if sketched.needs_rows
        }
        return _Questions(jackknives, lookups)

    @np.errstate(all="ignore")
    def finish(self, moments: dict[int, Any], influences: dict[int, Any]) -> None:
        ranked: list[Ranked] = []
        for number, job in enumerate(self._tallied):
            with job.estimates.guarded():
                job.add_spread(outcome(moments.get(number)))
        for number, (sketched, jobs, _) in self._sketched.items():
            with _guarded(jobs):
                sketched.finish(outcome(influences.get(number)))
                for sketched_job in jobs:
                    sketched_job.add_intervals()
            ranked += jobs
        draw_and_finalise(
            [*ranked, *self._tallied], self._unit_totals.grouping, self._plan, self._unit_ranks
        )


@contextmanager
def _guarded(jobs: Sequence[Ranked]) -> Iterator[None]:
    """An error voids every metric that shares the work."""
    try:
        yield
    except Exception as error:
        for job in jobs:
            job.estimates.fail(error)
