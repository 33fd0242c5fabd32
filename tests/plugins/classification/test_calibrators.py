import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, softmax
from sklearn.calibration import CalibratedClassifierCV
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression

import heldout
from heldout.plugin import Target
from heldout_classification.calibrators import CALIBRATORS

TEMPERATURE, SIGMOID, ISOTONIC = CALIBRATORS


def synthetic(rows, classes, sharpness=3, seed=0):
    generator = np.random.default_rng(seed)
    logits = generator.normal(size=(rows, classes)) * 1.5
    truth = (logits + generator.gumbel(size=logits.shape)).argmax(axis=1)
    return truth, logits * sharpness


def target(truth, probabilities, weight=None, **facts):
    arrays = {"truth": np.array(truth), "probabilities": np.array(probabilities)}
    classes = list(map(str, range(arrays["probabilities"].shape[1])))
    return Target(arrays, {"classes": classes, **facts}, weight=weight)


def searched_temperature(truth, logits):
    def loss(log_t):
        return -log_softmax(logits / np.exp(log_t), axis=1)[np.arange(len(truth)), truth].mean()

    found = minimize_scalar(loss, bounds=np.log([0.05, 20]), options={"xatol": 1e-9})
    return np.exp(found.x)


@given(
    st.sampled_from([60, 500, 17_000]), st.integers(2, 5), st.floats(0.02, 30), st.integers(0, 9)
)
def test_temperature_is_scipys_optimum(rows, classes, sharpness, seed):
    truth, logits = synthetic(rows, classes, sharpness, seed)
    fitted = TEMPERATURE.fit(target(truth, softmax(logits, axis=1), logits=True))
    assert fitted["temperature"] == pytest.approx(searched_temperature(truth, logits), rel=1e-5)
    assert ("warning" in fitted) == (fitted["temperature"] in (0.05, 20))


def test_spacr_temperatures(reference):
    folder = reference / "spacr_bundles" / "multiclass_temperature"
    theirs = json.loads((folder / "summary.json").read_text())
    table = pd.read_csv(folder / "oof_predictions.csv")
    table["y"] = table.true_class.str.replace(" ", "_")
    options = {"probabilities": "raw_prob_*", "fold": "fold", "calibrate": "temperature"}
    result = heldout.evaluate(table, "classification", truth="y", **options)
    folds = result.documents["calibration"].targets[0].folds
    ours = {fold: fitted["temperature"] for fold, fitted in folds.items()}
    assert ours == pytest.approx(theirs["temperatures_by_held_out_fold"], abs=1e-4)
    assert result.metrics["log_loss"].value == pytest.approx(theirs["log_loss"], abs=1e-5)
    assert result.metrics["ece[raw]"].value == pytest.approx(
        theirs["raw_expected_calibration_error"]
    )


@pytest.mark.parametrize(
    ("truth", "chances", "temperature", "warning"),
    [
        ([0, 1], [1e-9, 1], 0.05, "bound of 0.05"),
        ([1, 0], [0.2, 0.9], 20, "bound of 20"),
        ([1, 1], [0.2, 0.9], 1, "one class"),
        ([0, 1], [0.5, 0.5], 1, ""),
    ],
)
def test_temperature_says_when_it_cannot_be_fitted(truth, chances, temperature, warning):
    fitted = TEMPERATURE.fit(target(truth, [(1 - p, p) for p in chances]))
    assert fitted["temperature"] == temperature and warning in fitted.get("warning", "")


def test_large_logits_keep_their_size():
    truth, logits = synthetic(400, 3, sharpness=15)
    table = {f"z_{k}": logits[:, k] for k in range(3)} | {"y": truth, "f": np.arange(400) % 2}
    options = {"logits": "z_*", "fold": "f", "calibrate": "temperature"}
    document = heldout.evaluate(table, "classification", truth="y", **options).documents
    found = document["calibration"].targets[0].parameters["temperature"]
    assert found == pytest.approx(searched_temperature(truth, logits), rel=1e-5)


class Given(LogisticRegression):
    """Passes its input on as its decision function."""

    def decision_function(self, X):
        return X[:, 1] if X.shape[1] == 2 else X


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("calibrator", [SIGMOID, ISOTONIC], ids=lambda x: x.name)
def test_curves_match_scikit_learn(calibrator, classes):
    truth, logits = synthetic(600, classes, sharpness=2)
    raw = softmax(logits, axis=1)
    scores = np.log(raw / (1 - raw)) if calibrator is SIGMOID else raw
    model = FrozenEstimator(Given().fit(scores, truth))
    peer = CalibratedClassifierCV(model, method=calibrator.name).fit(scores[:400], truth[:400])
    fitted = json.loads(json.dumps(calibrator.fit(target(truth[:400], raw[:400]))))
    ours = calibrator.apply(fitted, raw[400:])
    np.testing.assert_allclose(ours, peer.predict_proba(scores[400:]), atol=1e-4)


@pytest.mark.parametrize("calibrator", CALIBRATORS, ids=lambda x: x.name)
class TestEveryCalibrator:
    @given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 4), st.integers(0, 4)), min_size=1))
    def test_gives_probabilities_whatever_it_is_fitted_on(self, calibrator, rows):
        truth, first, second = np.array(rows).T
        counts = np.column_stack([first, second, first + second == 0])
        raw = counts / counts.sum(axis=1, keepdims=True)
        fitted = calibrator.fit(target(truth, raw))
        json.dumps(fitted, allow_nan=False)
        result = calibrator.apply(fitted, np.vstack([raw, np.eye(3), np.full(3, np.nan)]))
        assert np.isnan(result[-1]).all() and result[:-1].min() >= 0
        np.testing.assert_allclose(result[:-1].sum(axis=1), 1)

    def test_weights_act_as_repeats(self, calibrator):
        truth, logits = synthetic(2000, 3)
        raw, weight = softmax(logits, axis=1), np.arange(2000) % 3 + 1
        weighed = calibrator.fit(target(truth, raw, weight * 0.01))
        repeated = calibrator.fit(target(truth.repeat(weight), raw.repeat(weight, axis=0)))
        slack = 5e-3 if calibrator is SIGMOID else 1e-9  # Platt softens labels by the row count
        np.testing.assert_allclose(
            calibrator.apply(weighed, raw), calibrator.apply(repeated, raw), atol=slack
        )


@pytest.mark.parametrize("kind", ["probabilities", "logits"])
def test_a_changed_ranking_is_shown_beside_the_raw_one(kind):
    chances = np.array([0.1, 0.4, 0.6, 0.9, 0.45, 0.55])
    table = {"y": [0, 1] * 3, "s": ["calibration"] * 4 + ["test"] * 2}
    table["p"] = chances if kind == "probabilities" else np.log(chances / (1 - chances))
    result = heldout.evaluate(
        table, "classification", truth="y", split="s", calibrate="isotonic", **{kind: "p"}
    )
    assert (result.metrics["roc_auc[raw]"].value, result.metrics["roc_auc"].value) == (1, 0.5)
