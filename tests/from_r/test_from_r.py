"""Hold heldout to the values that R's packages give for the synthetic tables beside this file.

make.R wrote both, and values.json names the versions. No test needs R.
"""

import json
from pathlib import Path

import pytest

import heldout

HERE = Path(__file__).parent
R = json.loads((HERE / "values.json").read_text())
COHORTS = ["deaths", "deaths_tied", "causes", "causes_tied"]
CALIBRATION = ["observed_expected", "calibration_slope", "calibration_intercept"]


def assert_matches(estimate, expected):
    assert {name: getattr(estimate, name) for name in expected} == pytest.approx(expected, rel=1e-9)


def diagnose(model):
    options = {"truth": "ill", "probabilities": model, "interval": "classical"}
    return heldout.evaluate(HERE / "diagnoses.csv", "classification", **options)


def follow(cohort, **options):
    outcome = {"time": "time", "event": "status", "interval": "classical"}
    cause = {"cause": "1"} if cohort.startswith("causes") else {}
    return heldout.evaluate(HERE / f"{cohort}.csv", "survival", **outcome | cause | options)


@pytest.mark.parametrize("model", ["first", "second"])
def test_delongs_interval_is_procs(model):
    assert_matches(diagnose(model).metrics["roc_auc"], R["diagnoses"][model])


def test_delongs_paired_test_is_procs():
    comparison = heldout.compare(diagnose("first"), diagnose("second"), interval="classical")
    assert_matches(comparison.differences["roc_auc"], R["diagnoses"]["difference"])


@pytest.mark.parametrize("kind", ["plain", "weighted"])
def test_clustered_errors_are_sandwichs(kind):
    options = {"truth": "truth", "prediction": "guess", "unit": "clinic", "interval": "classical"}
    weight = "weight" if kind == "weighted" else None
    result = heldout.evaluate(HERE / "clinics.csv", "regression", **options, weight=weight)
    for name, expected in R["clinics"][kind].items():
        assert_matches(result.metrics[name], expected)


@pytest.mark.parametrize("cohort", COHORTS)
def test_concordance_and_its_error_are_survivals(cohort):
    metrics, expected = follow(cohort, risk="risk").metrics, dict(R[cohort]["concordance"])
    counts = [metrics[f"{x}_pairs"].value for x in ("concordant", "discordant", "tied_risk")]
    assert counts == list(expected.pop("pairs").values())
    assert_matches(metrics["concordance"], expected)


def test_weighted_concordance_with_competing_events_is_pecs():
    value = follow("causes", risk="risk", tau=9).metrics["uno_concordance"].value
    assert value == pytest.approx(R["causes"]["uno_concordance"], rel=1e-9)


@pytest.mark.parametrize("cohort", COHORTS)
def test_scores_are_riskregressions(cohort):
    # Without cause, an event that is tied with a censoring is weighed as in scikit-survival.
    cause = {"cause": "1"} if cohort == "deaths_tied" else {}
    metrics = follow(cohort, incidence="cif_*", **cause).metrics
    for key, expected in R[cohort]["scores"].items():
        assert metrics[key].value == pytest.approx(expected["value"], rel=1e-9)
        # R has the plain influence function, and heldout the jackknife's, which is a little more.
        assert metrics[key].se == pytest.approx(expected["se"], rel=0.025)


@pytest.mark.parametrize("cohort", COHORTS)
def test_calibration_is_that_of_survfit_and_a_weighted_glm(cohort):
    metrics = follow(cohort, incidence="cif_*", metric=CALIBRATION).metrics
    values = {key: estimate.value for key, estimate in metrics.items()}
    assert values == pytest.approx(R[cohort]["calibration"], rel=1e-8)


@pytest.mark.parametrize("cohort", ["causes", "causes_tied"])
def test_incidence_is_survfits_and_the_baseline_riskregressions_null_model(cohort):
    table = follow(cohort, incidence="cif_*").tables["horizons"]
    assert table["incidence"].tolist() == pytest.approx(R[cohort]["incidence"], rel=1e-9)
    baselines = follow(cohort, incidence="cif_*", horizons=9).baselines
    (brier,) = (x for x in baselines if x.metric == "brier[9]")
    assert brier.baseline == pytest.approx(R[cohort]["null_brier"][1], rel=1e-9)
