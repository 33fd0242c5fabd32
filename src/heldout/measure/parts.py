"""Measure rows that come in parts: one pass for their totals, and one more for deviations."""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeAlias, TypeVar

import attrs
import numpy as np

from heldout.design.design import Design
from heldout.kernel.metric import Metric
from heldout.kernel.sketch import Sketch
from heldout.kernel.tally import Tally
from heldout.measure.engine import VALUES_ONLY, Measured, finish, tally
from heldout.measure.estimates import Plan
from heldout.measure.grouping import Grouping
from heldout.measure.histograms import OVERALL_BITS, SLICE_BITS
from heldout.measure.intervals.jackknife import Jackknife
from heldout.measure.intervals.methods import widen
from heldout.measure.merging import UNITS, MergedTotals, Needs, add_up, attempt, outcome
from heldout.measure.ranked import Ranked
from heldout.measure.request import Answer, Request
from heldout.measure.selection import Selection, unit_ranks
from heldout.measure.sketched import Sketched
from heldout.measure.sketches import SIZES, Lookup, blocks_of, histograms
from heldout.measure.tallied import Tallied, sums_needed
from heldout.measure.totals import UnitTotals
from heldout.support.arrays import Array

T = TypeVar("T")
Passes: TypeAlias = Generator[Callable[[Any], Any], Any, T]
"""Yields the work to do on each piece, and is sent its merged results."""
_FOLDS = -1
"""The place of the folds among the groupings, after the whole and the slice columns."""
_NEEDS_ALL_ROWS = "it needs all rows at once, and the table was evaluated in parts"


def measure_in_parts(request: Request, design: Design) -> Passes[Answer]:
    first = yield partial(_first_pass, request)
    if first is None:
        return request.nothing()
    units, plan = None, request.plan
    if labels := design.sampled(request.grouping):
        units = first[0]["tallies"].keys % UNITS
        plan = attrs.evolve(plan, unit_ranks=partial(unit_ranks, labels, units))
    groupings = {
        at: _Grouped(request, at, grouping, units, design) for at, grouping in first.items()
    }
    asked = {at: grouping.asked() for at, grouping in groupings.items()}
    if any(any(pair) for pair in asked.values()):
        second = yield partial(_second_pass, request, asked)
    else:
        second = {}
    for at, grouping in groupings.items():
        grouping.finish(*second.get(at, ({}, {})))
    tallied = [
        job for at, grouping in groupings.items() if at != _FOLDS for job in grouping.tallied
    ]
    finish(tallied, plan, len(units) if units is not None and plan.interval == "bootstrap" else 0)
    none = np.zeros(0, int)
    empty = Measured.blank(request.target, request.metrics, Grouping(none, none, none, *[None] * 3))
    columns = range(1, 1 + len(design.slices) * request.by_slice)
    slices = [groupings[at].measured if at in groupings else empty for at in columns]
    folds = groupings[_FOLDS].measured if _FOLDS in groupings else None
    return Answer(groupings[0].measured, slices, folds)


def _groupings(request: Request, selection: Selection) -> dict[int, Array | None]:
    """Those that have rows here."""
    by_place = dict(enumerate(request.groupings(selection)))
    if request.by_fold and selection.design.folds is not None:
        by_place[_FOLDS] = selection.codes(selection.design.folds)
    return {at: codes for at, codes in by_place.items() if codes is None or codes.max() >= 0}


def _plan(request: Request, grouping: int) -> Plan:
    return VALUES_ONLY if grouping == _FOLDS else request.plan


def _needs(request: Request, grouping: int) -> Needs:
    plan = _plan(request, grouping)
    needed = (x for metric in request.metrics for x in sums_needed(metric, plan))
    return list(dict.fromkeys([*SIZES, *needed]))


def _sketches(metrics: Sequence[Metric]) -> list[tuple[Sketch, bool]]:
    """Each sketch, and whether it ranks within folds."""
    return list(dict.fromkeys((x.in_parts, x.within_folds) for x in metrics if x.in_parts))


def _source(sketches: Sequence[tuple[Sketch, bool]], at: int) -> int:
    """The first sketch with the same histograms."""
    kinds = [(sketch.strands, by_fold) for sketch, by_fold in sketches]
    return kinds.index(kinds[at])


def _bits(grouping: int) -> int:
    return SLICE_BITS if grouping > 0 else OVERALL_BITS


