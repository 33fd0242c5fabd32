"""Multilabel classification on synthetic probabilities."""

import numpy as np
from harness import Race
from scipy.special import expit
from sklearn import metrics

import heldout


def same_values(result, values):
    for key, value in values.items():
        np.testing.assert_allclose(result.metrics[key].value, value, err_msg=key)


def scikit_learn(truth, chances):
    given = chances >= 0.5
    return {
        "hamming_loss": metrics.hamming_loss(truth, given),
        "subset_accuracy": metrics.accuracy_score(truth, given),
        "f1_micro": metrics.f1_score(truth, given, average="micro"),
        "f1_macro": metrics.f1_score(truth, given, average="macro"),
        "roc_auc": metrics.roc_auc_score(truth, chances),
        "average_precision": metrics.average_precision_score(truth, chances),
        "brier": metrics.brier_score_loss(truth.ravel(), chances.ravel()),
        "log_loss": metrics.log_loss(truth.ravel(), chances.ravel()),
    }


def races(rows=200_000, labels=50):
    generator = np.random.default_rng(0)
    chances = expit(1.5 * generator.normal(size=(rows, labels)) - np.linspace(1, 4, labels))
    truth = (generator.random(chances.shape) < chances).astype(np.int8)
    yield Race(
        f"All multilabel metrics with intervals, {rows:,} rows × {labels} labels",
        lambda: heldout.evaluate(task="multilabel", truth=truth, probabilities=chances),
        "scikit-learn, no intervals",
        lambda: scikit_learn(truth, chances),
        10,
        same_values,
    )
