"""Leaderboards, decision curves and conformal sets, on synthetic predictions."""

import numpy as np
import pandas as pd
from bench_classification import predictions
from harness import Race
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin

import heldout


def _leaderboard(models, rows):
    generator = np.random.default_rng(0)
    risk = generator.normal(size=rows)
    truth = generator.random(rows) < expit(2 * risk)
    chances = expit(2 * risk + generator.normal(size=(models, rows)))

    def evaluate():
        return [
            heldout.evaluate(task="classification", truth=truth, probabilities=x) for x in chances
        ]

    results = evaluate()
    work = f"Compare {models} models on {rows:,} rows"
    return Race(work, lambda: heldout.compare(results), "evaluating them", evaluate, 1)


def _decision_curve(rows):
    import dcurves

    generator = np.random.default_rng(0)
    chance = generator.beta(1, 4, rows)
    table = pd.DataFrame({"y": (generator.random(rows) < chance).astype(int), "p": chance})
    cuts = [cut / 100 for cut in range(1, 100)]
    options = {"truth": "y", "probabilities": "p", "curve": "decision", "metric": "decision_curve"}

    def agree(ours, theirs):
        np.testing.assert_allclose(
            [ours.metrics[f"decision_curve[{cut:g}]"].value for cut in cuts],
            theirs.query("model == 'p'")["net_benefit"],
            atol=1e-9,
        )

    return Race(
        f"Decision curve with its band, {rows:,} rows",
        lambda: heldout.evaluate(table, "classification", **options),
        "dcurves, no band",
        lambda: dcurves.dca(table, "y", ["p"], thresholds=cuts),
        5,
        agree,
    )


class _Given(ClassifierMixin, BaseEstimator):
    """A model whose features are its probabilities, so that predicting costs nothing."""

    def fit(self, X, y):
        self.classes_, self.n_features_in_ = np.arange(X.shape[1]), X.shape[1]
        return self

    def predict_proba(self, X):
        return X

    def predict(self, X):
        return X.argmax(axis=1)


def _sets(rows, classes, calibration=10_000):
    from mapie.classification import SplitConformalClassifier

    table, truth, matrix = predictions(rows + calibration, classes)
    table["split"] = np.repeat(["calibration", "test"], [calibration, rows])
    options = {"truth": "y", "probabilities": "p_*", "split": "split", "conformal": 0.9}
    options |= {"conformal_score": "aps", "metric": ["set_coverage", "set_size"]}

    def mapie():
        model = SplitConformalClassifier(_Given().fit(matrix, truth), 0.9, "aps", random_state=0)
        model.conformalize(matrix[:calibration], truth[:calibration])
        return model.predict_set(matrix[calibration:])[1][..., 0]

    def agree(ours, sets):
        covered = sets[np.arange(rows), truth[calibration:]].mean()
        np.testing.assert_allclose(ours.metrics["set_coverage"].value, covered, atol=0.02)

    work = f"APS sets with their coverage, {rows:,} rows × {classes} classes"
    return Race(
        work, lambda: heldout.evaluate(table, "classification", **options), "MAPIE", mapie, 3, agree
    )


def races():
    yield _leaderboard(20, 100_000)
    yield _sets(100_000, 100)
    yield _decision_curve(200_000)