def _first_pass(request: Request, piece: Any) -> dict[int, dict[Any, Any]] | None:
    selection, sketches = request.selection(piece), _sketches(request.metrics)
    target, totals = selection.target, dict[int, dict[Any, Any]]()
    for at, codes in _groupings(request, selection).items() if target.rows else ():
        totals[at] = {"tallies": add_up(selection, codes, _needs(request, at))}
        for number, (sketch, by_fold) in enumerate(sketches):
            if _source(sketches, number) == number:
                blocks = blocks_of(target, codes, by_fold)
                work = partial(histograms, target, sketch.strands, blocks, _bits(at))
                totals[at][number] = [attempt(work), add_up(selection, blocks, SIZES)]
    return totals or None


Asked: TypeAlias = tuple[
    dict[int, tuple[Jackknife, tuple[Tally, ...], Array]], dict[int, tuple[Lookup, bool]]
]


def _second_pass(request: Request, asked: dict[int, Asked], piece: Any) -> dict[int, Any]:
    selection, squares = request.selection(piece), {}
    target = selection.target
    for at, codes in _groupings(request, selection).items() if target.rows else ():
        jackknives, lookups = asked[at]
        source = UnitTotals(target, Grouping.of(target, codes)) if jackknives else None
        squares[at] = (
            {
                x: attempt(partial(_moments, source, *arguments))
                for x, arguments in jackknives.items()
            },
            {
                x: attempt(
                    partial(lookup.second_pass, selection, blocks_of(target, codes, by_fold))
                )
                for x, (lookup, by_fold) in lookups.items()
            },
        )
    return squares


def _moments(source: Any, jackknife: Jackknife, tallies: Sequence[Tally], groups: Array) -> Array:
    cells, group, times = source.distinct(tallies)
    return jackknife.moments(cells, groups.searchsorted(source.grouping.present)[group], times)


class _Grouped:
    """One grouping, between the two passes."""

    def __init__(
        self, request: Request, at: int, merged: dict[Any, Any], units: Array | None, design: Design
    ) -> None:
        def totals(keyed: Any, needs: Needs) -> MergedTotals:
            return MergedTotals(request.target, keyed, needs, units, design.weight is not None)

        self._source, plan = totals(merged["tallies"], _needs(request, at)), _plan(request, at)
        self.measured = Measured.blank(request.target, request.metrics, self._source.grouping)
        self.tallied: list[Tallied] = tally(self.measured, self._source, plan)
        self._sketched: dict[int, tuple[Sketched, list[Ranked], bool]] = {}
        rankings = [own for own in self.measured.metrics if own.metric.ranking]
        for estimates in (own for own in rankings if not own.metric.in_parts):
            estimates.reason.fill(_NEEDS_ALL_ROWS)
        for number, (sketch, by_fold) in enumerate(sketches := _sketches(request.metrics)):
            sharing = (x for x in rankings if _sketches([x.metric]) == [(sketch, by_fold)])
            jobs = [Ranked(own, self._source, plan) for own in sharing]
            binned, sizes = merged[_source(sketches, number)]
            with _guarded(jobs):
                read = Sketched(
                    sketch, jobs, outcome(binned), totals(sizes, SIZES), _bits(at), at > 0
                )
                self._sketched[number] = read, jobs, by_fold

    def asked(self) -> Asked:
        """What only the rows can tell."""
        jackknives = {
            number: (job.jackknife, job.metric.tallies, self.measured.groups)
            for number, job in enumerate(self.tallied)
            if job.jackknife and not self._source.has_cells
        }
        waiting = (pair for pair in self._sketched.items() if pair[1][0].needs_rows)
        return jackknives, {
            number: (read.lookup, by_fold) for number, (read, _, by_fold) in waiting
        }

    def finish(self, squares: dict[int, Any], influences: dict[int, Any]) -> None:
        for number, job in enumerate(self.tallied):
            with job.estimates.guarded():
                if number in squares:
                    job.add_spread(outcome(squares[number]))
                elif job.jackknife:
                    job.add_spread(
                        job.jackknife.moments(*self._source.distinct(job.metric.tallies))
                    )
        for number, (read, jobs, _) in self._sketched.items():
            with _guarded(jobs):
                read.finish(outcome(influences.get(number)))
                for ranked in jobs:
                    ranked.add_intervals()
                    finish([ranked], ranked.plan)
                    widen(ranked.estimates)


@contextmanager
def _guarded(jobs: Sequence[Ranked]) -> Iterator[None]:
    """An error voids every metric that shares the work."""
    try:
        yield
    except Exception as error:
        for job in jobs:
            job.estimates.fail(error)
