"""Ranking metrics in parts.

A first pass bins the values, which gives each metric with a bound on what binning can have changed.
A second looks up each row's influence in those histograms, which gives the interval.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping
from functools import partial

import attrs
import numpy as np
from scipy import sparse

from heldout.kernel.metric import Metric
from heldout.kernel.sketch import Sketch
from heldout.kernel.tally import Binned
from heldout.kernel.target import Target
from heldout.measure.estimates import Estimates, Plan
from heldout.measure.verdicts import from_error, settle
from heldout.partitions.book import Added, Book
from heldout.support.arrays import Array
from heldout.tables.labels import Labels, renumber

OVERALL_BITS = 20
SLICE_BITS = 16
"""A bin is the leading bits of a 32-bit float: 20 keep about 3½ digits, and 16 about 2½. Since
bins do not depend on the data, neither does a result depend on how the table was divided."""
_SIGN = np.uint32(1 << 31)
_LARGEST = float(np.finfo(np.float32).max)


def slots_of(values: Array, positive: Array | None, bits: int) -> Array:
    """Two slots per bin, one for each side, in the order of the values."""
    raw = (np.clip(values, -_LARGEST, _LARGEST).astype(np.float32) + np.float32(0)).view(np.int32)
    rising = (raw ^ (raw >> 31)).view(np.uint32) ^ (~raw.view(np.uint32) & _SIGN)
    slots = (rising >> np.uint32(32 - bits)).astype(np.intp) * 2
    return slots if positive is None else np.asarray(slots + positive)


def _value_at(rising: Array) -> Array:
    bits = rising.astype(np.uint32)
    return np.where(bits & _SIGN, bits ^ _SIGN, ~bits).view(np.float32).astype(float)


def _bins(facts: Target, slots: Array, weight: Array, bits: int) -> Target:
    order = np.argsort(slots)
    slots, weight, shift = slots[order].astype(np.int64), weight[order], 32 - bits
    # One step wider on each side, for the rounding to 32 bits.
    low, high = _value_at((slots // 2 << shift) - 1), _value_at(slots // 2 + 1 << shift)
    low, high = np.nan_to_num(low, neginf=-_LARGEST), np.nan_to_num(high, posinf=_LARGEST)
    arrays = {"value": low / 2 + high / 2, "low": low, "high": high, "positive": slots % 2 == 1}
    return Target({**arrays, "slot": slots}, facts.facts, weight=weight)


def histograms_needed(
    target: Target, metrics: list[Metric], bits: int
) -> dict[Hashable, Callable[[], Added]]:
    def binned(metric: Metric, strand: int) -> Binned:
        assert metric.in_parts is not None
        slots = slots_of(*target.cached(metric.in_parts.strands)[strand], bits)
        return Binned(slots, 2 << bits, target.weight)

    return {
        (number, strand): partial(binned, metric, strand)
        for number, metric in enumerate(metrics)
        if _source_of(metrics, metric) == number
        for strand in range(_count_strands(target, metric))
    }


def _source_of(metrics: list[Metric], metric: Metric) -> int:
    """The first metric with the same strands, whose histograms this one shares."""
    strands = [one.in_parts and one.in_parts.strands for one in metrics]
    return strands.index(metric.in_parts and metric.in_parts.strands)


def _count_strands(target: Target, metric: Metric) -> int:
    try:
        return len(target.cached(metric.in_parts.strands)) if metric.in_parts else 0
    except Exception:  # met again, and reported, when the first strand is binned
        return 1


@attrs.frozen(eq=False)
class Lookup:
    """Per strand, the influence of one unit of weight in each slot of each group and fold."""

    cells: Mapping[tuple[str, str], int]
    by_fold: bool
    bits: int
    keys: list[Array]
    influence: list[Array]
    shares: Array
    """Cells × strands: the weights of the strands in a single value."""

    def rows(self, target: Target, metric: Metric, groups: Labels, folds: Labels) -> Array:
        """Each row's influence on each of the metric's values."""
        assert metric.in_parts is not None
        known = [
            [self.cells.get((group, fold if self.by_fold else ""), 0) for fold in folds.names]
            for group in groups.names
        ]
        cell = np.array(known)[groups.codes, folds.codes]
        found = np.zeros((target.rows, len(self.keys) if metric.per else 1), order="F")
        for strand, (values, positive) in enumerate(target.cached(metric.in_parts.strands)):
            if len(self.keys[strand]):
                entry, keys = renumber(
                    cell * (2 << self.bits) + slots_of(values, positive, self.bits)
                )
                own = self.influence[strand].take(self.keys[strand].searchsorted(keys), mode="clip")
                if not metric.per:
                    own = own * self.shares[keys // (2 << self.bits), strand]
                found[:, strand if metric.per else 0] += own.take(entry)
        return found if target.weight is None else found * target.weight[:, None]


def read_sketch(
    found: Estimates, metrics: list[Metric], book: Book, names: list[str], facts: Target, bits: int
) -> Lookup:
    """Fill in the values and their error bounds, for the groups in `names`."""
    metric, source = found.metric, _source_of(metrics, found.metric)
    sketch: Sketch = metric.in_parts  # type: ignore[assignment]
    by_fold = metric.within_folds and len(set(book.members)) > 1
    book = book.merged(members=None if by_fold else np.full(len(book.rows), "", object))
    strands = [sparse.csr_array(book.get(key)) for key in book.cells if key[0] == source]  # type: ignore[index]
    position = {name: number for number, name in enumerate(names)}
    group = np.array([position[name] for name in book.groups], np.intp)
    folds = np.bincount(group, minlength=len(names))
    values, bounds = np.zeros((2, len(group), len(strands)))
    keys, influence = [], []
    for strand, matrix in enumerate(strands):
        own_keys, own_influence = [np.empty(0, np.int64)], [np.empty(0)]
        for cell in range(len(group)):
            span = slice(*matrix.indptr[cell : cell + 2])
            bins = _bins(facts, matrix.indices[span], matrix.data[span], bits)
            ranking = sketch.ranking(bins)
            values[cell, strand] = ranking.value
            if np.isfinite(ranking.value):
                bounds[cell, strand] = sketch.bound(bins)
                own_keys.append(cell * (2 << bits) + bins["slot"])
                own_influence.append(ranking.influence() / bins.weight / folds[group[cell]])  # type: ignore[operator]
        keys.append(np.concatenate(own_keys))
        influence.append(np.concatenate(own_influence))
    shares = np.array([sketch.shares(facts, row) for row in values]).reshape(values.shape)
    for result, per_cell in ((found.value, values), (found.error_bound, bounds)):
        if not metric.per:
            per_cell = np.where(shares == 0, 0, per_cell * shares).sum(axis=1, keepdims=True)
        result[:] = np.stack(
            [np.bincount(group, x, len(names)) / folds for x in per_cell.T], axis=1
        )
    undefined = np.isnan(found.value)
    found.error_bound[undefined] = np.nan
    found.reason[undefined] = "a class has no rows, or has them all" + " in some fold" * by_fold
    cells = {pair: cell for cell, pair in enumerate(zip(book.groups, book.members, strict=True))}
    return Lookup(cells, by_fold, bits, keys, influence, np.nan_to_num(shares))


def add_intervals(
    found: Estimates, book: Book, key: int, units: Array, plan: Plan, *, independent: bool
) -> None:
    """From a merged book of influences, whose groups are numbered as the estimates' are."""
    if independent:
        squares = book.get(("squares", key))
    else:
        weight = book.get("weight")
        remaining = 1 - weight / np.bincount(book.groups, weight)[book.groups]
        squares = (book.get(key) / remaining[:, None]) ** 2 * (1 - 1 / units[book.groups, None])
    se = np.sqrt(np.stack([np.bincount(book.groups, x, len(units)) for x in squares.T], axis=1))
    from_error(found, np.ones(se.shape, bool), se, units[:, None] - 1, "influence", plan)
    settle(found, units, plan, None)
    found.low[:] = np.maximum(found.low - found.error_bound, found.metric.range[0])
    found.high[:] = np.minimum(found.high + found.error_bound, found.metric.range[1])
