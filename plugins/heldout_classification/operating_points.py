"""Metrics of one part of the ROC curve."""

from typing import Any

import attrs
import numpy as np
from attrs import validators as check

from heldout.plugin import (
    POSITIVE_SHARE,
    Array,
    Contest,
    Metric,
    Ranking,
    Target,
    Traits,
    option,
    running_total,
)
from heldout_classification.ranking_metrics import class_score, contests


class _OfContest(Ranking):
    def __init__(self, target: Target, contest: Contest, level: float) -> None:
        super().__init__(target)
        self._contest, self._level = contest, level
        if contest.positives and contest.negatives:
            self.value = self.under(np.ones(target.rows))
        else:
            self.value = np.nan
            self.reason = f"there is no {'negative' if contest.positives else 'positive'} row"

    def _shares(self, counts: Any) -> tuple[Array, Array, Array, Array]:
        """Each side's weights, which sum to 1; then per positive, the false positive rate just
        above its score, and at it."""
        positive, negative = (
            (counts * self.target.weights).take(rows) for rows in self._contest.rows
        )
        below = running_total(negative := negative / negative.sum())
        rates = (
            np.maximum(below[-1] - below[at], 0)
            for at in (self._contest.reached, self._contest.beaten)
        )
        return positive / positive.sum(), negative, *rates

    def sides(self) -> Array:
        return self._contest.sides()


class _PartialAuc(_OfContest):
    """Standardised so that chance is 0.5 and perfection 1 (McClish 1989)."""

    def _areas(self, above: Array, at: Array) -> tuple[Array, Array]:
        """Per positive: the share of its ties that lie within the limit, and the area it adds."""
        tied, inside = at - above, (1 + np.sign((self._level - above).round(12))) / 2
        within = np.where(
            tied > 0, (self._level - above) / np.where(tied > 0, tied, 1), inside
        ).clip(0, 1)
        return within, within * (self._level - above - within * tied / 2)

    def under(self, counts: Array) -> Any:
        positive, _, above, at = self._shares(counts)
        area, chance = positive @ self._areas(above, at)[1], self._level**2 / 2
        return 0.5 + (area - chance) / (self._level - chance) / 2

    def influence(self) -> Array:
        positive, negative, above, at = self._shares(1)
        (within, areas), contest = self._areas(above, at), self._contest
        slopes = positive * (within - within**2 / 2), positive * within**2 / 2
        raised = sum(
            np.bincount(end, slope, contest.negatives + 1).cumsum()[:-1]
            for end, slope in zip((contest.reached, contest.beaten), slopes, strict=True)
        )
        moved = negative * (slopes[0] @ above + slopes[1] @ at - raised)
        return contest.by_row([positive * (areas - positive @ areas), moved]) / (
            2 * self._level - self._level**2
        )


class _SensitivityAt(_OfContest):
    """The highest sensitivity of any threshold whose specificity is at least the level."""

    smooth = False

    def under(self, counts: Array) -> Any:
        positive, _, _, at = self._shares(counts)
        return min(positive @ (at <= 1 - self._level + 1e-12), 1)

    def influence(self) -> Array:
        positive, negative, _, at = self._shares(1)
        rate = 1 - self._level
        # The curve's slope is taken over the rates that the threshold could have by chance.
        reach = 2 * np.sqrt(rate * (1 - rate) * (negative @ negative)) + negative.max() / 2
        low, high = max(rate - reach, 0), min(rate + reach, 1)
        slope = positive @ ((at > low + 1e-12) & (at <= high + 1e-12)) / (high - low)
        # Tied negatives pass the threshold together, so each takes the same share.
        scores = self._contest.score[self._contest.rows[1]]
        below = running_total(negative)
        under, reached = (below[scores.searchsorted(scores, side)] for side in ("left", "right"))
        beyond = ((1 - under - rate) / (reached - under)).clip(0, 1)
        of_positives = positive * ((at <= rate + 1e-12) - self.value)
        return self._contest.by_row([of_positives, slope * negative * (rate - 1 + beyond)])


def _contest(target: Target) -> Contest:
    return target.cached(contests)[target["positive"]]


def _reversed(target: Target) -> Contest:
    """Specificity is the sensitivity for the other class."""
    return Contest(-class_score(target, target["positive"]), target["truth"] != target["positive"])


def _metric(
    name: str, kind: type[_OfContest], contest: Any, level: float, description: str
) -> Metric:
    traits: Traits = {
        "task": "classification",
        "better": "higher",
        "range": (0, 1),
        "needs": ("truth", "positive"),
        "when": ["scores"],
        "within_folds": True,
        "description": description,
    }
    return Metric.from_ranking(
        name, lambda target: kind(target, target.cached(contest), level), **traits
    )


@attrs.frozen
class _Specificity:
    specificity: float = option("The least specificity.", validator=POSITIVE_SHARE)


@attrs.frozen
class _Sensitivity:
    sensitivity: float = option("The least sensitivity.", validator=POSITIVE_SHARE)


@attrs.frozen
class _Rate:
    max_fpr: float = option(
        "The highest false positive rate.", validator=[check.gt(0), check.le(1)]
    )


OPERATING_POINTS = [
    Metric.with_parameters(
        lambda x: _metric(
            "sensitivity_at",
            _SensitivityAt,
            _contest,
            x.specificity,
            "The highest sensitivity that goes with this specificity.",
        ),
        _Specificity(0.8),
    ),
    Metric.with_parameters(
        lambda x: _metric(
            "specificity_at",
            _SensitivityAt,
            _reversed,
            x.sensitivity,
            "The highest specificity that goes with this sensitivity.",
        ),
        _Sensitivity(0.8),
    ),
    Metric.with_parameters(
        lambda x: _metric(
            "partial_auc",
            _PartialAuc,
            _contest,
            x.max_fpr,
            "The ROC curve's area up to a false positive rate. 0.5 is guessing.",
        ),
        _Rate(0.2),
    ),
]
