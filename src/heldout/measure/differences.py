"""Paired differences between two sets of predictions for the same rows.

A difference is itself a metric, so the engine gives it an interval as it would any other.
"""

from collections.abc import Sequence
from functools import cached_property, partial
from typing import Any

import attrs
import numpy as np

from heldout.kernel.metric import Classical, Metric
from heldout.kernel.ranking import Ranking
from heldout.kernel.results import Difference
from heldout.kernel.tally import Binned, Tally, count
from heldout.kernel.target import Target
from heldout.measure.cells import Ledger
from heldout.measure.combination import Combination, FoldMean, Part
from heldout.measure.engine import measure_ledgers
from heldout.measure.estimates import Estimates, Plan
from heldout.measure.grouping import Grouping
from heldout.measure.intervals import clipped, critical_value, exact_mcnemar
from heldout.support.arrays import Array

Folds = Array | None


def differences(
    first: Target,
    second: Target,
    metrics: Sequence[Metric],
    plan: Plan,
    folds: Folds | tuple[Folds, Folds] = None,
) -> dict[str, Difference]:
    """First minus second, keyed as the first is. Weights and units are the first's.

    Rankings are averaged over `folds`, which may be given for each side.
    """
    if second.weight is not first.weight or second.unit is not first.unit:
        second = attrs.evolve(second, weight=first.weight, unit=first.unit)
    pair = _Pair(first, second, folds if isinstance(folds, tuple) else (folds, folds))
    paired, results = [], dict[str, Difference]()
    for metric in metrics:
        if not (metric.interval and metric.applies_to(first) and metric.applies_to(second)):
            continue
        if setting := metric.differing_fact(pair.targets):
            undefined = Difference(
                None, reason=f"the two were scored with different values of {setting!r}"
            )
            results |= dict.fromkeys(metric.keys(first), undefined)
        else:
            with np.errstate(all="ignore"):
                paired.append(pair.difference(metric))
    ledger, plan = Ledger(first, Grouping.of(first)), attrs.evolve(plan, differences=True)
    for found in measure_ledgers(first, [ledger], paired, plan)[0].found:
        if "mcnemar" in found.method:
            _add_mcnemar(found, ledger)
        for key, record in found.records():
            results[key] = Difference(**{n: record[n] for n in attrs.fields_dict(Difference)})
    return results


def successes_alone(first: Target, second: Target, share: Metric) -> tuple[int, int]:
    """For a share that McNemar's test applies to: the rows that only each side succeeds on."""
    one, other = (_as_binned(side.cached(share.tallies[0]))[1] for side in (first, second))
    return int(np.count_nonzero(one > other)), int(np.count_nonzero(other > one))


class _Pair:
    def __init__(self, first: Target, second: Target, folds: tuple[Folds, Folds]) -> None:
        self.targets, self._folds = (first, second), folds
        self._of_second: dict[Tally, Tally] = {count: count}

    def _tallies(self, metric: Metric) -> list[Tally]:
        """The first side's, then the second's. The engine gives every tally the first side."""
        second = self.targets[1]
        for tally in metric.tallies:
            self._of_second.setdefault(tally, partial(_tally_of, second, tally))
        return [*metric.tallies, *(self._of_second[tally] for tally in metric.tallies)]

    @cached_property
    def _pieces(self) -> list[list[tuple[Target, Array | None, Array | None]]]:
        """Each side's folds."""
        groupings = map(Grouping.of, self.targets, self._folds)
        return [
            [grouping.subset(side, fold) for fold in range(len(grouping))]
            for side, grouping in zip(self.targets, groupings, strict=True)
        ]

    def _ranking(self, metric: Metric, side: int) -> Ranking:
        assert metric.ranking is not None
        if not metric.within_folds or len(pieces := self._pieces[side]) == 1:
            return metric.ranking(self.targets[side])
        parts = [Part(metric.ranking(piece), *place) for piece, *place in pieces]
        return FoldMean(self.targets[side], parts)

    def difference(self, metric: Metric) -> Metric:
        base = attrs.evolve(
            metric,
            range=(-np.inf, np.inf),
            undefined="it is undefined for at least one of the two",
            classical=None,
            then=None,
            given=(),
            within_folds=False,
        )
        if metric.ranking:

            def ranking(whole: Target) -> Combination:
                parts = [Part(self._ranking(metric, side)) for side in (0, 1)]
                return Combination(whole, parts, (1, -1))

            return attrs.evolve(base, ranking=ranking)
        own = self._tallies(metric)
        if metric.classical == "t" and metric.then is None and own[1] is own[3]:

            def gap(first: Target) -> Array:
                one, other = (np.asarray(first.cached(tally)) for tally in own[::2])
                return np.asarray(np.subtract(one, other, dtype=float))

            return attrs.evolve(base, tallies=(gap, count), classical="t", given=metric.given)
        if metric.classical == "binomial" and (discordant := self._discordant(metric)):
            return attrs.evolve(
                base,
                tallies=(own[0], own[2], own[1], discordant),
                finish=lambda one, other, whole, _: (one - other) / whole,
                classical=Classical("mcnemar", _bonett_price),
            )

        def finish(*totals: Array) -> Any:
            assert metric.finish is not None
            one, other = ({name: side[name] for name in metric.given} for side in self.targets)
            half = len(metric.tallies)
            return metric.finish(*totals[:half], **one) - metric.finish(*totals[half:], **other)

        return attrs.evolve(base, tallies=tuple(own), finish=finish)

    def _discordant(self, metric: Metric) -> Tally | None:
        """Rows on which only one side succeeds, if both shares are of the same rows."""
        first = self.targets[0]
        if first.unit is not None or first.weight is not None:
            return None
        try:
            (one, other), wholes = (
                [_as_binned(side.cached(tally)) for side in self.targets]
                for tally in metric.tallies
            )
        except Exception:  # the engine meets the same error, and reports it
            return None
        if not all(map(np.array_equal, *wholes)) or not np.array_equal(one[0], other[0]):
            return None
        added = first.cached(metric.tallies[0])
        differs = one[1] != other[1]
        return lambda _: (
            attrs.evolve(added, values=differs) if isinstance(added, Binned) else differs
        )


def _tally_of(side: Target, tally: Tally, _: Target) -> Array | Binned:
    return side.cached(tally)


def _as_binned(added: Array | Binned) -> tuple[Any, Any]:
    return (added.index, added.values) if isinstance(added, Binned) else (None, added)


def _bonett_price(
    level: float, one: Array, other: Array, whole: Array, discordant: Array
) -> tuple[Array, Array, Array]:
    """Wald's interval with one pair added to each discordant count (Bonett and Price 2012)."""
    centre = (one - other) / (whole + 2)
    se = np.sqrt(((discordant + 2) / (whole + 2) - centre**2) / (whole + 2))
    return *clipped(centre, critical_value(level) * se, (-1, 1)), se


def _add_mcnemar(found: Estimates, ledger: Ledger) -> None:
    one, other, _, discordant = (
        ledger.totals(tally).reshape(1, -1) for tally in found.metric.tallies
    )
    p_value = exact_mcnemar((discordant + one - other) / 2, (discordant - one + other) / 2)
    np.copyto(found.p_value, p_value, where=found.method == "mcnemar")
