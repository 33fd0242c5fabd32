"""Paired differences between two sets of predictions for the same rows.

A difference is itself a metric, so the engine gives it an interval as it would any other.
"""

from collections.abc import Sequence
from functools import cache
from typing import Any

import attrs
import numpy as np

from heldout.kernel.metric import Classical, Metric
from heldout.kernel.results import Difference
from heldout.kernel.tally import Binned, Tally
from heldout.kernel.target import Array, Target
from heldout.measure.cells import Ledger
from heldout.measure.combination import Combination, Part
from heldout.measure.engine import measure_ledgers
from heldout.measure.estimates import Estimates, Plan
from heldout.measure.grouping import Grouping
from heldout.measure.intervals import clipped, critical_value, exact_mcnemar

_ROW = "row of the pair"


def differences(
    first: Target, second: Target, metrics: Sequence[Metric], plan: Plan, folds: Array | None = None
) -> dict[str, Difference]:
    """First minus second, keyed as the first is. Weights and units are the first's."""
    pair = _Pair(first, attrs.evolve(second, weight=first.weight, unit=first.unit))
    shared = [m for m in metrics if m.interval and m.applies_to(first) and m.applies_to(second)]
    joint = first.with_arrays(**{_ROW: np.arange(first.rows)})
    ledger = Ledger(joint, Grouping.of(joint))
    with np.errstate(all="ignore"):
        paired = [pair.difference(metric) for metric in shared]
    plan = attrs.evolve(plan, differences=True)
    results = {}
    for found in measure_ledgers(joint, [ledger], paired, plan, folds)[0].found:
        if "mcnemar" in found.method:
            _add_mcnemar(found, ledger)
        for key, record in found.records():
            results[key] = Difference(**{n: record[n] for n in attrs.fields_dict(Difference)})
    return results


class _Pair:
    def __init__(self, first: Target, second: Target) -> None:
        self.targets = (first, second)
        self.bound = cache(self._bound)

    def _bound(self, side: int, tally: Tally) -> Tally:
        return lambda _: self.targets[side].cached(tally)

    def _sides(self, subset: Target) -> list[Target]:
        if subset.rows == self.targets[0].rows and subset.unit is self.targets[0].unit:
            return list(self.targets)
        return [attrs.evolve(side.take(subset[_ROW]), unit=subset.unit) for side in self.targets]

    def difference(self, metric: Metric) -> Metric:
        base = attrs.evolve(
            metric,
            range=(-np.inf, np.inf),
            undefined="it is undefined for at least one of the two",
            classical=None,
            then=None,
            given=(),
        )
        if prepare := metric.ranking:

            def ranking(subset: Target) -> Combination:
                parts = [Part(prepare(side)) for side in subset.cached(self._sides)]
                return Combination(subset, parts, (1, -1))

            return attrs.evolve(base, ranking=ranking)
        own = [self.bound(side, tally) for side in (0, 1) for tally in metric.tallies]
        if metric.classical == "t" and metric.then is None:
            gap: Tally = lambda rows: np.subtract(own[0](rows), own[2](rows), dtype=float)  # type: ignore[arg-type]  # noqa: E731
            return attrs.evolve(base, tallies=(gap, own[1]), classical="t")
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
