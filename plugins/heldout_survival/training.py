"""How survival models are trained: in scikit-survival's style, which is optional."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from heldout.plugin import (
    Axis,
    Estimator,
    Facts,
    InputError,
    Learning,
    Outcome,
    Outputs,
    Table,
    final_learner,
)
from heldout_survival.binding import horizon_label
from heldout_survival.options import SurvivalOptions
from heldout_survival.outcome import read_follow_up


class SurvivalLearning(Learning):
    outputs = ("risk", "predicted_time", "survival", "incidence")

    def outcome(self, table: Table, options: SurvivalOptions, settings: Any) -> Outcome:
        time, event, known, *_ = read_follow_up(table, options)
        if not event[known].any():
            raise table.error("no row has an event, so there is nothing to learn.", options.event)
        y = np.empty(len(time), [("event", bool), ("time", float)])
        y["event"], y["time"] = event, time
        # A model of one cause's hazard ranks rows, but its curves are not that cause's incidence.
        horizons = sorted(set(options.horizons)) if options.cause is None else []
        return Outcome(y, {"horizons": horizons}, known, options.event)

    def metric(self, learner: Any, facts: Facts) -> str:
        return "concordance"

    def predict(self, learner: Any, features: Any, facts: Facts) -> Outputs:
        # scikit-survival marks so the few models whose prediction is a time.
        sign = 1 if getattr(final_learner(learner), "_predict_risk_score", True) else -1
        outputs = {"risk": sign * np.asarray(learner.predict(features), float)}
        if facts["horizons"]:
            learner = getattr(learner, "best_estimator_", learner)  # a search passes no curves on
            if not hasattr(learner, "predict_survival_function"):
                raise InputError("this model gives no survival curves. Leave horizons out.")
            curves = learner.predict_survival_function(features, return_array=True)
            passed = np.searchsorted(
                final_learner(learner).unique_times_, facts["horizons"], side="right"
            )
            outputs["survival"] = np.where(passed > 0, curves[:, passed - 1], 1.0)
        return outputs

    def tabulate(
        self, outputs: Outputs, facts: Facts, axis: Axis
    ) -> tuple[Mapping[str, Any], Mapping[str, Any]]:
        columns, pointers = {"predicted_risk": outputs["risk"]}, {"risk": "predicted_risk"}
        if "survival" in outputs:
            pairs = zip(facts["horizons"], outputs["survival"].T, strict=True)
            columns |= {f"survival_at_{horizon_label(time)}": chance for time, chance in pairs}
            pointers["survival"] = "survival_at_*"
        return columns, pointers


def _model(name: str, path: str, **traits: Any) -> Estimator:
    inside = ["sksurv.linear_model.coxph:BreslowEstimator", "sksurv.functions:StepFunction"]
    return Estimator.imported(name, f"sksurv.{path}", "survival", trusted=inside, **traits)


ESTIMATORS = [
    _model("cox", "linear_model:CoxPHSurvivalAnalysis", suits_wide_data=False, ties="efron"),
    _model("coxnet", "linear_model:CoxnetSurvivalAnalysis", fit_baseline_model=True),
    _model("random_forest", "ensemble:RandomSurvivalForest"),
    _model("boosting", "ensemble:GradientBoostingSurvivalAnalysis"),
    _model("svm", "svm:FastSurvivalSVM"),
]
