"""Fit a task's baselines on the training rows, and score them on the model's test rows."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import attrs
import numpy as np

from heldout.design.design import Design, Role, Subset
from heldout.evaluation.paired import Paired, measure_paired
from heldout.evaluation.rivals import Rival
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
from heldout.review.baselines import Judged, against_chance, covering, over_folds, tested
from heldout.support.arrays import Array

Place: TypeAlias = tuple[str, int]
"""A metric, and which of its baselines this is."""
Placed: TypeAlias = dict[Place, Baseline]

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


class _Measured(NamedTuple):
    """What one set of a baseline's predictions scores, and the model's gap to it."""

    values: Later[Answer]
    gaps: Later[Paired] | None

    def levels(self, key: Key, *, by_fold: bool = False) -> Array:
        measured: Any = self.values().folds if by_fold else self.values().overall
        estimates = next(estimates for estimates in measured.metrics if key in estimates.keys)
        return np.asarray(estimates.value[:, estimates.keys.index(key)])

    def gap(self, key: Key) -> Difference:
        untested = Difference(None, reason="no test was made")
        return self.gaps().gaps.get(key, untested) if self.gaps else untested


class _Fit(NamedTuple):
    key: Key
    baseline: Baseline
    refitted: _Measured | None = None
    """Each row's prediction comes from its own fold's training rows. None for a chance level."""
    once: _Measured | None = None
    """Fitted on all scored rows, where each fold's rows train the others.

    Leaving rows out moves a refitted baseline away from them, so that even a constant beats it.
    """
    flips: bool = False
    """Whether it is a class that changes with the fold. Among equal classes, it is never right."""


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
        self._task, self._source, self._number = task, source, number
        self._plan = attrs.evolve(plan, interval="auto") if plan.interval == "bootstrap" else plan
        self._target: Target = source.sample.targets[number]
        self._pair = Pair.of(self._target, self._target)
        self._metrics = {key: metric for metric in metrics for key in metric.keys(self._target)}
        groups = _fold_groups(source.design, tested_folds) if len(tested_folds) > 1 else [None]
        self._groups, self._coarse = groups, len(groups) < len(tested_folds)
        offered = list(map(self._offered, groups))
        whole = offered[0]
        if len(groups) > 1:
            whole = _placed(task.baselines(source.view(Rows(number)), None))
        self._fits = list(self._fit(offered, whole))

    def _keys(self, baseline: Baseline) -> list[Key]:
        """What its metric's name, or one of its keys, stands for here."""
        name = Key.parse(baseline.metric).name
        named = [x for x in self._metrics if x.name == name and baseline.metric in (name, str(x))]
        return [key for key in named if not key.label] or named

    def _offered(self, folds: Array | None) -> Placed:
        source, design = self._source, self._source.design
        mask = None if folds is None else design.fold_mask(folds)
        rows = Rows(self._number, None if mask is None else Subset(design.scored, mask))
        subset = design.training_for(mask)
        training = source.view(Rows(self._number, subset, predicted=False)) if subset else None
        training = training if training is not None and training.rows else None
        return _placed(self._task.baselines(source.view(rows), training))

    def _fit(self, offered: Sequence[Placed], whole: Placed) -> Iterator[_Fit]:
        first, asked = offered[0], dict[Place, tuple[_Measured, _Measured | None]]()
        mutual = len(offered) > 1 and self._source.design.folds_train_each_other
        for place, baseline in first.items():
            if baseline.arrays is None:
                # A fold that lacks a class may have another chance level than all rows have.
                level = whole.get(place, baseline)
                yield from (_Fit(key, level) for key in self._keys(baseline))
                continue
            each = [own[place] for own in offered if place in own]
            if len(each) < len(offered) or not self._keys(baseline):
                continue
            alike = {at: x for at, x in first.items() if _predictions(x) == _predictions(baseline)}
            if (leader := next(iter(alike))) not in asked:
                ask = partial(self._ask, list(alike.values()))
                once = ask([None], [whole[place]]) if mutual and place in whole else None
                asked[leader] = ask(self._groups, each), once
            flips = bool(asked[leader][1]) and len(set(map(_choice, each)) - {None}) > 1
            named = attrs.evolve(baseline, reference=self._reference(each, flips))
            yield from (_Fit(key, named, *asked[leader], flips) for key in self._keys(baseline))

    def _reference(self, each: Sequence[Baseline], flips: bool) -> str:
        texts = list(dict.fromkeys(x.reference for x in each))
        if len(texts) > 1:
            texts = list(dict.fromkeys(x.partition(" (")[0] for x in texts))
        text = " or, in some folds, ".join(texts)
        if flips:
            return f"{text}, taken over all folds"
        return text + f", refitted for {_FOLD_GROUPS} groups of folds" * self._coarse

    def _ask(
        self, alike: Sequence[Baseline], groups: Sequence[Array | None], each: Sequence[Baseline]
    ) -> _Measured:
        """For baselines with the same predictions, which `each` gives for its group of folds."""

        def metrics(chosen: Iterable[Baseline]) -> list[Metric]:
            return list(dict.fromkeys(self._metrics[x] for own in chosen for x in self._keys(own)))

        source = self._source
        arrays = [source.for_each_piece(baseline.arrays or {}) for baseline in each]
        rival = Rival(self._number, groups, arrays)
        asked = Request(rival.alone, self._target, metrics(alike), VALUES_ONLY)
        values = source.measure(attrs.evolve(asked, by_fold=len(groups) > 1))
        if self._plan.interval == "none":
            return _Measured(values, None)
        chosen = metrics(x for x in alike if x.tested)
        return _Measured(
            values, measure_paired(source, rival.paired, self._pair, chosen, self._plan)
        )

    def judge(self, results: Results) -> list[Judged]:
        return [self._judge(fit, results) for fit in self._fits]

    def _judge(self, fit: _Fit, results: Results) -> Judged:
        key, confidence, refitted = results.texts[fit.key], self._plan.level, fit.refitted
        if refitted is None:
            judged = against_chance(results, key, fit.baseline, confidence)
            return over_folds(results, judged, fit.baseline.value) if results.resampled else judged
        shown = fit.once if fit.once and fit.flips else refitted
        gap = refitted.gap(fit.key)
        gap = covering(gap, fit.once.gap(fit.key)) if fit.once else gap
        level = plain(shown.levels(fit.key)[0])
        judged = tested(results, key, fit.baseline, level, gap, confidence)
        if results.resampled:
            return over_folds(results, judged, refitted.levels(fit.key, by_fold=True))
        if refitted.gaps and gap.method == "mcnemar" and not fit.key.label:
            measured = refitted.gaps().measured
            ours, theirs = successes_alone(next(x for x in measured.metrics if fit.key in x.keys))
            result = attrs.evolve(judged.result, only_model=ours, only_baseline=theirs)
            judged = attrs.evolve(judged, result=result)
        return judged


def _placed(baselines: Iterable[Baseline]) -> Placed:
    placed, earlier = {}, Counter[str]()
    for baseline in baselines:
        earlier[baseline.metric] += 1
        placed[baseline.metric, earlier[baseline.metric]] = baseline
    return placed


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
