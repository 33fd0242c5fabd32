"""Conformal sets and intervals."""

import numpy as np
import pandas as pd
import pytest
from mapie.classification import SplitConformalClassifier
from mapie.regression import SplitConformalRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression

import heldout
from bundle_edits import checked
from heldout.plugin import Target, conformal_limits
from regression_tables import regress, simple
from synthetic import classifier_table, classify

SPLIT = np.repeat(["calibration", "test"], [199, 201])


@pytest.mark.parametrize("seed", range(3))
def test_intervals_match_mapies(seed):
    x, noise = np.random.default_rng(seed).normal(size=(2, 500, 1))
    y = (x + noise).ravel()
    model = LinearRegression().fit(x[400:], y[400:])
    theirs = SplitConformalRegressor(model, 0.9).conformalize(x[:199], y[:199])
    table = {"y": y[:400], "mu": model.predict(x[:400]), "split": SPLIT}
    ours = regress(table, split="split", conformal=0.9).predictions[199:]
    expected = theirs.predict_interval(x[199:400])[1][..., 0]
    np.testing.assert_allclose(ours.filter(regex="lower|upper"), expected, atol=1e-9)


@pytest.mark.parametrize("seed", range(3))
def test_lac_sets_match_mapies(seed):
    generator = np.random.default_rng(seed)
    x = generator.normal(size=(600, 4))
    y = (2 * x + generator.gumbel(size=x.shape)).argmax(axis=1)
    model = LogisticRegression().fit(x[400:], y[400:])
    theirs = SplitConformalClassifier(model, 0.9).conformalize(x[:199], y[:199])
    table = {"y": y[:400], "p": model.predict_proba(x[:400]), "split": SPLIT}
    ours = classify(table, probabilities="p", split="split", conformal=0.9).predictions[199:]
    sets = theirs.predict_set(x[199:400])[1][..., 0]
    expected = ["|".join(map(str, np.flatnonzero(row))) for row in sets]
    assert np.mean(ours["prediction_set"].to_numpy() == expected) >= 0.97  # it takes one rank more


def test_a_new_unit_is_covered_with_thirty_unequal_units():
    generator, covered = np.random.default_rng(0), []
    for _ in range(2000):
        sizes = np.ceil(generator.lognormal(1.5, 1.1, 30)).astype(int)
        unit = np.repeat(np.arange(30), sizes)
        scores = generator.normal(-np.log(sizes))[unit] + 0.3 * generator.normal(size=len(unit))
        limit = conformal_limits(Target({"truth": scores}, unit=unit), scores, 0.9)[""]
        new = generator.normal(-np.log(np.ceil(generator.lognormal(1.5, 1.1, 200))), 1.044)
        covered.append(np.mean(new <= limit))
    assert 0.895 < np.mean(covered) < 0.94


@pytest.mark.parametrize("score", ["lac", "aps"])
@pytest.mark.parametrize("by", [None, "class", "site"])
def test_cross_fitted_sets_reach_their_coverage(score, by, tmp_path):
    table = classifier_table(3000, classes=5, units=3000)
    options = {"conformal": 0.8, "conformal_score": score, "conformal_by": by, "by": ["y", "site"]}
    result = classify(table, fold="fold", report=False, calibrate="temperature", **options)
    assert result.metrics["set_coverage"].value == pytest.approx(0.8, abs=0.01)
    if by:
        place = ("y", "c") if by == "class" else ("site", "north")
        assert result.slice(*place)["set_coverage"].value == pytest.approx(0.8, abs=0.015)
    assert checked(heldout.save(result, tmp_path / "a"), strict=True).valid


@pytest.mark.parametrize(
    "options",
    [
        {"uncertainty": None},
        {},
        {"lower": "low", "upper": "high", "prediction": None, "uncertainty": None},
    ],
)
def test_intervals_reach_their_coverage_and_are_frozen(options, tmp_path):
    table = simple(2000, spread=2).assign(low=lambda x: x["mu"] - 1, high=lambda x: x["mu"] + 1)
    result = regress(table, fold="fold", conformal=0.9, report=False, **options)
    assert result.metrics["interval_coverage"].value == pytest.approx(0.9, abs=0.01)
    bundle = heldout.save(result, tmp_path / "a")
    assert checked(bundle, strict=True).valid
    new = simple(2000, 2, seed=1).assign(low=lambda x: x["mu"] - 1, high=lambda x: x["mu"] + 1)
    again = regress(new, calibrate=bundle / "calibration.json", **options)
    assert again.metrics["interval_coverage"].value == pytest.approx(0.9, abs=0.03)


def test_too_few_calibration_units_are_refused_with_the_number_needed():
    table = pd.DataFrame(simple(400)).assign(split=SPLIT, unit=lambda x: (x.index + 1) // 25)
    with pytest.raises(heldout.InputError, match="needs 9 calibration units, and there are 8"):
        regress(table, split="split", unit="unit", conformal=0.9)


@pytest.mark.parametrize("decimals", [0, 6])
def test_an_aps_set_holds_each_class_that_little_enough_probability_outranks(decimals):
    generator = np.random.default_rng(0)
    chances = np.exp(generator.normal(size=(400, 5)).round(decimals))
    chances /= chances.sum(axis=1, keepdims=True)
    truth = (np.log(chances) + generator.gumbel(size=chances.shape)).argmax(axis=1)
    table = {"y": truth, "p": chances, "split": SPLIT}
    result = classify(table, probabilities="p", split="split", conformal=0.8, conformal_score="aps")
    above = (chances[:, None] * (chances[:, None] > chances[..., None])).sum(axis=2)
    limit = np.sort(above[np.arange(199), truth[:199]])[159]
    expected = ["|".join(map(str, np.flatnonzero(row <= limit + 1e-12))) for row in above[199:]]
    assert result.predictions["prediction_set"][199:].tolist() == expected
