"""Metrics of how scores rank the rows."""

from itertools import compress
from typing import Any

import numpy as np

from heldout.plugin import (
    Array,
    Auc,
    Combination,
    Contest,
    Metric,
    OfContest,
    Ranking,
    Sketch,
    Target,
    Traits,
    in_threads,
    running_total,
)
from heldout_classification.label_metrics import absent_reason
from heldout_classification.probability_metrics import log_scale_revision


def class_score(target: Target, position: int) -> Array:
    """The scores that rank one class against the rest. A lone score is the positive class's."""
    scores = target["score" if "score" in target else "probabilities"]
    return np.asarray(scores if scores.ndim == 1 else scores[:, position])


def ranked_classes(target: Target) -> list[int]:
    """Two classes have one ranking between them."""
    if target["multiclass"]:
        return list(range(len(target["classes"])))
    return [target.facts.get("positive", 1)]


def contests(target: Target) -> dict[int, Contest]:
    truth, positions = target["truth"], ranked_classes(target)
    scores = {position: class_score(target, position) for position in positions}
    made = list(
        in_threads(
            lambda k: Contest(scores[k], truth == k), positions, target.rows * (len(positions) > 1)
        )
    )
    for contest in made:
        contest.shared = len(made) == 1
    return dict(zip(positions, made, strict=True))


def _aucs(target: Target) -> list[Auc]:
    return [Auc(target, contest) for contest in target.cached(contests).values()]


def _each_against_rest(target: Target) -> Ranking:
    each = Combination(target, target.cached(_aucs))
    each.reason = "this class has no true rows, or has them all"
    return each


def _roc_auc(target: Target) -> Ranking:
    aucs = target.cached(_aucs)
    if not target["multiclass"]:
        return aucs[0]
    present = np.array([auc.contest.positives for auc in aucs]) > 0
    counted = list(compress(aucs, present)) if target["skip_absent"] else aucs
    mean = Combination(target, counted, [1 / len(counted)] * len(counted))
    if mean.reason:
        alone = present.sum() == 1
        mean.reason = "all true rows have one class" if alone else absent_reason(target, present)
    return mean


class AveragePrecision(OfContest):
    """The mean, over positive rows, of the precision at that row's score. Not interpolated."""

    def __init__(self, target: Target, contest: Contest) -> None:
        super().__init__(target)
        self.contest = contest
        scores = contest.positive_scores
        self._tied = bool((scores[1:] == scores[:-1]).any())
        self._first_tied = scores.searchsorted(scores) if self._tied else np.arange(len(scores))
        if not (contest.positives and contest.negatives):
            self.value = np.nan
            self.reason = f"there is no {'negative' if contest.positives else 'positive'} row"
        elif target.weight is None:
            true, false = self._kept(None)[2:]
            self.value = np.divide(true, np.add(true, false, out=false), out=false).mean()
        else:
            self.value = self.under(np.ones(target.rows, np.intp))

    def _kept(self, weight: Array | None) -> tuple[Any, Any, Array, Array]:
        """Both sides' weights; then, at each positive's score, the true and false weight kept."""
        contest = self.contest
        if weight is None:
            true = np.subtract(contest.positives, self._first_tied, dtype=float)
            return 1, 1, true, np.subtract(contest.negatives, contest.beaten, dtype=float)
        positive, negative = (weight.take(rows) for rows in contest.rows)
        true, false = running_total(positive), running_total(negative)
        return (
            positive,
            negative,
            true[-1] - true[self._first_tied],
            false[-1] - false[contest.beaten],
        )

    def under(self, counts: Array) -> Any:
        weight = counts if self.target.weight is None else counts * self.target.weight
        positive, negative, true, false = self._kept(weight)
        precision = true / np.where(true > 0, true + false, 1)
        return (
            (positive * precision).sum() / np.float64(positive.sum()) if negative.any() else np.nan
        )

    def influence(self) -> Array:
        contest = self.contest
        positive, negative, true, false = self._kept(self.target.weight)
        total, kept = true[0], true + false
        precision, share = np.divide(true, kept, out=true), np.divide(positive, kept, out=kept)
        gain = np.multiply(share, np.subtract(1, precision, out=false), out=false)
        gain = np.bincount(self._first_tied, gain, len(gain)) if self._tied else gain
        loss = np.bincount(
            contest.beaten, np.multiply(share, precision, out=share), contest.negatives + 1
        )
        gain.cumsum(out=gain)
        loss = loss.cumsum(out=loss)[:-1]
        gain += np.subtract(precision, self.value, out=precision)
        gain *= positive / total
        loss *= -negative / total
        return contest.by_row([gain, loss])


