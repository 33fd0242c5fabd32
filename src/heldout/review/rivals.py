"""Fit a task's baselines on the training rows, and score them on the model's test rows."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import attrs
import numpy as np
import pyarrow as pa

from heldout.kernel.metric import Metric
from heldout.kernel.options import Options
from heldout.kernel.results import Difference
from heldout.kernel.target import Target
from heldout.kernel.task import Baseline, Task
from heldout.measure.differences import differences, successes_alone
from heldout.measure.engine import measure
from heldout.measure.estimates import Plan
from heldout.measure.scored import Scored, usable
from heldout.review.baselines import Judged, against_chance, over_folds, tested
from heldout.review.measures import Measures, plain
from heldout.support.arrays import Array
from heldout.tables.design import Design, Role
from heldout.tables.labels import Labels

_VALUES_ONLY = Plan(interval="none")
_FOLD_GROUPS = 20
_ROWS_PER_REFIT = 100_000
"""The fixed cost of refitting once, as a number of rows."""
_MOST_REFITTED_ROWS = 50_000_000


def judge(task: Task[Any], options: Options, scored: Scored, measures: Measures) -> list[Judged]:
    design, test = scored.test.design, scored.test.target
    known = usable(scored.whole, design, predicted=False)
    if measures.resampled:
        return list(_refitted(task, scored, measures, known))
    rows = None if design.roles is None else np.flatnonzero(design.having(Role.TRAIN))
    baselines = list(task.baselines(test, _training(scored, rows, known)))
    judged = list(against_chance(measures, baselines, options.level))
    for rival, shared, metrics in _rivals(test, baselines, measures):
        judged += _paired(rival, shared, metrics, scored, measures, options)
    order = [key for baseline in baselines for key in measures.keys(baseline.metric)]
    return sorted(judged, key=lambda one: order.index(one.result.metric))


def _training(scored: Scored, rows: Array | None, known: Array) -> Target | None:
    """A baseline needs only the truth of the training rows, so they may lack predictions."""
    if rows is None or not len(rows := rows if known.all() else rows[known[rows]]):
        return None
    weight = scored.test.design.weight
    return attrs.evolve(scored.whole.take(rows), weight=None if weight is None else weight[rows])


def _rivals(
    test: Target, baselines: Iterable[Baseline], measures: Measures
) -> Iterator[tuple[Target, list[Baseline], list[Metric]]]:
    """Each distinct set of predictions as a target, with the baselines and metrics that use it."""
    alike: dict[object, list[Baseline]] = {}
    for baseline in baselines:
        if baseline.arrays is not None and measures.keys(baseline.metric):
            identity = tuple((name, id(array)) for name, array in baseline.arrays.items())
            alike.setdefault(identity, []).append(baseline)
    for shared in alike.values():
        keys = (key for baseline in shared for key in measures.keys(baseline.metric))
        metrics = list(dict.fromkeys(map(measures.metric, keys)))
        yield test.with_arrays(**shared[0].arrays or {}), shared, metrics


def _values(rival: Target, metrics: Sequence[Metric], folds: Array | None) -> dict[str, Array]:
    found = measure(rival, metrics, _VALUES_ONLY, [folds])[0].found
    return {key: x for one in found for key, x in zip(one.keys, one.value.T, strict=True)}


def _paired(
    rival: Target,
    baselines: Sequence[Baseline],
    metrics: Sequence[Metric],
    scored: Scored,
    measures: Measures,
    options: Options,
) -> Iterator[Judged]:
    test, levels = scored.test.target, _values(rival, metrics, None)
    keys = [key for one in baselines if one.tested for key in measures.keys(one.metric)]
    gaps, untested = {}, Difference(None, reason="no test was made")
    if options.interval != "none":
        plan = attrs.evolve(scored.test.plan(options), interval="auto")
        gaps = differences(test, rival, list(dict.fromkeys(map(measures.metric, keys))), plan)
    for baseline in baselines:
        for key in measures.keys(baseline.metric):
            gap, metric = gaps.get(key, untested), measures.metric(key)
            judged = tested(measures, key, baseline, plain(levels[key][0]), gap, options.level)
            if gap.method == "mcnemar" and not metric.per:
                ours, theirs = successes_alone(test, rival, metric)
                result = attrs.evolve(judged.result, only_model=ours, only_baseline=theirs)
                judged = attrs.evolve(judged, result=result)
            yield judged


def _refitted(
    task: Task[Any], scored: Scored, measures: Measures, known: Array
) -> Iterator[Judged]:
    assert measures.folds is not None
    design, groups = scored.test.design, measures.folds.groups
    assert design.folds is not None
    coarse, test = _coarsened(design), attrs.evolve(scored.test.target, unit=None)
    position = None
    if scored.test.rows is not None:
        position = np.full(design.rows, -1)
        position[scored.test.rows] = np.arange(test.rows)
    fitted: dict[tuple[str, int], tuple[Baseline, Array]] = {}
    for others, rows in coarse.splits():
        rows = rows if position is None else rows[position[rows] >= 0]
        if not len(rows):
            continue
        part = test.take(rows if position is None else position[rows])
        folds = None if coarse is design else design.folds.codes[rows]
        where = groups.searchsorted(
            design.folds.codes[rows[:1]] if folds is None else np.unique(folds)
        )
        baselines = list(task.baselines(part, _training(scored, others, known)))
        earlier = Counter[str]()
        for key, baseline, levels in _levels(part, baselines, measures, folds):
            earlier[key] += 1
            first, all_ = fitted.get((key, earlier[key])) or (
                baseline,
                np.full(len(groups), np.nan),
            )
            all_[where] = levels
            if first.reference != baseline.reference:
                first = attrs.evolve(first, reference=first.reference.partition(" (")[0])
            fitted[key, earlier[key]] = first, all_
    for (key, _), (baseline, levels) in fitted.items():
        if coarse is not design and baseline.value is None:
            reference = f"{baseline.reference}, refitted for {_FOLD_GROUPS} groups of folds"
            baseline = attrs.evolve(baseline, reference=reference)
        yield over_folds(measures, key, baseline, levels)


def _levels(
    test: Target, baselines: Sequence[Baseline], measures: Measures, folds: Array | None
) -> Iterator[tuple[str, Baseline, Any]]:
    values: dict[Baseline, dict[str, Array]] = {}
    for rival, shared, metrics in _rivals(test, baselines, measures):
        values |= dict.fromkeys(shared, _values(rival, metrics, folds))
    for baseline in baselines:
        for key in measures.keys(baseline.metric):
            yield key, baseline, values[baseline][key] if baseline in values else baseline.value


def _coarsened(design: Design) -> Design:
    """Deal very many folds into groups, since refitting for each costs folds × rows.

    The rows outside a group are training rows of every fold in it, so no test row is fitted on.
    """
    assert design.folds is not None
    work = len(design.folds) * (design.rows + _ROWS_PER_REFIT)
    few = len(design.folds) <= _FOLD_GROUPS * len(design.repeats or [0])
    if work <= _MOST_REFITTED_ROWS or few or design.having(Role.TRAIN).any():
        return design
    groups = Labels(design.folds.codes % _FOLD_GROUPS, pa.array(map(str, range(_FOLD_GROUPS))))
    return attrs.evolve(design, folds=design.repeats.crossed(groups) if design.repeats else groups)
