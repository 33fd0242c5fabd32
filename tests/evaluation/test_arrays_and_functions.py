"""Arrays, fitted models and metric functions, as a scikit-learn user has them."""

import inspect
import warnings
from functools import partial
from pathlib import Path

import attrs
import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.linear_model import LinearRegression, LogisticRegression

import heldout
from heldout import InputError, Metric
from heldout.plugin import option
from heldout.testing import ConformanceError, checks
from synthetic import assert_same_estimates, classifier_table, classify, in_files

TABLE = classifier_table()
GENERATOR = np.random.default_rng(0)
X = GENERATOR.normal(size=(90, 3))
LABELS = {
    "text": ["g2", "g10", "g1"],
    "integers": [2, 10, -1],
    "two texts": ["yes", "no"],
    "two integers": [1, 0],
}


def fitted(labels):
    noisy = X[:, : len(labels)] + np.random.default_rng(1).normal(size=(90, len(labels)))
    y = np.array(labels)[noisy.argmax(axis=1)]
    return LogisticRegression().fit(X, y), y


def evaluate(**options):
    return heldout.evaluate(task=options.pop("task", "classification"), **options)


@pytest.mark.parametrize("form", [np.asarray, lambda x: x, lambda x: x.to_numpy().tolist()])
def test_arrays_give_what_a_table_gives(form, tmp_path):
    names = {"truth": "y", "unit": "unit", "fold": "fold", "weight": "w", "id": "id", "by": "site"}
    arrays = {option: form(TABLE[name]) for option, name in names.items()}
    result = evaluate(
        probabilities=form(TABLE.filter(like="p_"))
        if form is np.asarray
        else TABLE.filter(like="p_").rename(columns=lambda x: x[2:]).iloc[:, ::-1],
        **arrays,
        report=False,
    )
    assert_same_estimates(result.metrics, classify(TABLE, **names).metrics)
    assert (
        heldout.validate(heldout.save(result, tmp_path / "run"), recompute=True)[0].recomputed
        == "fully"
    )


def test_arrays_beside_a_table():
    result = classify(
        TABLE, weight=TABLE["w"] * 2, by=["site", TABLE["fold"] > 0], unit=TABLE["unit"].to_numpy()
    )
    assert_same_estimates(result.metrics, classify(TABLE, weight="w", unit="unit").metrics)
    with pytest.raises(InputError, match="has 5 values, but the table has 120 rows"):
        classify(TABLE, weight=np.ones(5))


@pytest.mark.parametrize("labels", LABELS.values(), ids=LABELS)
def test_a_matrix_a_model_and_a_function_agree_with_scikit_learn(labels):
    model, y = fitted(labels)
    chances = model.predict_proba(X)
    for given in (
        {"probabilities": chances},
        {"model": model, "features": X},
        {"model": model.predict_proba, "features": X},
    ):
        found = evaluate(truth=y, **given).metrics
        assert found["log_loss"].value == pytest.approx(metrics.log_loss(y, chances))
        assert found["accuracy"].value == pytest.approx(model.score(X, y))


def test_a_model_may_know_a_class_that_the_truth_lacks():
    model, y = fitted(LABELS["text"])
    result = evaluate(truth=y[y != "g1"], model=model, features=X[y != "g1"])
    assert result.metrics["accuracy"].value == model.score(X[y != "g1"], y[y != "g1"])
    with pytest.raises(InputError, match=r"model\.classes_"):
        evaluate(truth=y[y != "g1"], probabilities=model.predict_proba(X[y != "g1"]))


def test_a_fitted_model_on_a_table_with_training_rows():
    table = pd.DataFrame(X, columns=["x_a", "x_b", "x_c"]).assign(
        y=X.sum(axis=1) ** 2, side=["train", "test"] * 45
    )
    model = LinearRegression().fit(table[::2][["x_c", "x_a", "x_b"]], table["y"][::2])
    result = heldout.evaluate(
        table, "regression", model=model, features="x_*", truth="y", split="side"
    )
    r2 = next(row for row in result.review.performance if row.metric == "r2")
    scores = [model.score(table[k::2][["x_c", "x_a", "x_b"]], table["y"][k::2]) for k in (0, 1)]
    assert [r2.training, r2.test] == pytest.approx(scores)


def functions(module):
    named = inspect.getmembers(metrics, inspect.isfunction)
    return [
        x
        for _, x in named
        if x.__module__ in module and "y_true" in inspect.signature(x).parameters
    ]


