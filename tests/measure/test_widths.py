"""Intervals that once were far too wide or too narrow. All data are synthetic."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import heldout
from atlas.studies import STUDIES
from atlas.survey import survey
from heldout.measure.intervals.student import reaches


def classified(**options):
    return heldout.evaluate(task="classification", report=False, **options).metrics


def test_no_side_reaches_past_two_margins():
    value, margin = np.meshgrid(np.geomspace(1e-9, 0.999, 30), np.geomspace(1e-6, 3, 30))
    for limits in ((0, 1), (0, np.inf), (-np.inf, 1)):
        with np.errstate(all="ignore"):
            assert (np.array(reaches(value, margin, 0.9, limits)) <= 2 * margin).all()


def test_a_calibrated_models_ece_stays_small():
    for seed in range(30):
        generator = np.random.default_rng(seed)
        risk = generator.beta(1, 99, 20_000)
        truth = generator.random(len(risk)) < risk
        assert classified(truth=truth, probabilities=risk, metric="ece")["ece"].high < 0.01


@pytest.mark.parametrize("unit", [None, np.arange(3000) // 3])
def test_one_stray_prediction_moves_no_bound_far(unit):
    generator = np.random.default_rng(0)
    truth = generator.choice(["a", "b"], 3000)
    guess = np.where(generator.random(3000) < 0.6, truth, generator.choice(["a", "b"], 3000))
    options = {"truth": truth, "absent_classes": "skip", "unit": unit}
    clean = classified(prediction=guess, **options)
    stray = classified(prediction=["refusal", *guess[1:]], **options)
    for key in ("balanced_accuracy", "f1_macro", "precision_macro", "mean_iou", "mcc"):
        ends = [(x[key].low, x[key].high) for x in (clean, stray)]
        assert ends[1] == pytest.approx(ends[0], abs=0.002), key


def test_models_that_agree_on_few_positives_may_still_differ():
    """With no discordant row in n, the mid-p bound on their share is 1 − α^(1/n), about 3/n."""
    truth = np.arange(400) < 40
    guess = truth ^ (np.arange(400) % 5 == 0)
    weight = np.where(np.arange(400) % 2, 1.0, 1.001)
    options = {"truth": truth, "prediction": guess, "weight": weight, "report": False}
    model = heldout.evaluate(task="classification", **options)
    gap = heldout.compare(model, model).differences["sensitivity"]
    assert (gap.value, gap.p_value) == (0, 1)
    assert [-gap.low, gap.high] == pytest.approx([1 - 0.05 ** (1 / 40)] * 2, rel=0.05)


@pytest.mark.parametrize(
    "name", ["segmentation, 30 cases, 2% missed", "classification, 100 rows, all ranked wrongly"]
)
def test_rare_failures_are_covered_or_withheld(name):
    table = survey(next(x for x in STUDIES if x.name == name), 200, population=200_000)
    assert table["coverage"].min() >= 100 * stats.binom.ppf(0.001, 200, 0.93) / 200


@pytest.mark.parametrize("interval", ["auto", "bootstrap"])
def test_a_function_at_the_samples_edge_gets_no_interval(interval):
    def of(function, errors):
        options = {"truth": np.zeros(len(errors)), "prediction": errors, "interval": interval}
        options["draws"] = 100
        metric = heldout.Metric.from_function("own", function, task="regression", better="lower")
        return heldout.evaluate(task="regression", metric=metric, **options).metrics["own"]

    errors = np.random.default_rng(0).random(60)
    for extreme in (np.max, np.min, lambda x: np.quantile(x, 0.99)):
        estimate = of(lambda y, p, extreme=extreme: extreme(p - y), errors)
        assert estimate.low is None and "most extreme unit" in estimate.reason
    for values in (errors, np.round(4 * errors)):
        assert of(lambda y, p: np.median(p - y), values).low is not None


def test_folds_whose_models_differ_widen_a_mean():
    generator = np.random.default_rng(0)
    fold = np.arange(500) % 5
    table = pd.DataFrame({"s": generator.normal(size=500) + 0.5 * fold, "fold": fold})
    mean = heldout.evaluate(table, "scores", score="s", better="higher", fold="fold").metrics[
        "mean"
    ]
    assert mean.se == pytest.approx(np.sqrt(2) * stats.sem(table.groupby("fold")["s"].mean()))


def test_the_weights_of_the_controls_leave_sensitivity_alone():
    truth = np.arange(400) < 30
    guess = truth ^ (np.arange(400) % 7 == 0)
    light, heavy = (
        classified(truth=truth, prediction=guess, weight=np.where(truth, 1, x))["sensitivity"]
        for x in (1.5, 1000)
    )
    assert (heavy.low, heavy.high) == pytest.approx((light.low, light.high))


def test_distances_are_not_compared_until_a_failure_is_ruled_out():
    study, generator = (
        next(x for x in STUDIES if x.task == "segmentation"),
        np.random.default_rng(0),
    )
    table, _ = study.draw(generator)
    worse = {name: 2 * x if "hausdorff95" in name else x for name, x in table.items()}
    models = [heldout.evaluate(x, "segmentation") for x in (table, worse)]
    gap = heldout.compare(*models).differences["hausdorff95"]
    assert (gap.verdict, gap.p_value) == (None, None) and "too rare to show" in gap.reason
