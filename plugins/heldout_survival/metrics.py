"""Survival's metrics."""

from functools import partial

import numpy as np

from heldout.plugin import Metric, Traits
from heldout_survival.calibration import CalibrationLine, ObservedExpected
from heldout_survival.competing import weighted_concordance
from heldout_survival.concordance import COUNTS, Harrell, PairCount
from heldout_survival.horizons import Brier, DynamicAuc, IntegratedBrier, MeanAuc

_CURVE = ("case_weight", "control_weight")
"""A censoring curve from training rows."""


def _ranks(description: str, *needs: str) -> Traits:
    return {
        "task": "survival",
        "better": "higher",
        "range": (0, 1),
        "needs": needs,
        "within_folds": True,
        "defined_by": _CURVE,
        "description": description,
    }


def _loss(description: str, *needs: str) -> Traits:
    # Weights from the training rows' curve need not average 1, so the score can pass 1.
    return {
        "task": "survival",
        "better": "lower",
        "range": (0, np.inf),
        "needs": ("survival", *needs),
        "defined_by": _CURVE,
        "description": description,
    }


def _count(description: str, *needs: str) -> Traits:
    return {
        "task": "survival",
        "better": "none",
        "range": (0, np.inf),
        "needs": needs,
        "interval": False,
        "description": description,
    }


def _calibration(description: str) -> Traits:
    return {
        "task": "survival",
        "better": "none",
        "needs": ("survival",),
        "per": "horizons",
        "default": False,
        "description": description,
    }


_OVER_HORIZONS: Traits = {"defined_by": ("horizon_times", *_CURVE), "when": ("several_horizons",)}
_PAIRS = (
    "Pairs of an event and a row that lasted longer.",
    "Comparable pairs whose event has the higher risk.",
    "Comparable pairs whose event has the lower risk.",
    "Comparable pairs with risks within 1e-8.",
    "Comparable pairs of an event and a censoring at the same time.",
)
METRICS = [
    Metric.from_ranking(
        "concordance",
        Harrell,
        **_ranks("Harrell's C: the share of pairs that are ranked rightly.", "risk")
        | {"defined_by": ()},
    ),
    Metric.from_ranking(
        "uno_concordance",
        weighted_concordance,
        **_ranks("Uno's C, weighted for censoring.", "risk") | {"defined_by": ("tau", *_CURVE)},
    ),
    Metric.from_ranking(
        "mean_auc",
        MeanAuc,
        **_ranks("AUC averaged over event times.") | _OVER_HORIZONS,
    ),
    Metric.from_ranking(
        "integrated_brier",
        IntegratedBrier,
        **_loss("Brier score averaged from the first horizon to the last.") | _OVER_HORIZONS,
    ),
    Metric.from_ranking(
        "auc",
        lambda target: target.cached(DynamicAuc),
        **_ranks("The chance that a case by the horizon outranks a control.", "horizons")
        | {"per": "horizons"},
    ),
    Metric.from_ranking(
        "brier",
        lambda target: target.cached(Brier),
        **_loss("Mean squared error of the chances, weighted for censoring.") | {"per": "horizons"},
    ),
    Metric.from_ranking(
        "observed_expected",
        ObservedExpected,
        **_calibration("Observed over mean predicted chance of the event; 1 is calibrated.")
        | {"range": (0, np.inf)},
    ),
    Metric.from_ranking(
        "calibration_slope",
        partial(CalibrationLine, slope=True),
        **_calibration("Slope of the event on the predicted log odds; under 1 is too extreme."),
    ),
    Metric.from_ranking(
        "calibration_intercept",
        partial(CalibrationLine, slope=False),
        **_calibration("The shift that the predicted log odds need; above 0, risks are too low.")
        | {"better": "zero"},
    ),
    Metric.from_totals(
        "events",
        np.asarray,
        lambda target: target["event"],
        **_count("Rows that had the event or, with weights, the sum of their weights."),
    ),
    *(
        Metric.from_ranking(f"{kind}_pairs", partial(PairCount, kind), **_count(text, "risk"))
        for kind, text in zip(COUNTS, _PAIRS, strict=True)
    ),
]
