"""How a reconstruction is trained: any estimator that can invert its own transform, such as PCA."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from heldout.plugin import Axis, Facts, InputError, Learning, Outcome, Outputs, Table
from heldout_reconstruction.options import ReconstructionOptions

_PREFIXES = {"truth": "observed_", "prediction": "rebuilt_"}


class ReconstructionLearning(Learning):
    """Trains any estimator that can invert its own transform, or predict its input.

    >>> ReconstructionLearning().methods
    ('inverse_transform', 'predict')
    """

    outputs = ("prediction", "prediction_space")
    methods = ("inverse_transform", "predict")
    rebuilds = True

    def inputs(self, table: Table, options: Any, settings: Any) -> Mapping[str, Any]:
        return {"features": (options.truth,)} if options.truth else {}

    def outcome(self, table: Table, options: ReconstructionOptions, settings: Any) -> Outcome:
        if options.truth and settings.features != (options.truth,):
            raise InputError("A reconstruction's truth is its features. Give only one of the two.")
        pattern = settings.features[0] if len(settings.features) == 1 else ""
        stars = table.match(pattern) if "*" in pattern and pattern not in table else {}
        names = {column: star for star, column in stars.items()}
        return Outcome(None, {"names": names, "space": options.truth_space})

    def metric(self, learner: Any, facts: Facts) -> str:
        return "rmse"

    def predict(self, learner: Any, features: Any, facts: Facts) -> Outputs:
        truth = np.array(features, float)  # a copy, since the learner may work in place
        if hasattr(learner, "inverse_transform"):
            rebuilt = learner.inverse_transform(learner.transform(features))
        else:
            rebuilt = learner.predict(features)
        return {"truth": truth, "prediction": np.asarray(rebuilt, float).reshape(truth.shape)}

    def tabulate(
        self, outputs: Outputs, facts: Facts, axis: Axis
    ) -> tuple[Mapping[str, Any], Mapping[str, Any]]:
        names, space = self.feature_names(facts, axis), axis.space or facts["space"]
        columns, pointers = dict[str, Any](), dict[str, Any]()
        for side, prefix in _PREFIXES.items():
            columns |= {prefix + n: x for n, x in zip(names, outputs[side].T, strict=True)}
            pointers |= {side: f"{prefix}*", f"{side}_space": space}
        return columns, pointers

    def feature_names(self, facts: Facts, axis: Axis) -> Sequence[str]:
        return [facts["names"].get(name, name) for name in axis.names]
