"""Nested training runs on synthetic features, beside scikit-learn on the same folds and cores."""

import numpy as np
import pandas as pd
from harness import Race
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import heldout

GRID = {"logisticregression__C": [0.0001, 0.001, 0.01, 0.1, 1, 10]}


def _nested(work, target, rows, columns, *recipe, jobs=1):
    generator = np.random.default_rng(0)
    unit, y = generator.integers(0, rows // 10, rows), np.arange(rows) % 2
    x = generator.normal(size=(rows, columns))
    x[:, :3] += 1.5 * y[:, None]
    table = pd.DataFrame(x).add_prefix("x_").assign(y=y, unit=unit)
    pipeline = make_pipeline(*recipe, LogisticRegression())
    options = {"unit": "unit", "stratify": "y", "folds": 5}
    outer = list(heldout.split(table, **options))

    def ours():
        keywords = {"truth": "y", "features": "x_*", "model": pipeline, "grid": GRID, "jobs": jobs}
        return heldout.train(table, "classification", splitter=options, **keywords)

    def peer():
        search = GridSearchCV(pipeline, GRID, scoring="neg_log_loss", cv=GroupKFold(3))
        keywords = {"method": "predict_proba", "params": {"groups": unit}, "n_jobs": jobs}
        return cross_val_predict(search, x, y, cv=outer, **keywords)

    def agree(result, chances):
        # The inner folds differ, and so may the choice between two close candidates.
        expected = -np.log(chances[np.arange(rows), y]).mean()
        np.testing.assert_allclose(result.metrics["log_loss"].value, expected, rtol=0.05)

    work = f"Nested run with audit, intervals and review, 5 × 3 folds, 6 candidates, {work}"
    return Race(work, ours, "cross_val_predict over GridSearchCV", peer, target, agree)


def races():
    yield _nested("1,000 rows × 20", 1, 1000, 20, StandardScaler())
    yield _nested("50k rows × 50, no recipe", 1, 50_000, 50)
    yield _nested("50k rows × 50, two processes", 1, 50_000, 50, StandardScaler(), jobs=2)
    pca = PCA(10, svd_solver="full")
    yield _nested("3,000 rows × 400, the recipe dominates", 2, 3000, 400, pca)
