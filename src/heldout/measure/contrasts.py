"""Paired differences between two sets of predictions for the same rows.

A difference is itself a metric, of a target that holds both, so it is measured as any other is.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

import attrs
import numpy as np

from heldout.kernel.key import Key
from heldout.kernel.metric import Classical, Metric
from heldout.kernel.ranking import Ranking
from heldout.kernel.results import Difference
from heldout.kernel.tally import Binned, Tally, count
from heldout.kernel.target import Target
from heldout.measure.combination import Combination, rank
from heldout.measure.engine import Measured
from heldout.measure.estimates import Estimates
from heldout.measure.formulas import clipped, critical_value, exact_mcnemar
from heldout.support.arrays import Array

_DIFFERENCE = attrs.fields_dict(Difference)


@attrs.frozen(eq=False, kw_only=True)
class Pair(Target):
    """It has the first side's names, weights and units. Each side keeps its own folds."""

    both: tuple[Target, Target]

    @classmethod
    def of(cls, first: Target, second: Target) -> Pair:
        fields = {x.name: getattr(first, x.name) for x in attrs.fields(Target) if x.init}
        fields["fold"] = None
        return cls(**fields, both=(first, second))

    def take(self, rows: Array | slice | None) -> Target:
        if rows is None:
            return self
        taken: Any = Target.take(self, rows)
        return attrs.evolve(taken, both=tuple(side.take(rows) for side in self.both))  # type: ignore[no-any-return]


def sides_of(target: Target) -> Sequence[Target]:
    """Both sides of a Pair, or else the target alone."""
    return target.cached(_aligned) if isinstance(target, Pair) else [target]


def _aligned(pair: Any) -> list[Target]:
    return [
        side
        if side.unit is pair.unit and side.weight is pair.weight
        else attrs.evolve(side, unit=pair.unit, weight=pair.weight)
        for side in pair.both
    ]


def contrasts(metrics: Sequence[Metric], pair: Pair, *, ratios: bool = False) -> list[Metric]:
    """First minus second, or the log of their ratio, for each metric that applies to both."""
    of_side = cache(lambda side, tally: count if tally is count else partial(_tally, side, tally))
    contrast = _log_ratio if ratios else _difference
    return [
        contrast(metric, pair, [[of_side(side, x) for x in metric.tallies] for side in (0, 1)])
        for metric in metrics
        if metric.interval and all(map(metric.applies_to, pair.both))
    ]


def differences(measured: Measured, pair: Pair, group: int = 0) -> dict[Key, Difference]:
    """From what was measured with `contrasts`."""
    results = {}
    for estimates in measured.metrics:
        setting = estimates.metric.differing_fact(pair.both)
        reason = f"the two were scored with different values of {setting!r}"
        for key, record in estimates.records(group):
            fields = {name: record[name] for name in _DIFFERENCE}
            results[key] = Difference(None, reason=reason) if setting else Difference(**fields)
    return results


def tested_by_ratio(gap: Any, log_ratio: Any) -> Any:
    """The ratio's test, and the difference's interval with its end near 0 moved to agree."""
    if None in (gap.low, log_ratio.low, log_ratio.p_value) or abs(log_ratio.value) < 1e-9:
        return gap
    end = "low" if gap.value > 0 else "high"
    near, ratio = getattr(gap, end) / gap.value, getattr(log_ratio, end) / log_ratio.value
    if ratio <= 0:
        near = min(near, ratio)
    elif near <= 0:
        near = min(ratio, math.exp(near - 1))  # on the scale of the difference's logarithm
    return attrs.evolve(gap, p_value=log_ratio.p_value, **{end: near * gap.value})


def successes_alone(estimates: Estimates) -> tuple[int, int]:
    """For a difference with McNemar's test: the rows that only each side succeeds on."""
    first, _, second, _, discordant, _ = (int(np.ravel(total)[0]) for total in estimates.totals)
    return (discordant + first - second) // 2, (discordant - first + second) // 2


@attrs.frozen
class _Ranked:
    """Equal for equal metrics, so that all of a model's pairs share its ranking."""

    metric: Metric

    def __call__(self, side: Target) -> Ranking:
        return rank(self.metric, side)