def scikit_learns(function, model, y):
    second = list(inspect.signature(function).parameters)[1]
    output = (
        model.predict(X)
        if second in ("y_pred", "y2") and "log_loss" not in function.__name__
        else model.predict_proba(X)
    )
    output = output[:, 1] if output.shape[1:] == (2,) else output
    output = model.decision_function(X) if second == "pred_decision" else output
    takes = len(model.classes_) == 2 and "pos_label" in inspect.signature(function).parameters
    with warnings.catch_warnings(action="ignore"):
        return float(function(y, output, **({"pos_label": model.classes_[1]} if takes else {})))


@pytest.mark.parametrize("labels", LABELS.values(), ids=LABELS)
@pytest.mark.parametrize(
    "function",
    [
        *functions(("sklearn.metrics._classification", "sklearn.metrics._ranking")),
        metrics.cohen_kappa_score,
    ],
    ids=lambda x: x.__name__,
)
def test_scikit_learns_value_or_a_refusal_that_says_what_to_pass(function, labels):
    model, y = fitted(labels)
    output = (
        {"score": model.decision_function(X)}
        if function is metrics.hinge_loss
        else {"probabilities": model.predict_proba(X)}
    )
    options = {
        "truth": y,
        "metric": function,
        "interval": "none",
        **output,
        "positive": model.classes_[1] if len(labels) == 2 else None,
    }
    try:
        right = scikit_learns(function, model, y)
    except (ValueError, TypeError):
        with pytest.raises(InputError, match="partial"):
            evaluate(**options)
    else:
        assert evaluate(**options).metrics[function.__name__].value == pytest.approx(right)


@pytest.mark.parametrize(
    "function", functions(("sklearn.metrics._regression",)), ids=lambda x: x.__name__
)
def test_regression_functions(function):
    y, mu = np.exp(X[:, 0]), np.exp(X[:, 0] + X[:, 1] / 3)
    result = evaluate(task="regression", truth=y, prediction=mu, metric=function, draws=40)
    assert result.metrics[function.__name__].value == pytest.approx(function(y, mu))


@pytest.mark.parametrize(
    "name",
    [
        "accuracy",
        "f1_macro",
        "neg_log_loss",
        "roc_auc_ovr",
        "roc_auc_ovo_weighted",
        "top_k_accuracy",
    ],
)
def test_scorers(name):
    (model, y), scorer = fitted(LABELS["text"]), metrics.get_scorer(name)
    (found,) = evaluate(truth=y, model=model, features=X, metric=scorer, draws=40).metrics.values()
    assert found.value == pytest.approx(scorer(model, X, y))


def test_the_positive_class_reaches_a_function():
    model, y = fitted(LABELS["two texts"])

    def recall(truth, guess, positive):
        return np.mean(guess[truth == positive] == positive)

    own = Metric.from_function(
        "own",
        recall,
        task="classification",
        better="higher",
        needs=("truth", "prediction", "positive"),
    )
    also = [metrics.f1_score, metrics.roc_auc_score, metrics.average_precision_score, own]
    found = evaluate(
        truth=y, probabilities=model.predict_proba(X), positive="no", also=also, interval="none"
    ).metrics
    for ours, theirs in (
        ("f1", "f1_score"),
        ("roc_auc", "roc_auc_score"),
        ("average_precision", "average_precision_score"),
        ("sensitivity", "own"),
    ):
        assert found[ours].value == pytest.approx(found[theirs].value)


def test_a_function_in_slices_comparisons_and_a_bundle(tmp_path):
    also = [partial(metrics.f1_score, average=x) for x in ("macro", "micro")] + [metrics.log_loss]
    options = {
        "also": also,
        "draws": 40,
        "by": "site",
        "report": False,
        "require": "f1_score(average=macro) > 0",
    }
    one, other = (
        classify(TABLE, **options),
        classify(TABLE.assign(p_a=TABLE["p_b"], p_b=TABLE["p_a"]), **options),
    )
    north = one.slice("site", "north")
    assert north["f1_score(average=macro)"].value == pytest.approx(north["f1_macro"].value)
    gaps = heldout.compare({"one": one, "other": other}, draws=40).differences
    assert gaps["f1_score(average=micro)"].value == pytest.approx(gaps["accuracy"].value)
    folders = [heldout.save(x, tmp_path / name) for x, name in ((one, "a"), (other, "b"))]
    (outcome,) = heldout.validate(folders[0], recompute=True)
    assert (outcome.problems, outcome.recomputed) == ((), "partly")
    assert "log_loss: it was given as a Python object" in str(
        list(map(str, outcome.not_recomputed))
    )
    assert "log_loss" not in heldout.compare(folders).differences


@attrs.frozen
class Power:
    power: float = option("The exponent.", 2.0, validator=attrs.validators.gt(0))


