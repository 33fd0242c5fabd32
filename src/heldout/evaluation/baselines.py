"""Fit a task's baselines on the training rows, and score them on the model's test rows."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import attrs
import numpy as np

from heldout.design.design import Design, Role, Subset
from heldout.evaluation.paired import Paired, measure_paired
from heldout.evaluation.source import Later, Rows, Source
from heldout.kernel.key import Key
from heldout.kernel.metric import Metric
from heldout.kernel.results import Difference
from heldout.kernel.target import Target
from heldout.kernel.task import Baseline, Task
from heldout.measure.contrasts import Pair, successes_alone
from heldout.measure.engine import VALUES_ONLY
from heldout.measure.estimates import Plan
from heldout.measure.request import Answer, Request
from heldout.measure.results import Results, plain
from heldout.review.baselines import Judged, against_chance, over_folds, tested
from heldout.support.arrays import Array

_FOLD_GROUPS = 20
_ROWS_PER_REFIT = 100_000
"""The fixed cost of refitting once, as a number of rows."""
_MOST_REFITTED_ROWS = 50_000_000


def expect_fits(task: Task[Any], source: Source, number: int) -> None:
    design = source.design
    source.expect(Rows(number), task.sums, by_fold=True)
    if design.lists_training or design.folds is not None:
        role = Role.TRAIN if design.lists_training else design.scored
        source.expect(Rows(number, Subset(role), predicted=False), task.sums, by_fold=True)


@attrs.frozen(eq=False)
class _Fit:
    """One value of a baseline that was fitted for some folds, or for the one split."""

    key: Key
    baseline: Baseline
    folds: Array | None
    values: Later[Answer] | None = None
    contrast: Later[Paired] | None = None

    def levels(self) -> Any:
        if self.values is None:
            return self.baseline.value
        measured = self.values().folds or self.values().overall
        estimates = next(estimates for estimates in measured.metrics if self.key in estimates.keys)
        return estimates.value[:, estimates.keys.index(self.key)]


class Baselines:
    """Fitted at once. Their scores are asked of the source, and read by `judge`."""

    def __init__(
        self,
        task: Task[Any],
        source: Source,
        number: int,
        metrics: Sequence[Metric],
        plan: Plan,
        tested_folds: Array,
    ) -> None:
        self._task, self._source, self._number, self._plan = task, source, number, plan
        self._target: Target = source.sample.targets[number]
        self._pair = Pair.of(self._target, self._target)
        self._metrics = {key: metric for metric in metrics for key in metric.keys(self._target)}
        groups = _fold_groups(source.design, tested_folds) if len(tested_folds) > 1 else [None]
        self._coarse = len(groups) < len(tested_folds)
        self._fits = [list(self._fit(folds)) for folds in groups]

    def _keys(self, baseline: Baseline) -> list[Key]:
        """What its metric's name, or one of its keys, stands for here."""
        name = Key.parse(baseline.metric).name
        named = [x for x in self._metrics if x.name == name and baseline.metric in (name, str(x))]
        return [key for key in named if not key.label] or named

    def _fit(self, folds: Array | None) -> Iterator[_Fit]:
        source, design = self._source, self._source.design
        mask = None if folds is None else design.fold_mask(folds)
        rows = Rows(self._number, None if mask is None else Subset(design.scored, mask))
        subset = design.training_for(mask)
        training = source.view(Rows(self._number, subset, predicted=False)) if subset else None
        training = training if training is not None and training.rows else None
        baselines = list(self._task.baselines(source.view(rows), training))
        asked: dict[object, tuple[Later[Answer], Later[Paired] | None]] = {}
        for baseline in baselines:
            alike = [x for x in baselines if _predictions(x) == _predictions(baseline)]
            for key in self._keys(baseline):
                if baseline.arrays is not None and alike[0] not in asked:
                    asked[alike[0]] = self._ask(rows, alike, baseline.arrays)
                yield _Fit(key, baseline, folds, *asked.get(alike[0], ()))

    def _ask(
        self, rows: Rows, baselines: Sequence[Baseline], arrays: Mapping[str, Array]
    ) -> tuple[Later[Answer], Later[Paired] | None]:
        """The values of baselines with the same predictions and, for one split, their tests."""

        def metrics(chosen: Sequence[Baseline]) -> list[Metric]:
            return list(
                dict.fromkeys(self._metrics[x] for baseline in chosen for x in self._keys(baseline))
            )

        rival = partial(_with_predictions, self._source.for_each_piece(arrays))
        select, target = attrs.evolve(rows, through=lambda test: test.cached(rival)), self._target
        request = Request(select, target, metrics(baselines), VALUES_ONLY, by_fold=self._coarse)
        values = self._source.measure(request)
        if rows.subset is not None or self._plan.interval == "none":
            return values, None
        pair, plan = self._pair, self._plan
        plan = plan if plan.by_formula else attrs.evolve(plan, interval="auto")
        select = attrs.evolve(rows, through=lambda test: Pair.of(test, test.cached(rival)))
        chosen = metrics([x for x in baselines if x.tested])
        return values, measure_paired(self._source, select, pair, chosen, plan)

    def judge(self, results: Results) -> list[Judged]:
        if results.resampled:
            return list(self._over_folds(results))
        return [self._single(fit, results) for fit in self._fits[0]]

    def _single(self, fit: _Fit, results: Results) -> Judged:
        key, level = results.texts[fit.key], self._plan.level
        if fit.values is None:
            return against_chance(results, key, fit.baseline, level)
        gaps, measured = fit.contrast()[:2] if fit.contrast else ({}, None)
        gap = gaps.get(fit.key, Difference(None, reason="no test was made"))
        judged = tested(results, key, fit.baseline, plain(fit.levels()[0]), gap, level)
        if measured and gap.method == "mcnemar" and not fit.key.label:
            ours, theirs = successes_alone(next(x for x in measured.metrics if fit.key in x.keys))
            result = attrs.evolve(judged.result, only_model=ours, only_baseline=theirs)
            judged = attrs.evolve(judged, result=result)
        return judged

    def _over_folds(self, results: Results) -> Iterator[Judged]:
        assert results.folds is not None
        groups, gathered = results.folds.groups, dict[tuple[Key, int], tuple[Baseline, Array]]()
        for fits in self._fits:
            earlier = Counter[Key]()
            for fit in fits:
                earlier[fit.key] += 1
                place, blank = (fit.key, earlier[fit.key]), np.full(len(groups), np.nan)
                first, levels = gathered.get(place) or (fit.baseline, blank)
                levels[groups.searchsorted(np.asarray(fit.folds))] = fit.levels()
                if first.reference != fit.baseline.reference:
                    first = attrs.evolve(first, reference=first.reference.partition(" (")[0])
                gathered[place] = first, levels
        for (key, _), (baseline, levels) in gathered.items():
            if self._coarse and baseline.value is None:
                reference = f"{baseline.reference}, refitted for {_FOLD_GROUPS} groups of folds"
                baseline = attrs.evolve(baseline, reference=reference)
            yield over_folds(results, results.texts[key], baseline, levels)


def _predictions(baseline: Baseline) -> object:
    return baseline.arrays and [(name, id(array)) for name, array in baseline.arrays.items()]


def _with_predictions(arrays: Mapping[str, Any], test: Target) -> Target:
    shaped = {
        name: test[x] if isinstance(x, str) else np.broadcast_to(x, (test.rows, *x.shape[1:]))
        for name, x in arrays.items()
    }
    return test.with_arrays(**shaped)


def _fold_groups(design: Design, folds: Array) -> list[Array]:
    """Each fold alone or, since refitting costs folds × rows, very many dealt into groups.

    The rows outside a group are training rows of every fold in it, so no test row is fitted on.
    """
    count, repeat = len(design.repeat_of_folds), design.repeat_of_folds[folds]
    rows = design.rows if design.sizes is None else int(design.sizes.sum())
    few = count <= _FOLD_GROUPS * len(design.repeats or [0])
    if count * (rows + _ROWS_PER_REFIT) <= _MOST_REFITTED_ROWS or few or design.lists_training:
        return list(folds[:, None])
    group = repeat * _FOLD_GROUPS + folds % _FOLD_GROUPS
    return [folds[group == number] for number in np.unique(group)]