def _tally(side: int, tally: Tally, pair: Target) -> Array | Binned:
    return sides_of(pair)[side].cached(tally)


_UNBOUNDED: dict[str, Any] = {
    "range": (-np.inf, np.inf),
    "undefined": "it is undefined for at least one of the two",
    **dict.fromkeys(("classical", "then", "bias")),
    **dict.fromkeys(("given", "outcomes"), ()),
}


def _finish_both(metric: Metric, pair: Pair, combine: Callable[[Any, Any], Any]) -> Any:
    facts, size = (
        [{name: side[name] for name in metric.given} for side in pair.both],
        len(metric.tallies),
    )
    finish: Any = metric.finish
    return lambda *x: combine(finish(*x[:size], **facts[0]), finish(*x[size:], **facts[1]))


def _log_ratio(metric: Metric, pair: Pair, tallies: list[list[Tally]]) -> Metric:
    finish = _finish_both(metric, pair, lambda first, second: np.log(first / second))
    return attrs.evolve(metric, **_UNBOUNDED, tallies=(*tallies[0], *tallies[1]), finish=finish)


def _difference(metric: Metric, pair: Pair, tallies: list[list[Tally]]) -> Metric:
    base = attrs.evolve(metric, **_UNBOUNDED)
    if metric.ranking:

        def ranking(rows: Target) -> Combination:
            return Combination(
                rows, [side.cached(_Ranked(metric)) for side in sides_of(rows)], (1, -1)
            )

        return attrs.evolve(base, ranking=ranking)
    first, second = tallies
    if metric.classical == "t" and metric.then is None and first[1] is count:

        def gap(rows: Target) -> Array:
            one, other = (np.asarray(side_tallies[0](rows)) for side_tallies in tallies)
            return np.asarray(np.subtract(one, other, dtype=float))

        return attrs.evolve(base, tallies=(gap, count), classical="t", given=metric.given)
    rule, finish = None, _finish_both(metric, pair, np.subtract)
    if metric.classical == "binomial":
        extra = partial(_discordant, first[0], second[0]), partial(_unpaired, first, second)
        rule = Classical("mcnemar", _bonett_price, tallies=extra)
    return attrs.evolve(base, tallies=(*first, *second), finish=finish, classical=rule)


def _as_binned(added: Array | Binned) -> tuple[Any, Any]:
    if not isinstance(added, Binned):
        return 0, added
    return added.index, True if added.values is None else added.values


def _discordant(first: Tally, second: Tally, pair: Target) -> Array | Binned:
    """The rows on which only one side succeeds."""
    added = first(pair)
    differs = np.asarray(_as_binned(added)[1] != _as_binned(second(pair))[1])
    if isinstance(added, Binned):
        return attrs.evolve(added, values=np.broadcast_to(differs, pair.rows))
    return differs


def _unpaired(first: Sequence[Tally], second: Sequence[Tally], pair: Target) -> Array:
    """The rows that do not count towards the same share on both sides, as for precision."""
    part, whole = ([_as_binned(side[at](pair)) for side in (first, second)] for at in (0, 1))
    moved = (part[0][0] != part[1][0]) | (whole[0][0] != whole[1][0])
    differs = np.atleast_2d(np.transpose(whole[0][1] != whole[1][1]) | moved).any(axis=0)
    return np.broadcast_to(differs, pair.rows)


def _bonett_price(level: float, *totals: Array) -> tuple[Array, ...]:
    """Wald's interval with one pair added to each discordant count (Bonett and Price 2012)."""
    one, whole, other, _, discordant, unpaired = (x.reshape(len(x), -1) for x in totals)
    centre = np.where(unpaired > 0, np.nan, (one - other) / (whole + 2))
    se = np.sqrt(((discordant + 2) / (whole + 2) - centre**2) / (whole + 2))
    p_value = exact_mcnemar((discordant + one - other) / 2, (discordant - one + other) / 2)
    return *clipped(centre, critical_value(level) * se, (-1, 1)), se, p_value
