"""Folds and cross-fitted calibration on synthetic tables."""

import numpy as np
import pandas as pd
from bench_classification import predictions, scikit_learn
from harness import Race
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, softmax
from sklearn.model_selection import StratifiedGroupKFold

import heldout


def stratified_folds(rows, groups, target):
    generator = np.random.default_rng(0)
    group = generator.choice(groups, rows, p=generator.dirichlet(np.full(groups, 3)))
    usual = generator.choice(4, groups, p=[0.55, 0.3, 0.1, 0.05])[group]
    label = np.where(generator.random(rows) < 0.8, usual, generator.integers(0, 4, rows))
    table = pd.DataFrame({"group": group, "y": label})

    def imbalance(pairs):
        counts = [np.bincount(label[test], minlength=4) for _, test in pairs]
        return np.std(counts / np.bincount(label), axis=0).mean()

    def as_well_balanced(ours, theirs):
        one_row = (1 / np.bincount(label)).mean()
        assert imbalance(ours) <= imbalance(theirs) + one_row, (imbalance(ours), imbalance(theirs))
        assert not any(np.intersect1d(group[train], group[test]).size for train, test in ours)

    return Race(
        f"Stratified-grouped folds with their audit, {rows:,} rows in {groups:,} groups",
        lambda: list(heldout.split(table, unit="group", stratify="y")),
        "StratifiedGroupKFold",
        lambda: list(StratifiedGroupKFold().split(table, label, group)),
        target,
        as_well_balanced,
    )


def cross_fitted_temperature(rows, classes, target):
    table, truth, matrix = predictions(rows, classes, units=max(rows // 100, 20))
    fold = table.unit.to_numpy() % 5
    names = [f"plate{x // 96}_W{x % 96}_1_{row}.png" for row, x in enumerate(table.unit)]
    table = table.assign(fold=fold, path=names)
    options = {"id": "path", "identities": "{plate}_{well}_{field}_{cell}", "unit": "well"}
    options |= {"truth": "y", "probabilities": "p_*", "fold": "fold", "calibrate": "temperature"}

    def peer():
        logs, scaled = np.log(matrix), np.empty_like(matrix)
        for held_out in (fold == number for number in range(5)):
            others, true = logs[~held_out], (np.arange((~held_out).sum()), truth[~held_out])
            found = minimize_scalar(
                lambda x, logs, true: -log_softmax(logs / np.exp(x), axis=1)[true].mean(),
                bounds=np.log([0.05, 20]),
                args=(others, true),
            )
            scaled[held_out] = softmax(logs[held_out] / np.exp(found.x), axis=1)
        return scikit_learn(truth, scaled)

    def same_log_loss(ours, theirs):
        np.testing.assert_allclose(ours.metrics["log_loss"].value, theirs["log_loss"], rtol=1e-5)

    return Race(
        f"Cross-fitted temperature, the audit and all metrics, {rows:,} rows × {classes} classes",
        lambda: heldout.evaluate(table, "classification", **options),
        "SciPy and scikit-learn, no audit or intervals",
        peer,
        target,
        same_log_loss,
    )


def races():
    yield stratified_folds(1_000_000, 20_000, 10)
    yield stratified_folds(1_000, 50, 1)
    yield cross_fitted_temperature(200_000, 10, 2)
