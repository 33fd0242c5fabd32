"""Answer a request: measure under each way in which the rows depend, and combine the results."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import attrs
import numpy as np

from heldout.design.dependence import Dependence
from heldout.design.design import Design
from heldout.measure import transformed
from heldout.measure.clustering import Clustering, Periods, time_keys
from heldout.measure.estimates import VALUES_ONLY, Measured
from heldout.measure.intervals import dependence as intervals
from heldout.measure.merging import Keyed
from heldout.measure.request import (
    FOLDS,
    OVERALL,
    Answer,
    Division,
    MeasureDivisions,
    Passes,
    Request,
    Select,
    groups_of,
    together,
)
from heldout.support.arrays import Array
from heldout.support.errors import NeedsAllRowsError


def answer(request: Request, design: Design, measure: MeasureDivisions) -> Passes[Answer]:
    requests = transformed.split_by_rows(request)
    answers = yield from together([_answer(part, design, measure) for part in requests])
    return transformed.join(answers, request.metrics)


def _answer(request: Request, design: Design, measure: MeasureDivisions) -> Passes[Answer]:
    slice_columns = range(len(design.slices) if request.by_slice else 0)
    fold_columns = [FOLDS] if request.by_fold and design.folds else []
    columns = yield from _measure_columns(
        request, design, measure, [OVERALL, *slice_columns, *fold_columns]
    )
    if columns is None:
        return Answer(Measured.of_no_rows(request.target, request.metrics))

    # One hospital of unit=hospital is no sample of hospitals, so its patients are the units.
    fixed = [x for x in slice_columns if design.dependence.finer and (columns[x].units == 1).all()]
    if fixed:
        with suppress(NeedsAllRowsError):  # in parts, single rows cannot be drawn
            columns |= (
                yield from _measure_columns(request, design, measure, fixed, finer=True)
            ) or {}

    for column in (OVERALL, *slice_columns):
        intervals.finish(columns[column], columns[OVERALL])
    intervals.allow_for_refits(columns[OVERALL], request.refit_gaps, request.plan)
    return Answer(columns[OVERALL], [columns[x] for x in slice_columns], columns.get(FOLDS))


def _measure_columns(
    request: Request,
    design: Design,
    measure: MeasureDivisions,
    columns: Sequence[int],
    *,
    finer: bool = False,
) -> Passes[dict[int, Measured] | None]:
    dependence = Clustering(finer=finer).dependence(design)
    times: dict[int, Keyed] = {}
    if dependence.times is not None and request.plan.interval != "none":
        times = (yield partial(_distinct_times, request.select, columns)) or {}

    divisions = {
        column: _divisions(request, column, dependence, times.get(column), finer)
        for column in columns
    }
    measured = yield from measure(request, [x for each in divisions.values() for x in each], design)
    if measured is None:
        return None

    remaining, combined = iter(measured), {}
    for column, each in divisions.items():
        results = [(division.clustering, next(remaining)) for division in each]
        combined[column] = _combined(results, request)
        combined[column].within[:] |= finer
    return combined


def _distinct_times(select: Select, columns: Sequence[int], piece: Any) -> dict[int, Keyed] | None:
    selection = select(piece)
    if not selection.target.rows:
        return None
    keys = {x: time_keys(selection, groups_of(selection, x)) for x in columns if x != FOLDS}
    return {column: Keyed(np.unique(keys[column]), {}) for column in keys}


def _divisions(
    request: Request, column: int, dependence: Dependence, times: Keyed | None, finer: bool
) -> list[Division]:
    """One for each way in which the rows depend and, if there are several, their intersection."""
    plan = VALUES_ONLY if column == FOLDS else request.plan
    declared = [Clustering(declared=x, finer=finer) for x in range(len(dependence.clusterings))]
    first, *others = declared or [Clustering(finer=finer)]
    divisions = [Division(column, first, request.metrics, plan)]
    if plan.interval == "none":  # the others only count their units
        return divisions + [Division(column, x, (), plan) for x in others]
    divisions += [Division(column, x, request.metrics, plan) for x in others]

    periods, seeded = Periods.of(times.keys) if times else None, dependence.seeds is not None
    further = [Clustering(periods=periods)] if periods else []
    further += [Clustering(seeds=True)] if seeded else []
    if declared and (others or further):  # single rows are their own intersection
        further.append(Clustering(all_declared=True, seeds=seeded, periods=periods, finer=finer))
    # Seeds and periods are too few to draw from.
    by_formula = plan if plan.by_formula else attrs.evolve(plan, interval="auto")
    return divisions + [Division(column, x, request.metrics, by_formula) for x in further]


def further_clusterings(
    select: Select, design: Design, add_up: Callable[[Any], Callable[[], Any]]
) -> Iterator[Clustering]:
    """Each way in which these rows depend, besides the units that their Target has."""
    dependence = design.dependence
    yield from (Clustering(declared=x) for x in range(1, len(dependence.clusterings)))
    if dependence.times is not None:
        times = add_up(partial(_distinct_times, select, [OVERALL]))()[OVERALL].keys
        yield from [Clustering(periods=Periods.of(times))] * (len(times) > 1)
    if len(dependence.seeds or ()) > 1:
        yield Clustering(seeds=True)


def _combined(results: Sequence[tuple[Clustering, Measured]], request: Request) -> Measured:
    first = results[0][1]
    if len(results) == 1 or not len(first.groups):
        return first
    apart = [(clustering, x) for clustering, x in results if not clustering.all_declared]
    units = np.array([measured.units for _, measured in apart])
    is_seeds = np.array([clustering.seeds for clustering, _ in apart])
    is_time = np.array([clustering.periods is not None for clustering, _ in apart])

    if results[1][1].metrics and request.plan.interval != "none":
        # A clustering with a single unit in some group is held fixed there, and drops out.
        counted = units > 1
        counted &= counted[~is_seeds].any(axis=0)  # seeds alone say nothing about new cases
        intersection = results[-1][1] if len(apart) < len(results) else first
        for position, estimates in enumerate(intersection.metrics):
            each = [measured.metrics[position] for _, measured in apart]
            intervals.cross(each, estimates, counted, is_seeds, request.plan)
    return attrs.evolve(
        first, units=fewest_units(units[~is_seeds & ~is_time]), held_fixed=units == 1
    )


def fewest_units(units: Array) -> Array:
    """The units that are reported: the fewest of any declared clustering that varies."""
    return np.asarray(np.where(units > 1, units, units.max(axis=0)).min(axis=0))