class Own:
    @heldout.hookimpl
    def heldout_metrics(self):
        def build(given):
            return Metric.mean_of(
                "moment", lambda y, p: abs(p - y) ** given.power, task="regression", better="lower"
            )

        costly = Metric.mean_of(
            "costly",
            lambda y, p, cost: abs(p - y) * cost,
            task="regression",
            better="lower",
            needs=("truth", "prediction", "cost"),
        )
        return [Metric.with_parameters(build, Power(3.0)), costly]


def test_parameters_and_an_extra_column(tmp_path, cli):
    table = pd.DataFrame({"y": X[:, 0], "mu": X[:, 1], "price": 2.0})
    options = {"truth": "y", "prediction": "mu", "report": False}
    asked = {
        "also": "moment(power = 1)",
        "require": "moment(power=2.0).low > 0",
        "column": "cost=price",
    }
    with heldout.using(Own()):
        assert not {"moment", "costly"} & {
            x.name for x in heldout.evaluate(table, "regression", **options).summary.keys.values()
        }
        for source in (table, in_files(table, tmp_path / "parts")):
            result = heldout.evaluate(source, "regression", **options, **asked)
            found = [
                result.metrics[key].value
                for key in ("moment(power=1)", "moment(power=2.0)", "costly")
            ]
            mae, mse = (result.metrics[key].value for key in ("mae", "mse"))
            assert result.passed and found == pytest.approx([mae, mse, 2 * mae])
        assert (
            heldout.validate(heldout.save(result, tmp_path / "run"), recompute=True)[0].recomputed
            == "fully"
        )
        assert (
            heldout.compare(result, result, metric="moment(power=1)")
            .differences["moment(power=1)"]
            .value
            == 0
        )
        trained = heldout.train(
            table,
            "regression",
            truth="y",
            features="*",
            model="ridge",
            grid={"alpha": [1, 9]},
            tune_metric="moment(power=1)",
            column="cost=price",
        )
        assert trained.documents["training"].inputs.columns == ("mu",)
        for metric, problem in (
            ("moment(power=-1)", "must be > 0"),
            ("moment(powr=1)", "Did you mean 'power'"),
            ("mae(k=1)", "no parameters"),
            ("costly", "cost=COLUMN"),
        ):
            with pytest.raises(InputError, match=problem):
                heldout.evaluate(table, "regression", **options, metric=metric)
        assert "power: The exponent. Default: 2.0." in cli("plugins", "moment").output


def test_the_kit_renames_classes():
    def by_position(truth, chances):
        return chances[np.arange(len(truth)), truth % 3].mean()

    metric = Metric.from_function(
        "own", by_position, task="classification", better="higher", needs=("truth", "probabilities")
    )
    model, y = fitted([0, 1, 2])
    each = checks(
        "classification", None, truth=y, probabilities=model.predict_proba(X), metric=metric
    )
    with pytest.raises(ConformanceError, match="renamed"):
        next(check for check in each if check.rule == "class_names")()


@pytest.mark.parametrize(
    "slip",
    [
        lambda y: heldout.evaluate(y, y),
        lambda y: heldout.evaluate(y, y, "classification"),
        lambda y: heldout.evaluate(y.tolist(), y.tolist()),
        lambda y: heldout.evaluate(truth=y, prediction=y),
        lambda y: heldout.evaluate(task="classification", y_true=y, y_pred=y),
        lambda y: heldout.evaluate(LogisticRegression(), X, y),
        lambda y: heldout.train(LogisticRegression(), X, y),
        lambda y: heldout.train(task="classification", model="logistic", X=X, truth=y),
        lambda y: heldout.save("folder", y),
    ],
)
def test_a_slip_is_shown_the_right_call(slip):
    with pytest.raises(InputError, match=r"heldout\.(evaluate|train|save)\("):
        slip(np.arange(90) % 2)


def test_the_verdict_and_warnings_come_first_and_fit_a_screen(cli):
    result = classify(TABLE[:40].assign(y="<b>").rename(columns={"p_a": "p_<b>"}), unit="fold")
    lines = str(result).splitlines()
    assert lines[0] == result.summary.verdict and lines[1].startswith("Warning")
    assert "<b>" not in result._repr_html_() and str(result.review).count("\n- ") > 3
    flags = [
        "--truth",
        "diagnosis",
        "--probabilities",
        "p_*",
        "--positive",
        "malignant",
        "--unit",
        "case",
        "--fold",
        "fold",
        "--by",
        "size",
    ]
    path = Path(__file__).parents[2] / "docs" / "examples" / "breast_cancer.csv"
    short, long = (
        cli("evaluate", "classification", path, *flags, *more).output
        for more in ([], ["--verbose"])
    )
    assert short.count("\n") <= 24 and "threshold, 0.5" in short and "iou[benign]" in long
