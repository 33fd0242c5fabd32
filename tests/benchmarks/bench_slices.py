"""Sliced metrics on synthetic predictions."""

import numpy as np
import pandas as pd
from bench_classification import predictions
from harness import Race
from sklearn import metrics as sk

import heldout

PEERS = {"accuracy": sk.accuracy_score, "sensitivity": sk.recall_score, "ppv": sk.precision_score}


def sliced(rows, slices, classes=2):
    table, _, matrix = predictions(rows, classes)
    names = np.array([f"site {number}" for number in range(slices)], object)
    site = names[np.random.default_rng(1).integers(0, slices, rows)]
    return table.assign(site=pd.array(site, "string"), guess=matrix.argmax(axis=1))


def same_slices(result, frame):
    ours = (
        result.tables["metrics"]
        .query("scope == 'slice'")
        .pivot(index="group", columns="metric", values="value")
    )
    theirs = frame.by_group[list(PEERS)]
    np.testing.assert_allclose(ours.loc[theirs.index, list(PEERS)], theirs)


def against_metric_frame(rows, slices, draws, target):
    from fairlearn.metrics import MetricFrame

    table = sliced(rows, slices)
    drawn = {"interval": "bootstrap", "draws": draws} if draws else {}
    # MetricFrame's cost is the same for every draw, so it makes a twentieth of them.
    resampled = {"n_boot": draws // 20, "ci_quantiles": [0.025, 0.975], "random_state": 0}
    return Race(
        f"3 metrics, {rows:,} rows in {slices:,} slices" + f", {draws:,} draws" * bool(draws),
        lambda: heldout.evaluate(
            table,
            "classification",
            truth="y",
            prediction="guess",
            by="site",
            metric=list(PEERS),
            **drawn,
        ),
        "MetricFrame" + (", 20 × 50 draws" if draws else ", no intervals"),
        lambda: MetricFrame(
            metrics=PEERS,
            y_true=table["y"],
            y_pred=table["guess"],
            sensitive_features=table["site"].astype(object),
            **(resampled if draws else {}),
        ),
        target,
        same_slices,
        peer_calls=20 if draws else 1,
    )


def races():
    yield against_metric_frame(100_000, 20, 1000, 100)
    yield against_metric_frame(1000, 4, 1000, 100)
    yield against_metric_frame(1000, 4, 0, 1)
    yield against_metric_frame(1_000_000, 10_000, 0, 2)
