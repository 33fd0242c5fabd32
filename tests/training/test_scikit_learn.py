"""Training holds to what scikit-learn's own learners, splitters and wrappers do."""

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn import model_selection as selection
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_iris
from sklearn.ensemble import IsolationForest
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import mean_absolute_error, roc_auc_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.utils import all_estimators

import heldout
from heldout import InputError

pytestmark = pytest.mark.filterwarnings("ignore")
X, CODES = (x[np.random.default_rng(0).permutation(150)] for x in load_iris(return_X_y=True))
Y, TWO = np.array(["g2", "g10", "g1"])[CODES], np.where(CODES == 1, "no", "yes")
GROUPS, WEIGHTS = np.arange(150) // 7, 1 + 5.0 * (CODES == 1)
FOLDS = selection.KFold(3)


def train(model, y=Y, task="classification", **more):
    settings = {"features": X, "splitter": FOLDS, "training_scores": False, "report": False} | more
    return heldout.train(task=task, model=model, truth=y, **settings)


def predicted(result):
    rows = result.predictions.sort_values("row", key=lambda x: x.astype(int))
    return rows["predicted_class"].astype(str).to_numpy()


def classifiers():
    for _, kind in all_estimators("classifier"):
        try:
            learner = kind()
        except TypeError:
            learner = (
                kind(LogisticRegression())
                if "estimator" in kind.__init__.__code__.co_varnames[:2]
                else None
            )
        if learner is not None:
            seeded = {key: 0 for key in learner.get_params() if key.endswith("random_state")}
            yield learner.set_params(
                **seeded, **({"n_estimators": 6} if hasattr(learner, "n_estimators") else {})
            )
    yield SVC(decision_function_shape="ovo")
    yield make_pipeline(
        StandardScaler(), selection.GridSearchCV(SVC(decision_function_shape="ovo"), {"C": [1, 9]})
    )
    yield selection.FixedThresholdClassifier(LogisticRegression(), threshold=0.8)


@pytest.mark.parametrize("y", [Y, TWO], ids=["three", "two"])
@pytest.mark.parametrize("learner", list(classifiers()), ids=lambda x: type(x).__name__)
def test_each_classifier_is_held_to_its_own_predict(learner, y):
    try:
        own = selection.cross_val_predict(learner, X, y, cv=FOLDS)
    except (ValueError, TypeError, IndexError, AttributeError):
        with pytest.raises(InputError):
            train(learner, y)
    else:
        assert (predicted(train(learner, y, positive="yes" if y is TWO else None)) == own).all()


def test_pairwise_scores_do_not_pass_for_classes():
    aucs = [train(SVC(decision_function_shape=x)).metrics["roc_auc"].value for x in ("ovo", "ovr")]
    assert aucs[0] == aucs[1] > 0.95


def test_a_saved_fit_keeps_the_learners_threshold(tmp_path):
    model = selection.FixedThresholdClassifier(LogisticRegression(), threshold=0.8)
    train(model, TWO, save_fit=tmp_path / "fit")
    found = heldout.load_fit(tmp_path / "fit").predict({"features": X})["predicted_class"]
    assert (found == model.fit(X, TWO).predict(X)).all()


def test_a_model_of_times_inside_a_search():
    ridge = pytest.importorskip("sksurv.linear_model").IPCRidge()
    outcome = {"time": np.exp(X[:, 2]), "event": np.arange(150) % 5 > 0, "features": X}
    models = (ridge, selection.GridSearchCV(make_pipeline(ridge), {"ipcridge__alpha": [1]}))
    values = [
        heldout.train(task="survival", model=x, **outcome).metrics["concordance"].value
        for x in models
    ]
    assert values[0] == values[1] > 0.9


@pytest.mark.parametrize("wrap", [lambda x: x, CalibratedClassifierCV])
def test_a_frozen_model_is_not_held_out(wrap):
    with pytest.raises(InputError, match="frozen model"):
        train(wrap(FrozenEstimator(LogisticRegression().fit(X, Y))))


@pytest.mark.parametrize("name", [None, "number"])
@pytest.mark.parametrize("kind", ["parquet", "csv", "frame"])
def test_a_stored_index_is_no_feature(kind, name, tmp_path):
    frame = pd.DataFrame({"noise": X[:, 0], "y": np.sort(CODES)}).sample(frac=1, random_state=0)
    frame.index.name = name
    frame.to_parquet(tmp_path / "parquet")
    frame.rename_axis(None).reset_index(names="Unnamed: 0").to_csv(tmp_path / "csv")
    source = frame if kind == "frame" else tmp_path / kind
    result = heldout.train(source, "classification", truth="y", features="*", model="tree")
    assert result.documents["training"].inputs.columns == ("noise",)


