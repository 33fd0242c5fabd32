"""The whole-unit bootstrap. A draw is a count per unit; no row is copied."""

from collections.abc import Sequence

import numpy as np
from scipy import special

from heldout.measure.estimates import Estimates, Plan
from heldout.measure.intervals import critical_value, two_sided_p
from heldout.measure.ranked import Ranked
from heldout.measure.tallied import Tallied
from heldout.support import limits
from heldout.support.arrays import Array
from heldout.support.errors import InputError
from heldout.support.progress import track
from heldout.support.threads import in_threads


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


def bootstrap(jobs: Sequence[tuple[Tallied | Ranked, Array]], units: int, plan: Plan) -> None:
    """Give each job, with the unit counts of its groups, intervals from the same draws."""
    if sum(job.found.value.size for job, _ in jobs) * plan.draws > limits.DRAWN_VALUES:
        raise InputError(
            f"{plan.draws:,} draws of this many slices and metrics pass the limit of "
            f"{limits.DRAWN_VALUES:,} values. Name fewer with metric, or use interval=auto."
        )
    drawn = [np.full((*job.found.value.shape, plan.draws), np.nan) for job, _ in jobs]
    ranks, size = plan.unit_ranks and plan.unit_ranks(), block_size(units)
    tallies = any(isinstance(job, Tallied) for job, _ in jobs)

    def run(start: int) -> None:
        stop = min(start + size, plan.draws)
        counts = draw_counts(units, plan.seed, start, stop)
        counts = counts if ranks is None else counts.take(ranks, axis=1)
        floats = counts.astype(float, order="F") if tallies else counts
        shared: dict[object, Array] = {}
        for (job, _), store in zip(jobs, drawn, strict=True):
            if not job.found.failure:
                with job.found.guarded():
                    values = job.draws(floats if isinstance(job, Tallied) else counts, shared)
                    store[..., start:stop] = np.moveaxis(values, 0, -1)

    rankings = [
        p.ranking for job, _ in jobs if isinstance(job, Ranked) for p in job.to_draw.values()
    ]
    work = size * max([units, *(ranking.target.rows for ranking in rankings)])
    starts = range(0, plan.draws, size)
    blocks = in_threads(run, starts, work if all(ranking.threads for ranking in rankings) else 0)
    for _ in track(blocks, "Drawing", len(starts)):
        pass
    for (job, sizes), store in zip(jobs, drawn, strict=True):
        groups = np.arange(len(sizes))
        wanted = np.isin(groups, list(job.to_draw) if isinstance(job, Ranked) else groups)
        _percentiles(job.found, store, wanted[:, None], sizes[:, None], plan)


def _percentiles(found: Estimates, drawn: Array, where: Array, units: Array, plan: Plan) -> None:
    invalid = plan.draws - np.isfinite(drawn).sum(axis=-1)
    tail = np.full(found.value.shape, (1 - plan.level) / 2)
    stretch = np.sqrt(units / (units - 1))
    if plan.interval == "auto":
        # Plain percentiles are too narrow for few units; these match Student's t (Hesterberg 2015).
        tail[:] = np.nan_to_num(special.ndtr(-stretch * critical_value(plan.level, units - 1)))
    drawn.sort(axis=-1)
    low, high = (_percentile(drawn, share) for share in (tail, 1 - tail))
    found.set_interval(where, "bootstrap", low, high, drawn.std(axis=-1, ddof=1))
    np.copyto(found.invalid_draws, invalid, where=where & ~np.isnan(found.value))
    if plan.differences:
        beyond = np.minimum((drawn <= 0).sum(axis=-1), (drawn >= 0).sum(axis=-1))
        share = np.minimum((beyond + 1) / (plan.draws + 1), 0.5)
        p_value = 2 * share
        if plan.interval == "auto":
            p_value = two_sided_p(special.ndtri(share) / stretch, units - 1)
        np.copyto(found.p_value, p_value, where=where & (invalid == 0))
    for count in np.unique(invalid[where & (invalid > 0)]):
        reason = f"no interval: it is undefined in {count:,} of {plan.draws:,} draws"
        found.void_interval(where & (invalid == count), reason)


def _percentile(ordered: Array, share: Array) -> Array:
    position = share[..., None] * (ordered.shape[-1] - 1)
    below, above = (
        np.take_along_axis(ordered, rounded(position).astype(np.intp), axis=-1)
        for rounded in (np.floor, np.ceil)
    )
    return np.asarray(below + (above - below) * (position % 1))[..., 0]
