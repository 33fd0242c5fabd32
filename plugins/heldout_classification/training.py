"""How classifiers are trained, and those that a config can name."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
from scipy import special

from heldout.plugin import (
    Array,
    Axis,
    Estimator,
    Facts,
    InputError,
    Labels,
    Learning,
    Outcome,
    Outputs,
    Table,
    Target,
)
from heldout_classification.binding import plain_labels
from heldout_classification.classes import find_classes, find_positive, read_labels
from heldout_classification.decisions import decide, pick
from heldout_classification.options import ClassificationOptions

_PREFIXES = {"probabilities": "probability_", "score": "class_score_"}


class ClassificationLearning(Learning):
    outputs = ("prediction", "probabilities", "logits", "score")
    methods = ("predict_proba", "decision_function", "predict")

    def outcome(self, table: Table, options: ClassificationOptions, settings: Any) -> Outcome:
        if not options.truth:
            raise InputError("Name the column of true classes with truth.")
        classes = find_classes(table, options, [], binary=False)
        codes = read_labels(table, options.truth, classes).codes
        if len(np.unique(codes[codes >= 0])) < 2:
            raise table.error("a classifier needs two classes or more. Check it.", options.truth)
        facts = {
            "classes": classes,
            "positive": find_positive(classes, options),
            "threshold": options.threshold,
            "abstain": options.abstain,
        }
        return Outcome(plain_labels(classes)[codes], facts, codes >= 0, options.truth)

    def metric(self, learner: Any, facts: Facts) -> str:
        return "log_loss" if hasattr(learner, "predict_proba") else "balanced_accuracy"

    def predict(self, learner: Any, features: Any, facts: Facts) -> Outputs:
        labels = plain_labels(facts["classes"])
        if hasattr(learner, "predict_proba"):
            name, values, unseen = "probabilities", learner.predict_proba(features), 0.0
        elif hasattr(learner, "decision_function"):
            name, values = "score", learner.decision_function(features)
            values = np.column_stack([-values, values]) if values.ndim == 1 else values
            unseen = values.min() - 1
        else:  # a vote, which an ensemble can average
            return {"score": (np.asarray(learner.predict(features))[:, None] == labels) * 1.0}
        position = {label: at for at, label in enumerate(labels.tolist())}
        matrix = np.full((len(values), len(labels)), unseen, float)
        matrix[:, [position[label] for label in np.asarray(learner.classes_).tolist()]] = values
        return {name: matrix}

    def tabulate(
        self, outputs: Outputs, facts: Facts, axis: Axis
    ) -> tuple[Mapping[str, Any], Mapping[str, Any]]:
        ((kind, matrix),) = outputs.items()
        names = [_PREFIXES[kind] + name for name in facts["classes"]]
        return dict(zip(names, matrix.T, strict=True)), {kind: f"{_PREFIXES[kind]}*"}

    def decide(self, outputs: Outputs, facts: Facts) -> dict[str, Any]:
        binary = facts["positive"] is not None and len(facts["classes"]) == 2
        target = Target(
            outputs, {"positive": facts["positive"], "multiclass": False} if binary else {}
        )
        codes = decide(target, facts["threshold"])
        assert codes is not None
        columns: dict[str, Any] = {"predicted_class": Labels(codes, pa.array(facts["classes"]))}
        if "probabilities" in outputs:
            columns["confidence"] = pick(outputs["probabilities"], codes)
            if facts["abstain"] is not None:
                columns["abstained"] = columns["confidence"] < facts["abstain"]
        return columns

    def entropy(self, outputs: Outputs) -> Array | None:
        if "probabilities" not in outputs:
            return None
        return np.asarray(special.entr(outputs["probabilities"]).sum(axis=1))


def _model(name: str, path: str, **traits: Any) -> Estimator:
    return Estimator.imported(name, f"sklearn.{path}", "classification", **traits)


ESTIMATORS = [
    _model("logistic", "linear_model:LogisticRegression", max_iter=1000),
    _model("ridge", "linear_model:RidgeClassifier"),
    _model("sgd", "linear_model:SGDClassifier"),
    _model("lda", "discriminant_analysis:LinearDiscriminantAnalysis", suits_wide_data=False),
    _model("qda", "discriminant_analysis:QuadraticDiscriminantAnalysis", suits_wide_data=False),
    _model("naive_bayes", "naive_bayes:GaussianNB"),
    _model("knn", "neighbors:KNeighborsClassifier"),
    _model("svm", "svm:SVC"),
    _model("linear_svm", "svm:LinearSVC"),
    _model("tree", "tree:DecisionTreeClassifier"),
    _model("random_forest", "ensemble:RandomForestClassifier"),
    _model("extra_trees", "ensemble:ExtraTreesClassifier"),
    _model("boosting", "ensemble:HistGradientBoostingClassifier"),
    _model("mlp", "neural_network:MLPClassifier"),
    _model("gaussian_process", "gaussian_process:GaussianProcessClassifier"),
    _model("dummy", "dummy:DummyClassifier"),
    _model(
        "select_best",
        "feature_selection:SelectKBest",
        trusted=["sklearn.feature_selection:f_classif"],
    ),
]