@pytest.mark.parametrize(
    "splitter",
    [
        selection.GroupKFold(4),
        selection.StratifiedGroupKFold(3),
        selection.GroupShuffleSplit(3, random_state=0),
        selection.LeaveOneGroupOut(),
        list(selection.GroupKFold(2).split(X, Y, GROUPS)),
    ],
)
def test_a_splitter_gives_scikit_learns_folds(splitter, tmp_path):
    result = train(LogisticRegression(), splitter=splitter, unit=GROUPS)
    table = result.tables["metrics"].query("scope == 'fold' and metric == 'accuracy'")
    scores = selection.cross_val_score(LogisticRegression(), X, Y, groups=GROUPS, cv=splitter)
    assert table["value"].tolist() == pytest.approx(scores)
    assert heldout.validate(heldout.save(result, tmp_path / "run"), recompute=True)[0].valid


def test_given_folds_are_audited_and_nested():
    with pytest.raises(heldout.LeakageError):
        train("logistic", splitter=selection.KFold(3, shuffle=True, random_state=0), unit=GROUPS)
    with pytest.raises(heldout.LeakageError):
        train("logistic", splitter=[(np.arange(100), np.arange(90, 150))])
    with pytest.raises(InputError, match="Give the groups as unit"):
        train("logistic", splitter=selection.GroupKFold())
    for splitter in (
        selection.RepeatedStratifiedKFold(n_splits=2, n_repeats=2),
        selection.TimeSeriesSplit(2),
    ):
        assert (
            train("logistic", splitter=splitter, grid={"C": [1, 9]}).metrics["accuracy"].value > 0.8
        )


def test_a_frame_reaches_a_pipeline_with_its_names():
    from sklearn.compose import make_column_transformer
    from sklearn.preprocessing import OneHotEncoder

    frame = pd.DataFrame({"size": X[:, 0], "kind": Y})
    steps = make_column_transformer((OneHotEncoder(), ["kind"]), (StandardScaler(), ["size"]))
    own = selection.cross_val_predict(
        model := make_pipeline(steps, Ridge()), frame, X[:, 2], cv=FOLDS
    )
    result = train(model, X[:, 2], "regression", features=frame, also=mean_absolute_error, draws=40)
    assert result.metrics["mean_absolute_error"].value == pytest.approx(
        mean_absolute_error(X[:, 2], own)
    )
    with pytest.raises(InputError, match="holds the truth"):
        train("ridge", frame["size"], "regression", features=frame)


@pytest.mark.parametrize(
    "wrapped",
    [
        selection.GridSearchCV(
            make_pipeline(LogisticRegression()),
            {"logisticregression__C": [1]},
            cv=selection.GroupKFold(2),
        ),
        OneVsRestClassifier(LogisticRegression()),
        selection.FixedThresholdClassifier(LogisticRegression()),
    ],
)
def test_wrappers_get_weights_and_groups(wrapped):
    design = {"splitter": selection.GroupKFold(3), "unit": GROUPS, "weight": WEIGHTS}
    losses = [
        train(x, TWO, **design).metrics["log_loss"].value for x in (wrapped, LogisticRegression())
    ]
    assert losses[0] == pytest.approx(losses[1])


def test_an_outlier_detector_scores_outliers_higher():
    outlier, model = np.arange(150) % 15 == 0, IsolationForest(n_estimators=20, random_state=0)
    features = X + 5 * outlier[:, None]
    scores = [
        roc_auc_score(
            outlier[test], -clone(model).fit(features[rest]).score_samples(features[test])
        )
        for rest, test in FOLDS.split(X)
    ]
    assert train(model, outlier, features=features).metrics["roc_auc"].value == pytest.approx(
        np.mean(scores)
    )


@pytest.mark.parametrize("name", ["lightgbm", "xgboost", "catboost"])
def test_boosters_take_text_labels(name):
    pytest.importorskip(name)
    assert (
        train({"name": name, "n_estimators": 10}, early_stopping=True).metrics["accuracy"].value
        > 0.6
    )


@pytest.mark.parametrize(
    ("recipe", "model"),
    [(["impute", "spline"], "mlp"), (["knn_impute"], "knn"), ([], "gaussian_process")],
)
def test_fits_of_named_estimators_load_without_trust(recipe, model, tmp_path):
    result = train(model, recipe=recipe, save_fit=tmp_path / "fit")
    assert (
        heldout.load_fit(tmp_path / "fit").predict({"features": X})["predicted_class"] == Y
    ).mean() > 0.8
    assert ("training" in [plugin.name for plugin in result.plugins]) == bool(recipe)


def test_a_run_that_was_stopped_after_saving_its_fit_resumes(tmp_path):
    folders = {"save_fit": tmp_path / "fit", "resume": tmp_path / "work"}
    assert train("logistic", **folders).metrics == train("logistic", **folders).metrics
    with pytest.raises(InputError, match="already exists"):
        train("ridge", **folders)


def test_the_multiprocessing_backend():
    with joblib.parallel_config("multiprocessing"):
        assert train("logistic", jobs=2).metrics == train("logistic").metrics
