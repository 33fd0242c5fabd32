"""Synthetic studies in which a model is trained, so that its folds depend on one another."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.base import BaseEstimator

import heldout
from atlas.survey import coverage


class Learner(BaseEstimator):
    """Ridge regression or nearest neighbours, at a hundredth of scikit-learn's cost for a fit."""

    def __init__(self, neighbours=0):
        self.neighbours = neighbours

    def fit(self, features, y):
        self.centre_ = features.mean(axis=0)
        self.known_, self.y_ = features - self.centre_, y
        scatter = self.known_.T @ self.known_ + np.eye(features.shape[1])
        self.slopes_ = np.linalg.solve(scatter, self.known_.T @ y)
        return self

    def predict(self, features):
        features = features - self.centre_
        if not self.neighbours:
            return features @ self.slopes_ + self.y_.mean()
        distances = (self.known_**2).sum(axis=1) - 2 * features @ self.known_.T
        return self.y_[distances.argpartition(self.neighbours)[:, : self.neighbours]].mean(axis=1)


class Classifier(Learner):
    classes_ = np.arange(2)

    def predict(self, features):
        return self.predict_proba(features).argmax(axis=1)

    def predict_proba(self, features):
        chance = expit(4 * super().predict(features) - 2)
        return np.column_stack([1 - chance, chance])


@dataclass(frozen=True)
class Trained:
    """5-fold cross-validation. Two equal methods each see half of the features."""

    name: str
    task: str
    units: int
    features: int
    signal: float
    neighbours: int = 0
    refits: int = 0

    def draw(self, generator, rows):
        both = generator.normal(size=(2, rows, self.features))
        signal = self.signal * both.sum(axis=(0, 2)) / np.sqrt(2 * self.features)
        if self.task == "regression":
            return both, signal + generator.normal(size=rows)
        return both, (signal > generator.logistic(size=rows)).astype(int)

    def learner(self):
        return (Learner if self.task == "regression" else Classifier)(self.neighbours)

    def train(self, features, y, interval):
        return heldout.train(
            {"x": features, "y": y, "fold": np.arange(len(y)) % 5},
            self.task,
            truth="y",
            features="x",
            fold="fold",
            model=self.learner(),
            training_scores=False,
            refits=self.refits,
            interval=interval,
        )

    def of_final_model(self, features, y, generator):
        """What the model that is fitted on all the rows scores on new ones."""
        (new, _), truth = self.draw(generator, 20_000)
        model = self.learner().fit(features, y)
        output = {"prediction": model.predict(new)}
        if self.task == "classification":
            output = {"probabilities": model.predict_proba(new)[:, 1]}
        names = {name: name for name in output}
        return heldout.evaluate(
            {"y": truth, **output}, self.task, truth="y", interval="none", **names
        )


def survey_trained(study, runs, interval="auto"):
    """The coverage of the final model's values, and how often equal methods are told apart."""
    generator, results, truths, alarms = np.random.default_rng(0), [], [], []
    for _ in range(runs):
        both, y = study.draw(generator, study.units)
        first, second = (study.train(features, y, interval) for features in both)
        results.append(first.metrics)
        truths.append(study.of_final_model(both[0], y, generator).metrics)
        gaps = heldout.compare(first, second, interval=interval).differences.items()
        alarms.append({f"compare {key}": x.verdict in ("better", "worse") for key, x in gaps})
    rates = (100 * pd.DataFrame(alarms).mean()).rename_axis("test").reset_index(name="rate")
    return coverage(study, results, truths), rates.assign(study=study.name)


TRAINED = [
    Trained("cross-validated, 60 rows, 2 features", "classification", 60, 2, 3),
    Trained("cross-validated, 100 rows, 10 features", "classification", 100, 10, 2),
    Trained("cross-validated, 100 rows of noise", "classification", 100, 5, 0),
    Trained("cross-validated, 300 rows, neighbours", "classification", 300, 5, 2, neighbours=7),
    Trained("cross-validated regression, 100 rows", "regression", 100, 5, 1),
]
REFITTED = [
    Trained("refitted, 100 rows of noise", "classification", 100, 5, 0, refits=10),
    Trained("refitted regression, 100 rows", "regression", 100, 5, 1, refits=10),
]
