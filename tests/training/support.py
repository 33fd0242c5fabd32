"""Synthetic feature tables, and estimators that report what they were given."""

import os
import time
from pathlib import Path
from typing import ClassVar

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.linear_model import LogisticRegression

import heldout


def features_table(rows=120, units=24, columns=4, classes=2, signal=1.5, seed=0):
    generator = np.random.default_rng(seed)
    truth = generator.permutation(np.arange(rows) % classes)
    x = generator.normal(size=(rows, columns))
    x[:, 1] += signal * truth
    return pd.DataFrame(
        {
            "id": [f"r{row:04}" for row in range(rows)],
            "unit": [f"u{row % units}" for row in range(rows)],
            "y": np.array(list("abcde"))[truth],
            "amount": x[:, 1] - 2 * x[:, 2] + generator.normal(size=rows),
            **{f"x_{column}": x[:, column] for column in range(columns)},
        }
    )


def train(table, task="classification", **keywords):
    """Train with the columns that `features_table` makes, and let no metric fail unseen."""
    defaults = {"id": "id", "unit": "unit", "features": "x_*", "report": False}
    if task == "classification":
        defaults |= {"truth": "y", "model": "logistic"}
    result = heldout.train(table, task, **(defaults | keywords))
    assert [f.message for f in result.findings if f.code == "METRIC_FAILED"] == []
    return result


def scored(result, role="test", key="id"):
    """The predictions in one role, in the order of their ids."""
    frame = result.predictions
    frame = frame[frame["split"] == role]
    return frame.iloc[np.argsort(frame[key].astype(str).to_numpy(), kind="stable")]


class SpyStep(TransformerMixin, BaseEstimator):
    """The first feature is each row's number."""

    fits: ClassVar[list] = []

    def __init__(self, flavour=0):
        self.flavour = flavour

    def fit(self, X, y=None):
        self.seen_ = frozenset(X[:, 0].astype(int))
        self.fits.append(self.seen_)
        return self

    def transform(self, X):
        return X


class SpyLearner(ClassifierMixin, BaseEstimator):
    fits: ClassVar[list] = []
    fail_after: ClassVar[int | None] = None

    def __init__(self, C=1.0):
        self.C = C

    def fit(self, X, y, X_val=None, y_val=None):
        if len(self.fits) == self.fail_after:
            raise KeyboardInterrupt
        stopped_on = frozenset() if X_val is None else frozenset(X_val[:, 0].astype(int))
        self.fits.append((frozenset(X[:, 0].astype(int)), stopped_on))
        self.inner_ = LogisticRegression(C=self.C).fit(X[:, 1:], y)
        self.classes_ = self.inner_.classes_
        return self

    def predict_proba(self, X):
        return self.inner_.predict_proba(X[:, 1:])


class Mortal(LogisticRegression):
    """Notes its process in a folder. The third fit ends that process, once, if told to."""

    def __init__(self, C=1.0, folder=None, dies=False):
        super().__init__(C=C)
        self.folder, self.dies = folder, dies

    def fit(self, X, y):
        folder = Path(self.folder)
        (folder / f"{os.getpid()}-{time.monotonic_ns()}.fit").touch()
        if self.dies and len(list(folder.glob("*.fit"))) >= 3:
            try:
                (folder / "died").touch(exist_ok=False)
            except FileExistsError:
                pass
            else:
                os._exit(1)
        return super().fit(X, y)


class Stranger(LogisticRegression):
    """Stands for a model whose library the workers lack."""

    def __setstate__(self, state):
        if state["home"] != os.getpid():
            raise ModuleNotFoundError("No module named 'stranger'")
        self.__dict__.update(state)

    def __getstate__(self):
        return {**self.__dict__, "home": os.getpid()}
