"""Rankings of a table in parts.

A first pass bins the values, which gives each metric with a bound on what binning can have changed.
A second looks up each row's influence in those histograms, which gives the units' deviations.
A *block* is the rows of one group in one fold, and has a histogram for each strand.
"""

from collections.abc import Callable, Iterable, Sequence
from itertools import starmap
from typing import Any

import attrs
import numpy as np

from heldout.kernel.tally import count
from heldout.kernel.target import Target
from heldout.measure.contrasts import sides_of
from heldout.measure.formulas import moments_of
from heldout.measure.histograms import slots_of
from heldout.measure.intervals.influence import leave_one_out_factor
from heldout.measure.merging import UNITS, Keyed
from heldout.measure.selection import Selection
from heldout.support import limits
from heldout.support.arrays import Array
from heldout.tables.labels import renumber

MOST_FOLDS = limits.FOLDS
"""A block's code is its group's times this, plus its fold's."""
SIZES = [("totals", count), ("squares", count)]
Strands = Callable[[Target], Sequence[tuple[Array, Array | None]]]


def blocks_of(target: Target, codes: Array | None, by_fold: bool) -> Array:
    """Each row's block; -1 for a row of no group."""
    blocks = np.zeros(target.rows, np.intp) if codes is None else codes * MOST_FOLDS
    if by_fold and (fold := sides_of(target)[0].fold) is not None:
        blocks += fold
    return np.maximum(blocks, -1)


def _slots(target: Target, strands: Strands, blocks: Array, bits: int) -> Iterable[Array]:
    """For each strand, each row's slot among those of all blocks."""
    start = blocks * (2 << bits)
    return (start + slots_of(*x, bits) for side in sides_of(target) for x in side.cached(strands))


def histograms(target: Target, strands: Strands, blocks: Array, bits: int) -> list[Keyed]:
    kept = slice(None) if blocks.min() >= 0 else blocks >= 0
    sums: Any = {"rows": None} | ({} if target.weight is None else {"weight": target.weight[kept]})
    values = (pair[0][kept] for side in sides_of(target) for pair in side.cached(strands))
    pairs = zip(_slots(target, strands, blocks, bits), values, strict=True)
    return [Keyed.of(keys[kept], sums | {"least": x, "greatest": x}) for keys, x in pairs]


@attrs.frozen(eq=False)
class Mix:
    """How the strands make up one metric's values."""

    shares: Array
    """Blocks × strands."""
    column: Array
    """The value that each strand counts towards."""
    lone: Array
    """Blocks × values: the deviation of a fold's only unit, and otherwise 0."""


@attrs.frozen(eq=False, kw_only=True)
class Lookup:
    """All that a part needs to find its rows' deviations. Arrays are by block."""

    strands: Strands
    bits: int
    blocks: Array
    group: Array
    units: Array
    method: Array
    is_single_unit: Array
    keys: list[Array]
    influence: list[Array]
    """Per strand, that of one unit of weight in each slot."""
    side_weights: Array
    """Strands × blocks × 2. Without sides, both hold the whole."""
    mixes: list[Mix]

    def second_pass(self, selection: Selection, blocks: Array) -> Any:
        """Each metric's moments by group or, where units may go on elsewhere, their influences."""
        target = selection.target
        kept = slice(None) if blocks.min() >= 0 else blocks >= 0
        block, weight = self.blocks.searchsorted(blocks[kept]), target.weights[kept]

        def of(strand: int, slots: Array) -> tuple[Array, Array, Array]:
            """Each row's place among the slots that occur, and their sides and influences."""
            entry, slots = renumber(slots[kept])
            return entry, slots, self.influence[strand].take(self.keys[strand].searchsorted(slots))

        strands = enumerate(_slots(target, self.strands, blocks, self.bits))
        if (unit := selection.with_design_codes.unit) is not None:
            cell, cells = renumber(block * (size := int(unit.max()) + 1) + unit[kept])
            keys = ((cells // size * UNITS + cells % size)[:, None] * 2 + [0, 1]).ravel()
            sums: Any = {}
            for strand, slots in strands:
                entry, _, influence = of(strand, slots)
                at = cell * 2 + (slots[kept] & 1)
                sums[strand, "weight"] = np.bincount(at, weight, len(keys))
                sums[strand] = np.bincount(at, influence.take(entry) * weight, len(keys))
            return Keyed(keys, sums)

        def deviations(strand: int, slots: Array) -> Array:
            entry, slots, influence = of(strand, slots)
            if target.weight is not None:
                of_rows = influence.take(entry) * weight
                return self.deviations(strand, block, slots.take(entry) & 1, of_rows, weight)
            alike = self.blocks.searchsorted(slots >> self.bits + 1)  # a slot's rows deviate alike
            return self.deviations(strand, alike, slots & 1, influence, 1.0).take(entry)

        return self.moments(block, None, self.group[block], starmap(deviations, strands), weight)

    def deviations(
        self, strand: int, block: Array, side: Array, influence: Array, weight: Any
    ) -> Array:
        share, deviations = weight / self.side_weights[strand][block, side], np.zeros(len(block))
        for method in set(self.method):
            where = (self.method == method)[block] & ~self.is_single_unit[block]
            np.copyto(
                deviations,
                influence * leave_one_out_factor(method, share, self.units[block]),
                where=where,
            )
        return deviations

    def moments(
        self, block: Array, owner: Array | None, group: Array, each: Iterable[Array], weight: Array
    ) -> list[Array]:
        """Each metric's moments. An entry is of one block, and of the unit `owner`."""

        def by_unit(values: Array) -> Array:
            return values if owner is None else np.bincount(owner, values, len(group))

        totals = [np.zeros((mix.lone.shape[1], len(group))) for mix in self.mixes]
        for strand, deviations in enumerate(each):
            for total, mix in zip(totals, self.mixes, strict=True):
                if (share := mix.shares[:, strand]).any():
                    share = share[block] if len(share) > 1 else share
                    total[mix.column[strand]] += by_unit(np.where(share, share * deviations, 0))
        for total, mix in zip(totals, self.mixes, strict=True) if self.is_single_unit.any() else ():
            part = weight / np.bincount(block, weight)[block]
            total += [by_unit(column[block] * part) for column in mix.lone.T]
        groups = self.group[-1] + 1

        def by_group(deviations: Array) -> Any:
            if groups == 1:
                return moments_of(deviations)[:, None]
            squares = deviations * deviations
            return [
                np.bincount(group, x, groups) for x in (squares, squares * deviations, squares**2)
            ]

        return [np.stack(list(map(by_group, total)), axis=-1) for total in totals]
