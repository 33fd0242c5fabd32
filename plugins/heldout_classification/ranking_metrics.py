"""Metrics of how scores rank the rows."""

from functools import cached_property
from typing import Any

import numpy as np

from heldout.plugin import (
    Array,
    Auc,
    Contest,
    Metric,
    Ranking,
    Sketch,
    Target,
    Traits,
    in_threads,
    renumber,
    running_total,
)
from heldout_classification.label_metrics import absent_reason


def class_score(target: Target, position: int) -> Array:
    """The scores that rank one class against the rest. A lone score is the positive class's."""
    scores = target[
        "score" if "score" in target and "calibrated" not in target else "probabilities"
    ]
    return np.asarray(scores if scores.ndim == 1 else scores[:, position])


def ranked_classes(target: Target) -> list[int]:
    """Two classes have one ranking between them."""
    if "multiclass" in target:
        return list(range(len(target["classes"])))
    return [target.facts.get("positive", 1)]


def contests(target: Target) -> dict[int, Contest]:
    truth, positions = target["truth"], ranked_classes(target)
    scores = {position: class_score(target, position) for position in positions}
    made = in_threads(lambda k: Contest(scores[k], truth == k), positions, target.rows)
    return dict(zip(positions, made, strict=True))


class EachAgainstRest(Ranking):
    """One AUC per class."""

    def __init__(self, target: Target) -> None:
        super().__init__(target)
        self.aucs = [Auc(target, contest) for contest in target.cached(contests).values()]
        self.value = np.array([auc.value for auc in self.aucs])
        self.method, self.freedom = self.aucs[0].method, self.aucs[0].freedom
        self.reason = "this class has no true rows, or has them all"
        if target.unit is not None:  # a class that few units have gives few degrees of freedom
            cells = renumber(target["truth"] * target.units + target.unit)[1]
            holders = np.bincount(cells // target.units, minlength=len(self.aucs))
            self.freedom = np.minimum(target.units - 1, 2 * (holders - 1))

    def under(self, counts: Array) -> Array:
        return np.array([auc.under(counts) for auc in self.aucs])

    def expect_draws(self, draws: int) -> None:
        for auc in self.aucs:
            auc.expect_draws(draws)

    def draws(self, counts: Array) -> Array:
        return np.stack([auc.draws(counts) for auc in self.aucs], axis=1)

    def deviations(self) -> Array:
        return np.array(list(in_threads(Auc.deviations, self.aucs, self.target.rows))).T

    @cached_property
    def spread(self) -> tuple[Array, Array]:
        """Each class's standard error, and the deviations summed over the classes present."""
        errors, total = [], np.zeros(self.target.units)
        for auc, own in zip(
            self.aucs, in_threads(Auc.deviations, self.aucs, self.target.rows), strict=True
        ):
            errors.append(np.sqrt((own * own).sum()))
            total += 0 if auc.reason else own
        return np.array(errors), total

    def error(self) -> Array:
        return self.spread[0]


class MeanAuc(Ranking):
    def __init__(self, target: Target) -> None:
        super().__init__(target)
        self._each = each = target.cached(EachAgainstRest)
        self.method = each.method
        if self.method == "delong":
            self.freedom = np.inf
        present = np.array([auc.contest.positives for auc in each.aucs]) > 0
        self._counted = present | (not target["skip_absent"])
        self.value = each.value[self._counted].mean()
        if np.isnan(self.value):
            alone = present.sum() == 1
            self.reason = (
                "all true rows have one class" if alone else absent_reason(target, present)
            )

    def under(self, counts: Array) -> Any:
        return self._each.under(counts)[self._counted].mean()

    def expect_draws(self, draws: int) -> None:
        self._each.expect_draws(draws)

    def draws(self, counts: Array) -> Array:
        return np.asarray(self._each.draws(counts)[:, self._counted].mean(axis=1))

    def deviations(self) -> Array:
        return np.asarray(self._each.spread[1] / self._counted.sum())


def _roc_auc(target: Target) -> Ranking:
    if "multiclass" in target:
        return MeanAuc(target)
    return Auc(target, target.cached(contests)[ranked_classes(target)[0]])


class AveragePrecision(Ranking):
    """The mean, over positive rows, of the precision at that row's score. Not interpolated."""

    def __init__(self, target: Target, contest: Contest) -> None:
        super().__init__(target)
        self._contest = contest
        self._first_tied = contest.positive_scores.searchsorted(contest.positive_scores)
        if not (contest.positives and contest.negatives):
            self.value = np.nan
            self.reason = f"there is no {'negative' if contest.positives else 'positive'} row"
        else:
            self.value = self.under(np.ones(target.rows, np.intp))

    def _kept(self, counts: Array) -> tuple[Array, Array, Array, Array]:
        """Both sides' weights; then, at each positive's score, the true and false weight kept."""
        weight = counts if self.target.weight is None else counts * self.target.weight
        positive, negative = (weight.take(rows) for rows in self._contest.rows)
        true, false = running_total(positive), running_total(negative)
        return (
            positive,
            negative,
            true[-1] - true[self._first_tied],
            false[-1] - false[self._contest.beaten],
        )

    def under(self, counts: Array) -> Any:
        positive, negative, true, false = self._kept(counts)
        precision = true / np.where(true > 0, true + false, 1)
        return (
            (positive * precision).sum() / np.float64(positive.sum()) if negative.any() else np.nan
        )

    def influence(self) -> Array:
        contest = self._contest
        positive, negative, true, false = self._kept(np.ones(self.target.rows, np.intp))
        share = positive / (true + false) ** 2
        gain = np.bincount(self._first_tied, share * false, contest.positives).cumsum()
        loss = np.bincount(contest.beaten, share * true, contest.negatives + 1).cumsum()[:-1]
        influence = np.empty(self.target.rows)
        influence[contest.rows[0]] = positive * (true / (true + false) - self.value + gain)
        influence[contest.rows[1]] = -negative * loss
        return np.asarray(influence / positive.sum())


def _average_precision(target: Target) -> Ranking:
    return AveragePrecision(target, target.cached(contests)[target["positive"]])


def _strands(target: Target) -> list[tuple[Array, Array]]:
    """Probabilities become odds, since bins are finest near 0 and they crowd at 1 as well."""
    strands = []
    for position in ranked_classes(target):
        score = class_score(target, position)
        score = score if "score" in target else score / np.maximum(1 - score, 1e-30)
        strands.append((score, target["truth"] == position))
    return strands


def _contest_of(bins: Target) -> Contest:
    return Contest(bins["value"], bins["positive"])


def _sides_per_bin(bins: Target) -> tuple[Array, Array]:
    assert bins.weight is not None
    position = np.unique(bins["value"], return_inverse=True)[1]
    return np.bincount(position, bins.weight * bins["positive"]), np.bincount(
        position, bins.weight * ~bins["positive"]
    )


def _auc_bound(bins: Target) -> float:
    """Pairs within a bin count as half, and could each be 0 or 1."""
    positive, negative = _sides_per_bin(bins)
    return float((positive * negative).sum() / (2 * positive.sum() * negative.sum()))


def _precision_bound(bins: Target) -> float:
    """A bin's positives could come before all its negatives, or each alone after them."""
    positive, negative = (side[::-1] for side in _sides_per_bin(bins))
    true, false = positive.cumsum(), negative.cumsum()
    value, best = true / (true + false), true / (true + false - negative)
    worst = (true - positive) / (true - positive + false)
    reach = np.maximum(best - value, value - np.nan_to_num(worst, nan=1))
    return float(np.average(np.nan_to_num(reach), weights=positive))


def _positive_only(target: Target, values: Array) -> Array:
    return np.asarray(np.equal(ranked_classes(target), target["positive"]), float)


def _class_shares(target: Target, values: Array) -> Array:
    counted = ~np.isnan(values) | (not target["skip_absent"])
    return np.asarray(counted / counted.sum())


_AUC = Sketch(_strands, lambda bins: Auc(bins, _contest_of(bins)), _auc_bound, _class_shares)
_PRECISION = Sketch(
    _strands,
    lambda bins: AveragePrecision(bins, _contest_of(bins)),
    _precision_bound,
    _positive_only,
)


def _ranking(sketch: Sketch, *needs: str) -> Traits:
    return {
        "in_parts": sketch,
        "task": "classification",
        "better": "higher",
        "range": (0, 1),
        "needs": ("truth", "scores", *needs),
        "within_folds": True,
    }


RANKING_METRICS = [
    Metric.from_ranking("roc_auc", _roc_auc, **_ranking(_AUC)),
    Metric.from_ranking(
        "average_precision", _average_precision, **_ranking(_PRECISION, "positive")
    ),
    Metric.from_ranking(
        "roc_auc",
        lambda target: target.cached(EachAgainstRest),
        **(_ranking(_AUC, "multiclass") | {"per": "classes"}),
    ),
]
