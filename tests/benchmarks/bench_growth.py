"""Each feature at a usual size and at ten times that along one axis, on synthetic predictions.

A ratio of 1 means that the time grew exactly as the size did.
"""

from functools import partial

import numpy as np
from harness import Race
from scipy.special import expit, softmax

import heldout


def _risks(rows=20_000, seed=0, **columns):
    generator = np.random.default_rng(0)
    odds = 2 * generator.normal(size=rows)
    table = {"y": generator.random(rows) < expit(odds), "id": np.arange(rows)}
    table |= {name: generator.integers(0, kinds, rows) for name, kinds in columns.items()}
    return table | {"p": expit(odds + np.random.default_rng(seed + 1).normal(size=rows))}


def _classify(table, **options):
    return partial(
        heldout.evaluate, table, "classification", truth="y", probabilities="p", **options
    )


def _models(count, **columns):
    results = [_classify(_risks(5000, x, **columns), by=list(columns))() for x in range(count)]
    return partial(heldout.compare, results)


def _seeds(count):
    each = [_risks(2000, seed) | {"seed": np.full(2000, seed)} for seed in range(count)]
    table = {name: np.concatenate([x[name] for x in each]) for name in each[0]}
    return _classify(table, id="id", repeat="seed")


def _sets(classes, folds=5):
    generator = np.random.default_rng(0)
    logits = 2 * generator.normal(size=(10_000, classes))
    truth = (logits + generator.gumbel(size=logits.shape)).argmax(axis=1)
    table = {"y": truth, "p": softmax(logits, axis=1), "fold": np.arange(10_000) % folds}
    return _classify(table, fold="fold", conformal=0.9, classes=list(range(classes)))


def _quantiles(levels):
    truth = np.random.default_rng(0).normal(size=20_000)
    shares = np.arange(1, levels + 1) / (levels + 1)
    table = {"y": truth} | {f"q_{x:.6f}": truth[::-1] + x for x in shares}
    return partial(heldout.evaluate, table, "regression", truth="y", quantiles="q_*")


def _labels(labels, rows=5000):
    chances = np.random.default_rng(0).beta(1, 6, (rows, labels))
    truth = np.random.default_rng(1).random(chances.shape) < chances
    return partial(heldout.evaluate, task="multilabel", truth=truth, probabilities=chances)


def _lists(queries=200, items=100):
    score, noise = np.random.default_rng(0).normal(size=(2, queries * items))
    query = np.repeat(np.arange(queries), items)
    given = {"query": query, "relevance": score + noise > 2, "score": score.round(2)}
    return partial(heldout.evaluate, task="retrieval", **given)


def _clusters(groups):
    truth, other = np.random.default_rng(0).integers(0, groups, (2, 200_000))
    found = np.where(other % 3, truth, other)
    return partial(heldout.evaluate, task="clustering", truth=truth, prediction=found)


def _masks(cases=10, structures=3):
    mask = (np.arange(256 * 256) * (structures + 1) // 256**2).reshape(256, 256)
    found = [np.roll(mask, case % 5, axis=0) for case in range(cases)]
    return partial(heldout.evaluate, task="segmentation", truth=[mask] * cases, prediction=found)


def _scores(columns):
    values = np.random.default_rng(0).random((columns, 5000))
    table = {f"s_{at}": x for at, x in enumerate(values)}
    return partial(heldout.evaluate, table, "scores", score="s_*", better="higher")


def _causes(rows):
    ends = np.random.default_rng(0).exponential(size=(3, rows))
    table = {"t": ends.min(axis=0), "e": ends.argmin(axis=0), "cif_0.5": expit(-ends[1])}
    options = {"time": "t", "event": "e", "cause": "1", "incidence": "cif_*", "risk": "cif_0.5"}
    return partial(heldout.evaluate, table, "survival", **options)


_OF_RISKS = ["calibration_slope", "partial_auc(max_fpr=0.2)", "sensitivity_at(specificity=0.9)"]
AXES = {
    "models in a leaderboard": (5, _models),
    "slices of a leaderboard": (10, lambda n: _models(4, site=n)),
    "rows with risk metrics and curves": (
        50_000,
        lambda n: _classify(_risks(n), also=_OF_RISKS, curve=["calibration", "decision"]),
    ),
    "rows in crossed clusters": (
        50_000,
        lambda n: _classify(_risks(n, case=n // 10, reader=30), cluster=["case", "reader"]),
    ),
    "rows in time": (50_000, lambda n: _classify(_risks(n), timestamp="id")),
    "seeds": (5, _seeds),
    "folds with a threshold's goal": (
        5,
        lambda n: _classify(_risks(fold=n), fold="fold", threshold="specificity=0.9"),
    ),
    "classes of conformal sets": (20, _sets),
    "quantiles": (9, _quantiles),
    "labels": (50, _labels),
    "queries": (500, lambda n: _lists(queries=n)),
    "items of each query": (200, lambda n: _lists(items=n)),
    "clusters": (100, _clusters),
    "masks": (10, _masks),
    "structures of each mask": (10, lambda n: _masks(structures=n)),
    "columns of scores": (10, _scores),
    "rows with competing risks": (20_000, _causes),
}


def races():
    for name, (size, make) in AXES.items():
        work = f"{10 * size:,} {name}"
        yield Race(work, make(10 * size), "10 × a tenth of them", make(size), 0.67, peer_calls=10)
