"""Repeat a run on halves of the units, to see how much training moves its scores."""

import hashlib
from collections import Counter
from collections.abc import Iterator
from typing import Any

import attrs
import numpy as np

from heldout.evaluation.driver import assess
from heldout.review.case import Refits, lead_over_baseline
from heldout.splitting.assign import population_of
from heldout.splitting.split import Split
from heldout.support.arrays import Array
from heldout.support.progress import track
from heldout.training.model import blamed_on
from heldout.training.nested import train_folds
from heldout.training.predictions import as_job
from heldout.training.preparation import Setup


def refit(setup: Setup, scheduler: Any) -> Refits | None:
    if not (count := setup.settings.refits) or setup.job.options.interval == "none":
        return None
    digest, gaps = hashlib.sha256(), list[dict[str, float]]()
    for half, by_unit in track(
        _halves(setup.split, count, setup.job.options.seed), "Refitting", count
    ):
        digest.update(by_unit.tobytes())
        with blamed_on("refits could not train on half of the units"):
            first, second = (_values(setup, rows, scheduler) for rows in (half, ~half))
        gaps.append({key: first[key] - second[key] for key in first if key in second})
    keys = dict.fromkeys(key for gap in gaps for key in gap)
    return Refits(digest.hexdigest(), {key: tuple(gap.get(key) for gap in gaps) for key in keys})


def _halves(split: Split, count: int, seed: int) -> Iterator[tuple[Array, Array]]:
    """Masks of the rows and of the units. Each fold and stratum is halved, to keep the design."""
    population = population_of(split.table, split.design, split.options)
    units, fold = population.units, np.zeros(split.rows, np.intp)
    for number, own in enumerate(split.divisions[0].folds, 1):
        fold[own.test] = number
    kinds = np.full((2, len(units)), -1)
    np.maximum.at(kinds[1], units.codes, fold)
    if population.strata is not None:
        np.maximum.at(kinds[0], units.codes, population.strata.codes)
    generator = np.random.default_rng(seed)
    for _ in range(count):
        chosen = np.zeros(len(units), bool)
        chosen[np.lexsort((generator.random(len(units)), *kinds))[::2]] = True
        yield chosen[units.codes], chosen


def _values(setup: Setup, rows: Array, scheduler: Any) -> dict[str, float]:
    options = attrs.evolve(setup.job.options, interval="none", require=(), by=())
    half = attrs.evolve(
        setup,
        job=attrs.evolve(setup.job, options=options),
        settings=attrs.evolve(setup.settings, save_fit=None, training_scores=False),
        learnable=setup.learnable & rows,
        half=rows,
    )
    summary = assess(as_job(half, train_folds(half, scheduler))).summary
    values = {key.explicit(): summary.metrics[text].value for text, key in summary.keys.items()}
    baselines_seen = Counter[str]()
    for baseline in summary.baselines:
        baselines_seen[baseline.metric] += 1
        name = lead_over_baseline(summary.keys[baseline.metric], baselines_seen[baseline.metric])
        if baseline.value is not None and baseline.baseline is not None:
            values[name] = baseline.value - baseline.baseline
    return {key: value for key, value in values.items() if value is not None}
