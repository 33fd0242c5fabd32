"""Regression's baselines and findings."""

from collections.abc import Iterator, Mapping

import numpy as np

from heldout.plugin import Array, Baseline, Estimate, Finding, Target
from heldout_regression.residuals import NORMAL_SCATTER


def baselines(test: Target, training: Target | None) -> Iterator[Baseline]:
    fitted_on, reference = training, "the training mean"
    if fitted_on is None or not fitted_on.rows:
        fitted_on, reference = test, "the mean of the scored rows (there are no training rows)"
    mean = np.average(fitted_on["truth"], weights=fitted_on.weight)
    arrays = {"prediction": np.broadcast_to(mean, test.rows)}
    yield Baseline("mse", reference, arrays, code="BASELINE_MSE")
    yield Baseline("mae", reference, arrays)
    yield Baseline("r2", reference, arrays, tested=False)


def findings(test: Target, metrics: Mapping[str, Estimate]) -> Iterator[Finding]:
    subject = f" of {test.name}" if test.name else ""
    if test.rows and _constant(test["prediction"]) and not _constant(test["truth"]):
        yield Finding(
            "CONSTANT_PREDICTIONS",
            "warning",
            f"Every prediction{subject} is {test['prediction'][0]:.6g}, though the truth varies.",
            "Check that the model was fitted, and that it is not regularised too strongly.",
        )
    scatter = metrics.get(test.key("z_robust_scatter"))
    if scatter is None or scatter.low is None or scatter.high is None:
        return
    # A factor aims at 1, a little above what exactly normal errors give.
    most = 1 if "calibrated" in test else NORMAL_SCATTER
    if scatter.low > most:
        code, size, expected = "OVERCONFIDENT", "small", most
    elif scatter.high < NORMAL_SCATTER:
        code, size, expected = "UNDERCONFIDENT", "large", NORMAL_SCATTER
    else:
        return
    yield Finding(
        code,
        "warning",
        f"The uncertainties{subject} are too {size}: z has a robust scatter of {scatter}, where "
        f"right ones would give {expected:.4g}.",
        "Fit the factor on rows that are more like the scored ones."
        if "calibrated" in test
        else "Rescale them with calibrate='scale', which needs folds or calibration rows.",
    )


def _constant(values: Array) -> bool:
    return bool(values[0] == values[-1] and (values == values[0]).all())
