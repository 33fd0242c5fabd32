"""Read rankings off merged histograms, and give them intervals after the second pass."""

from collections.abc import Sequence
from itertools import pairwise, starmap
from typing import Any

import numpy as np

from heldout.kernel.ranking import Ranking
from heldout.kernel.sketch import Sketch
from heldout.measure.combination import count_estimated_means, in_every_fold, single_unit_deviation
from heldout.measure.contrasts import sides_of
from heldout.measure.histograms import as_bins
from heldout.measure.intervals.influence import choose_method
from heldout.measure.intervals.spread import Spread, disjoint_fold_count
from heldout.measure.merging import UNITS, Keyed, MergedTotals
from heldout.measure.quantiles import Quantiles, Size, shift_by_one_row
from heldout.measure.ranked import Ranked
from heldout.measure.sketches import MOST_FOLDS, Lookup, Mix
from heldout.support.arrays import Array
from heldout.tables.labels import renumber

_MOST_BLUR = 0.1
"""The share of a metric's range past which a value from a histogram says too little."""
_BLURRED = (
    "the scores differ only in late digits, which the histograms of a table in parts do not keep; "
    "subtract their mean, or give the table as one file"
)


class Sketched:
    """The metrics that share a sketch, for the groups of one grouping."""

    def __init__(
        self,
        sketch: Sketch,
        jobs: Sequence[Ranked],
        merged: Sequence[Keyed],
        sizes: MergedTotals,
        bits: int,
    ) -> None:
        self._jobs, self._sides = jobs, sides_of(sizes.target)
        blocks, units = sizes.grouping.present, sizes.grouping.units
        self._group = group = renumber(blocks // MOST_FOLDS)[0]
        self._folds = np.bincount(group)
        self._read(sketch, merged, sizes, bits)
        is_single_unit = (units == 1) & (self._folds[group] > 1)
        dependent = is_single_unit | (sizes.grouping.rows > units) | sizes.weighted
        self._independent = np.bincount(group, dependent) == 0
        asked = {ranking.classical for ranking in self._first}
        self._method = np.array(
            [choose_method(asked, x, jobs[0].plan) for x in self._independent], object
        )
        self._open = [np.zeros(len(self._folds), bool) for _ in jobs]
        self.lookup = Lookup(
            strands=sketch.strands,
            bits=bits,
            blocks=blocks,
            group=group,
            units=units,
            method=self._method[group],
            is_single_unit=is_single_unit,
            keys=[histogram.keys for histogram in merged],
            influence=self._influence,
            side_weights=self._side_weights,
            mixes=[
                self._mix(sketch, *pair, is_single_unit)
                for pair in zip(jobs, self._open, strict=True)
            ],
        )

    def _read(
        self, sketch: Sketch, merged: Sequence[Keyed], sizes: MergedTotals, bits: int
    ) -> None:
        """Rank each histogram."""
        blocks, rows, units = sizes.grouping.present, sizes.grouping.rows, sizes.grouping.units
        effective = sizes.effective_units[:, 0]
        wanted = self._jobs[0].plan.interval != "none"
        self._values, self._bounds, self._one_row = np.zeros((3, len(blocks), len(merged)))
        self._reasons = np.full(self._values.shape, None)
        self._side_weights, self._units_by_side = np.full((2, len(merged), len(blocks), 2), np.inf)
        self._influence, self._first = (
            [np.zeros(len(histogram.keys)) for histogram in merged],
            list[Ranking](),
        )
        for strand, histogram in enumerate(merged):
            facts = self._sides[strand * len(self._sides) // len(merged)].facts
            ends = np.append(histogram.keys.searchsorted(blocks << bits + 1), len(histogram.keys))
            weights = histogram.sums.get("weight", histogram["rows"]).astype(float)
            for block, span in enumerate(starmap(slice, pairwise(ends))):
                size = {"size": Size(rows[block], units[block], effective[block])}
                edges = (histogram[edge][span] for edge in ("least", "greatest"))
                slots = histogram.keys[span] % (2 << bits)
                bins = as_bins({**facts, **size}, slots, weights[span], *edges)
                ranking = sketch.ranking(bins)
                self._first += [ranking] * (strand == 0)
                self._values[block, strand], self._reasons[block, strand] = (
                    ranking.value,
                    ranking.reason,
                )
                if np.isfinite(ranking.value):
                    self._bounds[block, strand] = sketch.bound(bins)
                if wanted and np.isfinite(ranking.value):
                    self._influence[strand][span] = ranking.influence() / weights[span]
                    self._one_row[block, strand] = shift_by_one_row(ranking)
                    self._side_weights[strand, block] = weights[span].sum()
                    if ranking.sides() is not None:
                        side = bins["positive"]
                        self._side_weights[strand, block] = np.bincount(side, weights[span], 2)
                        self._units_by_side[strand, block] = np.bincount(
                            side, histogram["rows"][span], 2
                        )

    def _mix(self, sketch: Sketch, job: Ranked, is_open: Array, is_single_unit: Array) -> Mix:
        """Fill in a metric's values and their bounds, and mark the groups that want intervals."""
        estimates, group, each = (
            job.estimates,
            self._group,
            len(self._influence) // len(self._sides),
        )
        shares = np.ones(self._values.shape)
        for at, side in enumerate(self._sides):
            strands = slice(at * each, (at + 1) * each)
            if not estimates.metric.per:
                shares[:, strands] = [
                    sketch.shares(side, values) for values in self._values[:, strands]
                ]
            shares[:, strands] *= 1 - 2 * at
        column = np.arange(len(self._influence)) % len(estimates.keys)

        def mixed(shares: Array, values: Array) -> Array:
            terms = np.where(shares == 0, 0, shares * values)
            return np.asarray(terms.reshape(len(terms), -1, len(estimates.keys)).sum(axis=1))

        starts = group.searchsorted(np.arange(len(self._folds)))
        counted = ~np.isnan(mixed(shares, self._values))
        counted |= ~np.logical_or.reduceat(counted, starts)[group]
        folds = np.add.reduceat(counted.astype(int), starts)[group]
        shares = np.where(counted[:, column], shares / folds[:, column], 0)
        by_block = mixed(shares, self._values)
        estimates.value[:] = np.add.reduceat(by_block, starts)
        bound = np.add.reduceat(mixed(abs(shares), self._bounds), starts)
        estimates.error_bound[:] = np.where(np.isnan(estimates.value), np.nan, bound)
        if (blurred := bound > _MOST_BLUR * np.ptp(estimates.metric.range)).any():
            estimates.value[blurred] = estimates.error_bound[blurred] = np.nan
            estimates.reason[blurred] = _BLURRED
        for block, strand in reversed(np.argwhere(np.isnan(self._values) & (shares != 0))):
            reason = self._reasons[block, strand] or "it is undefined for these rows"
            several = self._folds[group[block]] > 1
            estimates.reason[group[block], column[strand]] = (
                in_every_fold(reason) if several else reason
            )
        if estimates.metric.interval and job.plan.interval != "none":
            is_open[:] = (job.units > 1) & ~np.isnan(estimates.value).all(axis=1)
        lone = single_unit_deviation(by_block * folds, estimates.value[group], folds) / folds
        return Mix(
            np.nan_to_num(shares), column, np.where(is_single_unit[:, None] & counted, lone, 0)
        )

    def _closed_form(self, group: int) -> Quantiles | None:
        ranking = self._first[self._group.searchsorted(group)]
        alone = len(self._influence) == 1 and self._folds[group] == 1
        return ranking if alone and isinstance(ranking, Quantiles) else None

    @property
    def needs_rows(self) -> bool:
        groups = np.flatnonzero(np.any(self._open, axis=0))
        return not all(self._independent[x] and self._closed_form(x) for x in groups.tolist())

    def finish(self, merged: Any) -> None:
        """Add the intervals, from what all parts gave in the second pass."""
        lookup, units_by_side = self.lookup, self._units_by_side
        if isinstance(merged, Keyed):
            cell, side = np.divmod(merged.keys, 2)
            block = cell // UNITS
            owner, owners = renumber(self._group[block] * UNITS + cell % UNITS)
            weights = [merged[strand, "weight"] for strand in range(len(units_by_side))]
            for counts, weight in zip(units_by_side, weights, strict=True):
                counted = np.bincount(block * 2 + side, weight > 0).reshape(-1, 2)
                np.copyto(counts, counted, where=np.isfinite(counts))
            each = (lookup.deviations(x, block, side, merged[x], w) for x, w in enumerate(weights))
            merged = lookup.moments(block, owner, owners // UNITS, each, weights[0])
        for at, (job, mix, is_open) in enumerate(
            zip(self._jobs, lookup.mixes, self._open, strict=True)
        ):
            size = len(job.estimates.keys)
            fewest = np.where(mix.shares == 0, np.inf, units_by_side.min(axis=2).T)
            for group in np.flatnonzero(is_open).tolist():
                blocks = slice(*self._group.searchsorted([group, group + 1]))
                ranking, used = self._closed_form(group), mix.shares[blocks] != 0
                used = used.reshape(len(used), -1, size)  # folds × strands × values
                averaged, each = used.sum(axis=(0, 1)) > len(self._sides), used.any(axis=1)
                if ranking and self._independent[group]:
                    variance, third, fourth = ranking.variance_of_independent_rows(), 0.0, 0.0
                else:
                    variance, third, fourth = merged[at][:, group]
                unseen = abs(mix.shares * self._one_row)[blocks].max() * job.plan.differences
                spread = Spread(
                    self._method[group], job.units[group], variance, third, fourth
                )._replace(
                    minority_units=fewest[blocks].reshape(-1, size).min(axis=0),
                    averaged=averaged,
                    unseen_fall=unseen,
                    unseen_rise=unseen,
                    disjoint_folds=disjoint_fold_count(
                        each.sum(axis=0), lookup.units[blocks] @ each, job.units[group]
                    ),
                    estimated_means=count_estimated_means(
                        each.sum(axis=0), each[lookup.is_single_unit[blocks]].sum(axis=0)
                    ),
                )
                job.add_spread(group, ranking, spread)
