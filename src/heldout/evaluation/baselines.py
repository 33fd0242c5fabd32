"""Fit a task's baselines on the training rows, and score them on the model's test rows."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import attrs
import numpy as np

from heldout.design.design import Design, Role, Subset
from heldout.evaluation.paired import Paired, measure_paired
from heldout.evaluation.rivals import Against, Rival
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
from heldout.review.baselines import OVER_ALL_FOLDS, Judged, against_chance, over_folds, tested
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
    rival: Rival | None = None
    values: Later[Answer] | None = None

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
        offered = list(map(self._offered, groups))
        if len(groups) > 1 and source.design.clock is None:
            self._steady(offered)
        fits = defaultdict[tuple[Key, int], list[_Fit]](list)
        for folds, baselines in zip(groups, offered, strict=True):
            earlier = Counter[Key]()  # a value may have several baselines
            for fit in self._fit(folds, baselines):
                earlier[fit.key] += 1
                fits[fit.key, earlier[fit.key]].append(fit)
        self._fits = list(fits.values())
        alike = defaultdict[object, list[list[_Fit]]](list)
        for each in self._fits if plan.interval != "none" else ():
            if len(each) == len(groups) and all(x.values and x.baseline.tested for x in each):
                alike[each[0].values].append(each)
        self._contrasts = {values: self._contrast(each) for values, each in alike.items()}

    def _keys(self, baseline: Baseline) -> list[Key]:
        """What its metric's name, or one of its keys, stands for here."""
        name = Key.parse(baseline.metric).name
        named = [x for x in self._metrics if x.name == name and baseline.metric in (name, str(x))]
        return [key for key in named if not key.label] or named

    def _scored(self, folds: Array | None) -> Rows:
        design = self._source.design
        subset = None if folds is None else Subset(design.scored, design.fold_mask(folds))
        return Rows(self._number, subset)

    def _offered(self, folds: Array | None) -> list[Baseline]:
        source, rows = self._source, self._scored(folds)
        subset = source.design.training_for(rows.subset.folds if rows.subset else None)
        training = source.view(Rows(self._number, subset, predicted=False)) if subset else None
        training = training if training is not None and training.rows else None
        return list(self._task.baselines(source.view(rows), training))

    @cached_property
    def _on_all_rows(self) -> list[Baseline]:
        return list(self._task.baselines(self._source.view(Rows(self._number)), None))

    def _steady(self, offered: list[list[Baseline]]) -> None:
        """Choose a class once, on all rows, where it changes with the fold that is left out.

        Among equal classes, leaving a row out makes its own the rarest. The most common one would
        then always be wrong, and a coin would beat it.
        """
        for at, each in enumerate(zip(*offered, strict=False)):
            if len({_choice(baseline) for baseline in each} - {None}) > 1:
                arrays = {name: x[:1] for name, x in (self._on_all_rows[at].arrays or {}).items()}
                reference = each[0].reference.partition(" (")[0] + OVER_ALL_FOLDS
                for baselines in offered:
                    baselines[at] = attrs.evolve(baselines[at], arrays=arrays, reference=reference)

    def _fit(self, folds: Array | None, baselines: Sequence[Baseline]) -> Iterator[_Fit]:
        asked: dict[Baseline, tuple[Rival, Later[Answer]]] = {}
        for baseline in baselines:
            alike = [x for x in baselines if _predictions(x) == _predictions(baseline)]
            for key in self._keys(baseline):
                if baseline.arrays is not None and alike[0] not in asked:
                    rival = Rival(self._source.for_each_piece(baseline.arrays))
                    asked[alike[0]] = rival, self._values(folds, alike, rival)
                yield _Fit(key, baseline, folds, *asked.get(alike[0], ()))

    def _values(
        self, folds: Array | None, baselines: Sequence[Baseline], rival: Rival
    ) -> Later[Answer]:
        """Of baselines with the same predictions."""
        metrics = [self._metrics[key] for baseline in baselines for key in self._keys(baseline)]
        select = attrs.evolve(self._scored(folds), through=rival)
        asked = select, self._target, list(dict.fromkeys(metrics)), VALUES_ONLY
        return self._source.measure(Request(*asked, by_fold=self._coarse))

    def _contrast(self, alike: Sequence[Sequence[_Fit]]) -> Later[Paired]:
        """The model against these baselines on all rows, each predicted by its own fold's fit."""
        source, plan = self._source, self._plan
        select = Against(self._number, [(x.folds, x.rival) for x in alike[0] if x.rival])
        metrics = list(dict.fromkeys(self._metrics[each[0].key] for each in alike))
        plan = plan if plan.by_formula else attrs.evolve(plan, interval="auto")
        return measure_paired(source, select, self._pair, metrics, plan)

    def judge(self, results: Results) -> list[Judged]:
        return [self._judge(each, results) for each in self._fits]

    def _judge(self, each: Sequence[_Fit], results: Results) -> Judged:
        fit, level = each[0], self._plan.level
        key, baseline = results.texts[fit.key], fit.baseline
        if len({x.baseline.reference for x in each}) > 1:
            baseline = attrs.evolve(baseline, reference=baseline.reference.partition(" (")[0])
        if self._coarse and baseline.value is None and OVER_ALL_FOLDS not in baseline.reference:
            reference = f"{baseline.reference}, refitted for {_FOLD_GROUPS} groups of folds"
            baseline = attrs.evolve(baseline, reference=reference)
        if fit.values is None:
            common = attrs.evolve(baseline, value=self._chance(each))
            judged = against_chance(results, key, common, level)
        else:
            contrast = self._contrasts.get(fit.values)
            gaps, measured = contrast()[:2] if contrast else ({}, None)
            gap = gaps.get(fit.key, Difference(None, reason="no test was made"))
            own = plain(fit.levels()[0]) if len(each) == 1 else None
            judged = tested(results, key, baseline, own, gap, level)
            if measured and gap.method == "mcnemar" and not fit.key.label:
                estimates = next(x for x in measured.metrics if fit.key in x.keys)
                ours, theirs = successes_alone(estimates)
                result = attrs.evolve(judged.result, only_model=ours, only_baseline=theirs)
                judged = attrs.evolve(judged, result=result)
        if not results.resampled:
            return judged
        assert results.folds is not None
        levels = np.full(len(results.folds.groups), np.nan)
        for fit in each:
            levels[results.folds.groups.searchsorted(np.asarray(fit.folds))] = fit.levels()
        return over_folds(results, judged, levels)

    def _chance(self, each: Sequence[_Fit]) -> float | None:
        """That of all rows, since a fold that lacks a class may have a level of its own."""
        first = each[0].baseline
        if len(each) == 1:
            return first.value
        same = (x.value for x in self._on_all_rows if x.metric == first.metric and not x.arrays)
        return next(same, first.value)


def _predictions(baseline: Baseline) -> object:
    return baseline.arrays and [(name, id(array)) for name, array in baseline.arrays.items()]


def _choice(baseline: Baseline) -> tuple[bytes, ...] | None:
    """The class or labels that it gives every row, if it is of that kind."""
    arrays = list((baseline.arrays or {}).values())
    constant = (
        not isinstance(x, str) and x.dtype.kind in "biu" and not x.strides[0] for x in arrays
    )
    return tuple(x[:1].tobytes() for x in arrays) if arrays and all(constant) else None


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