def _average_precision(target: Target) -> Ranking:
    return AveragePrecision(target, target.cached(contests)[target["positive"]])


def _each_average_precision(target: Target) -> Ranking:
    each = Combination(
        target, [AveragePrecision(target, x) for x in target.cached(contests).values()]
    )
    each.reason = "this class has no true rows, or has them all"
    return each


def _strands(target: Target) -> list[tuple[Array, Array]]:
    """Bins are finest near 0, and probabilities crowd at 1 as well, so they become odds.

    A score may be a probability too. Outside 0 to 1, it keeps its order.
    """
    strands = []
    for position in ranked_classes(target):
        score = class_score(target, position)
        scale = np.clip(1 - score, 1e-17, 1) if "score" in target else np.maximum(1 - score, 1e-30)
        strands.append((score / scale, target["truth"] == position))
    return strands


def _contest_of(bins: Target) -> Contest:
    return Contest(bins["value"], bins["positive"])


def _sides_per_bin(bins: Target) -> tuple[Array, Array]:
    assert bins.weight is not None
    position = np.unique(bins["value"], return_inverse=True)[1]
    return np.bincount(position, bins.weight * bins["positive"]), np.bincount(
        position, bins.weight * ~bins["positive"]
    )


def _is_blurred(bins: Target) -> Array:
    """Per bin, whether it holds more than one score."""
    first = np.unique(bins["value"], return_index=True)[1]
    return np.asarray(bins["low"][first] < bins["high"][first])


def _auc_bound(bins: Target) -> float:
    """Pairs within a bin count as half, and could each be 0 or 1."""
    positive, negative = _sides_per_bin(bins)
    return float((positive * negative) @ _is_blurred(bins) / (2 * positive.sum() * negative.sum()))


def _precision_bound(bins: Target) -> float:
    """A bin's positives could come before all its negatives, or each alone after them."""
    positive, negative = (side[::-1] for side in _sides_per_bin(bins))
    true, false = positive.cumsum(), negative.cumsum()
    value, best = true / (true + false), true / (true + false - negative)
    worst = (true - positive) / (true - positive + false)
    reach = np.maximum(best - value, value - np.nan_to_num(worst, nan=1))
    return float(np.average(np.nan_to_num(reach) * _is_blurred(bins)[::-1], weights=positive))


def _positive_only(target: Target, values: Array) -> Array:
    return np.asarray(np.equal(ranked_classes(target), target["positive"]), float)


def _class_shares(target: Target, values: Array) -> Array:
    counted = ~np.isnan(values) | (not target["skip_absent"])
    return np.asarray(counted / counted.sum())


def _precision_lost(share: Array) -> Array:
    """A few negatives at the very top lower the precision of every positive."""
    ahead = -np.log1p(-share)  # for each positive
    return np.asarray(np.maximum(share, ahead * np.log1p(1 / ahead)))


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
        "needs": ("truth", *needs),
        "when": ("scores",),
        "within_folds": True,
        "revision": log_scale_revision,
    }


RANKING_METRICS = [
    Metric.from_ranking("roc_auc", _roc_auc, **_ranking(_AUC)),
    Metric.from_ranking(
        "average_precision",
        _average_precision,
        **(_ranking(_PRECISION, "positive") | {"shortfall": _precision_lost}),
    ),
    Metric.from_ranking(
        "roc_auc",
        _each_against_rest,
        **(_ranking(_AUC) | {"per": "classes", "when": ("scores", "multiclass")}),
    ),
    Metric.from_ranking(
        "average_precision",
        _each_average_precision,
        **(
            _ranking(_PRECISION)
            | {"per": "classes", "when": ("scores", "multiclass"), "default": False}
            | {"shortfall": _precision_lost}
        ),
    ),
]
