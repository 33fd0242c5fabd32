"""Reconstruction on synthetic spectra."""

import numpy as np
from harness import Race
from sklearn import metrics as sk

import heldout


def spectra(rows, bands):
    generator = np.random.default_rng(0)
    truth, prediction = generator.random((2, rows, bands))
    truth += 0.5
    prediction -= 0.5
    prediction *= 0.1
    prediction += truth
    return {"truth": truth, "prediction": prediction}


def scikit_learn(truth, prediction):
    by_band = sk.mean_squared_error(truth, prediction, multioutput="raw_values")
    distance = sk.pairwise.paired_cosine_distances(truth, prediction)
    return {
        "rmse": np.sqrt(by_band.mean()),
        "mae": sk.mean_absolute_error(truth, prediction),
        "bias": (prediction - truth).mean(),
        "spectral_angle": np.arccos(1 - distance).mean(),
    }


def with_baseline(truth, prediction):
    """The model's values, after those of the mean spectrum that it is held against."""
    mean = np.broadcast_to(truth.mean(axis=0), truth.shape)
    sk.root_mean_squared_error(truth, mean), sk.pairwise.paired_cosine_distances(truth, mean)
    return scikit_learn(truth, prediction)


def same_values(result, values):
    for key, value in values.items():
        np.testing.assert_allclose(result.metrics[key].value, value, rtol=1e-6, err_msg=key)


def race(rows, bands, target):
    table = spectra(rows, bands)
    return Race(
        f"Reconstruction with intervals and its baseline, {rows:,} spectra × {bands} bands",
        lambda: heldout.evaluate(table, "reconstruction", truth="truth", prediction="prediction"),
        "scikit-learn, no intervals",
        lambda: with_baseline(**table),
        target,
        same_values,
        memory=("the input", 2 * table["truth"].nbytes, 1.5) if rows > 1000 else None,
    )


def races(rows=1_000_000):
    yield race(rows, 100, 2)
    yield race(1000, 401, 1)
