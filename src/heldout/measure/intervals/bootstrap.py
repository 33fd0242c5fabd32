"""The whole-unit bootstrap. A draw is a count per unit; no row is copied."""

from collections.abc import Mapping, Sequence
from typing import Protocol

import numpy as np
import scipy

from heldout.measure.combination import Part
from heldout.measure.estimates import Estimates, Plan
from heldout.measure.formulas import critical_value, two_sided_p
from heldout.measure.intervals.spread import Spread
from heldout.support import limits
from heldout.support.arrays import Array
from heldout.support.errors import InputError
from heldout.support.progress import track
from heldout.support.threads import in_threads


class Drawable(Protocol):
    estimates: Estimates
    units: Array

    @property
    def to_draw(self) -> Mapping[int, Part] | None:
        """A ranking for each group that is to be drawn; None for a tally, which draws all."""

    def draws(self, counts: Array, shared: dict[object, Array]) -> Array: ...


def block_size(units: int) -> int:
    return int(np.clip((1 << 20) // units, 1, 100))


def draw_counts(units: int, seed: int, start: int, stop: int) -> Array:
    """How often each unit is drawn, in the block of draws from `start` to `stop`."""
    generator = np.random.default_rng([seed, start])
    counts = np.empty((stop - start, units), np.intp)
    if units < 5000:
        picks = generator.integers(0, units, counts.shape)
        picks += np.arange(0, counts.size, units)[:, None]
        return np.bincount(picks.ravel(), minlength=counts.size).reshape(counts.shape)
    for row in counts:  # one draw at a time stays in the cache
        row[:] = np.bincount(generator.integers(0, units, units), minlength=units)
    return counts


def bootstrap(jobs: Sequence[Drawable], units: int, plan: Plan) -> None:
    """Give each job intervals from the same draws."""
    if sum(job.estimates.value.size for job in jobs) * plan.draws > limits.DRAWN_VALUES:
        raise InputError(
            f"{plan.draws:,} draws of this many slices and metrics pass the limit of "
            f"{limits.DRAWN_VALUES:,} values. Name fewer with metric, or use interval=auto."
        )
    drawn = [np.full((*job.estimates.value.shape, plan.draws), np.nan) for job in jobs]
    ranks, size = plan.unit_ranks and plan.unit_ranks(), block_size(units)
    tallies = any(job.to_draw is None for job in jobs)

    def run(start: int) -> None:
        stop = min(start + size, plan.draws)
        counts = draw_counts(units, plan.seed, start, stop)
        counts = counts if ranks is None else counts.take(ranks, axis=1)
        floats = counts.astype(float, order="F") if tallies else counts
        shared: dict[object, Array] = {}
        for job, store in zip(jobs, drawn, strict=True):
            if not job.estimates.failure:
                with job.estimates.guarded():
                    values = job.draws(floats if job.to_draw is None else counts, shared)
                    store[..., start:stop] = np.moveaxis(values, 0, -1)

    rankings = [part.ranking for job in jobs for part in (job.to_draw or {}).values()]
    work = size * max([units, *(ranking.target.rows for ranking in rankings)])
    starts = range(0, plan.draws, size)
    blocks = in_threads(run, starts, work if all(ranking.threads for ranking in rankings) else 0)
    for _ in track(blocks, "Drawing", len(starts)):
        pass
    for job, store in zip(jobs, drawn, strict=True):
        sizes = job.units
        if plan.interval == "bootstrap" and len(sizes) == 1:
            job.estimates.drawn = store[0].copy()
        groups = np.arange(len(sizes))
        wanted = np.isin(groups, groups if job.to_draw is None else list(job.to_draw))
        _percentiles(job.estimates, store, wanted[:, None], sizes[:, None], plan)


def _percentiles(
    estimates: Estimates, drawn: Array, where: Array, units: Array, plan: Plan
) -> None:
    invalid = plan.draws - np.isfinite(drawn).sum(axis=-1)
    tail = np.full(estimates.value.shape, (1 - plan.level) / 2)
    stretch = np.sqrt(plan.design_effect * units / (units - 1))
    degrees = Spread("", units, 0).degrees_of_freedom()
    if plan.by_formula:
        # Plain percentiles are too narrow for few units; these match Student's t (Hesterberg 2015).
        tail[:] = np.nan_to_num(scipy.special.ndtr(-stretch * critical_value(plan.level, degrees)))
    drawn.sort(axis=-1)
    low, high = (_percentile(drawn, share) for share in (tail, 1 - tail))
    estimates.set_interval(where, "bootstrap", low, high, drawn.std(axis=-1, ddof=1))
    np.copyto(estimates.invalid_draws, invalid, where=where & ~np.isnan(estimates.value))
    if plan.differences:
        tie = 1e-9 * np.abs(drawn).max(axis=-1, keepdims=True)
        beyond = np.minimum((drawn <= tie).sum(axis=-1), (drawn >= -tie).sum(axis=-1))
        share = np.minimum((beyond + 1) / (plan.draws + 1), 0.5)
        p_value = 2 * share
        if plan.by_formula:
            p_value = two_sided_p(scipy.special.ndtri(share) / stretch, degrees)
        np.copyto(estimates.p_value, p_value, where=where & (invalid == 0))
    if plan.draws < (fewest := round(2 / (1 - plan.level)) - 1):  # no draw lies in either tail
        estimates.void_interval(where, f"no interval: this level needs {fewest:,} draws or more")
        np.copyto(estimates.p_value, np.nan, where=where)
    for count in np.unique(invalid[where & (invalid > 0)]):
        reason = f"no interval: it is undefined in {count:,} of {plan.draws:,} draws"
        estimates.void_interval(where & (invalid == count), reason)


def _percentile(ordered: Array, share: Array) -> Array:
    position = share[..., None] * (ordered.shape[-1] - 1)
    below, above = (
        np.take_along_axis(ordered, rounded(position).astype(np.intp), axis=-1)
        for rounded in (np.floor, np.ceil)
    )
    return np.asarray(below + (above - below) * (position % 1))[..., 0]
