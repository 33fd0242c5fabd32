"""Metrics of risks, operating points and grades, and thresholds that are fitted for a goal."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, logit
from sklearn import metrics as sk

import heldout
from bundle_edits import checked
from synthetic import assert_same_estimates, classifier_table, classify, in_files

SEEDS = st.integers(0, 10_000)


def risks(seed=0, rows=300, decimals=8):
    generator = np.random.default_rng(seed)
    odds = generator.normal(-1, 1.5, rows)
    return pd.DataFrame(
        {
            "y": (generator.random(rows) < expit(0.8 * odds + 0.2)).astype(int),
            "p": expit(odds).round(decimals).clip(0.01, 0.99),
            "w": generator.integers(1, 4, rows),
            "unit": np.arange(rows) // 3,
            "fold": np.arange(rows) // 3 % 4,
            "age": generator.integers(20, 80, rows),
        }
    )


def values(table, *names, **options):
    metrics = classify(table, **{"probabilities": "p", **options}, metric=names).metrics
    return [metrics[name].value for name in names]


@given(SEEDS, st.booleans())
def test_recalibration_matches_statsmodels(seed, weighted):
    table = risks(seed)
    odds, weight = logit(table["p"]), table["w"] if weighted else np.ones(len(table))
    settings = {"family": sm.families.Binomial(), "freq_weights": weight}
    slope = sm.GLM(table["y"], sm.add_constant(odds), **settings).fit().params.iloc[1]
    intercept = sm.GLM(table["y"], np.ones(len(odds)), offset=odds, **settings).fit().params.iloc[0]
    names = ("calibration_slope", "calibration_intercept", "observed_expected")
    assert values(table, *names, weight="w" if weighted else None) == pytest.approx(
        [slope, intercept, weight @ table["y"] / (weight @ table["p"])], rel=1e-6
    )


def test_the_slopes_error_on_units_matches_the_cluster_robust_one():
    table = risks(rows=3000)
    model = sm.GLM(table["y"], sm.add_constant(logit(table["p"])), sm.families.Binomial())
    theirs = model.fit(cov_type="cluster", cov_kwds={"groups": table["unit"]}).bse.iloc[1]
    ours = classify(table, probabilities="p", unit="unit", metric="calibration_slope")
    assert ours.metrics["calibration_slope"].se == pytest.approx(theirs, rel=0.01)


def test_a_slope_is_undefined_where_the_classes_are_separated():
    assert values({"y": [0, 0, 1, 1], "p": [0.1, 0.2, 0.7, 0.9]}, "calibration_slope") == [None]


@given(SEEDS, st.sampled_from([1, 2, 8]), st.booleans())
def test_operating_points_match_scikit_learn(seed, decimals, weighted):
    table = risks(seed, decimals=decimals)
    y, p, weight = table["y"], table["p"], {"sample_weight": table["w"] if weighted else None}
    false, true, _ = sk.roc_curve(y, p, drop_intermediate=False, **weight)
    expected = {
        "partial_auc(max_fpr=0.25)": sk.roc_auc_score(y, p, max_fpr=0.25, **weight),
        "sensitivity_at(specificity=0.9)": true[false <= 0.1 + 1e-12].max(),
        "specificity_at(sensitivity=0.9)": 1 - false[true >= 0.9 - 1e-12].min(),
        "f_beta(beta=2)": sk.fbeta_score(y, p >= 0.5, beta=2, **weight),
        "kappa": sk.cohen_kappa_score(y, p >= 0.5, **weight),
    }
    found = values(table, *expected, weight="w" if weighted else None)
    assert found == pytest.approx(list(expected.values()))


@given(SEEDS)
def test_metrics_of_many_classes_match_scikit_learn(seed):
    table = classifier_table(classes=4, seed=seed)
    y, chances = table["y"].map("abcd".index), table.filter(like="p_").to_numpy()
    guess = chances.argmax(axis=1)
    below = (chances.cumsum(axis=1) - (y.to_numpy()[:, None] <= np.arange(4)))[:, :3]
    expected = {
        "top_k_accuracy(k=2)": sk.top_k_accuracy_score(y, chances, k=2),
        "kappa": sk.cohen_kappa_score(y, guess),
        "quadratic_kappa": sk.cohen_kappa_score(y, guess, weights="quadratic"),
        "mean_grade_error": sk.mean_absolute_error(y, guess),
        "ranked_probability_score": np.mean(below**2),
        "average_precision[c]": sk.average_precision_score(y == 2, chances[:, 2]),
    }
    found = values(table, *expected, probabilities="p_*", ordinal=True, classes=list("abcd"))
    assert found == pytest.approx(list(expected.values()))


def test_grades_keep_the_order_of_an_ordered_categorical(tmp_path):
    grades = ["low", "mid", "high"]
    y, guess = np.random.default_rng(0).integers(0, 3, (2, 60))
    table = pd.DataFrame({"y": pd.Categorical.from_codes(y, grades, ordered=True)})
    table["guess"] = np.array(grades)[guess]
    result = classify(table, prediction="guess", ordinal=True, report=False)
    kappa = sk.cohen_kappa_score(y, guess, weights="quadratic")
    assert result.metrics["quadratic_kappa"].value == pytest.approx(kappa)
    assert checked(heldout.save(result, tmp_path / "a"), strict=True).valid
    with pytest.raises(heldout.InputError, match="order of the grades"):
        classify(table.astype(str), prediction="guess", ordinal=True)


def test_the_decision_curve_matches_dcurves():
    dcurves, table = pytest.importorskip("dcurves"), risks(decimals=2)
    cuts = [cut / 100 for cut in range(1, 100)]
    curves = dcurves.dca(table, "y", ["p"], thresholds=cuts)
    theirs, everyone = (
        curves[curves["model"] == x]["net_benefit"].to_numpy() for x in ("p", "all")
    )
    ours = classify(table, probabilities="p", curve="decision").metrics
    assert [ours[f"decision_curve[{x:g}]"].value for x in cuts] == pytest.approx(theirs)
    assert [ours[f"decision_gain[{x:g}]"].value for x in cuts] == pytest.approx(theirs - everyone)


def test_net_benefit_is_a_point_of_the_decision_curve():
    table, key = risks(), "net_benefit(threshold=0.3)"
    result = classify(table, probabilities="p", curve=["decision", "calibration"], also=key)
    (_, false), (_, true) = sk.confusion_matrix(table["y"], table["p"] >= 0.3, normalize="all")
    assert result.metrics[key].value == pytest.approx(true - false * 3 / 7)
    assert result.metrics["decision_curve[0.3]"].value == pytest.approx(true - false * 3 / 7)
    assert {"Decision curve", "Calibration curve"} <= set(heldout.figures(result))


def test_quantile_bins_share_out_a_rare_outcomes_rows():
    table = risks(rows=1000).assign(p=lambda x: expit(logit(x["p"]) - 4 + x.index / 1e4))

    def bins(**options):
        sheet = classify(table, probabilities="p", **options).tables["calibration"]
        return sheet[sheet["class"] == "1"]["n"].tolist()

    assert bins()[0] > 900
    assert bins(binning="quantile") == [100] * 10
    assert bins(bin_edges=[0.01, 0.05]) == np.histogram(table["p"], [0, 0.01, 0.05, 1])[0].tolist()


def test_the_new_metrics_work_with_slices_folds_parts_comparisons_and_bundles(tmp_path):
    table, added = risks(), ["observed_expected", "kappa", "net_benefit(threshold=0.2)"]
    options = {"probabilities": "p", "unit": "unit", "fold": "fold", "by": "age:50", "weight": "w"}
    whole = classify(table, metric=added, **options)
    parts = classify(in_files(table, tmp_path / "parts"), metric=added, **options)
    assert_same_estimates(whole.metrics, parts.metrics)
    assert_same_estimates(whole.slice("age", "50+"), parts.slice("age", "50+"))
    options |= {"also": [*added, "calibration_slope", "partial_auc(max_fpr=0.2)"], "report": False}
    one, other = (classify(x, **options) for x in (table, table.assign(p=table["p"] ** 2)))
    assert heldout.compare(one, other).differences["calibration_slope"].low > 0
    assert checked(heldout.save(one, tmp_path / "a"), strict=True).valid


@pytest.mark.parametrize("goal", ["specificity=0.9", "sensitivity=0.8", "youden"])
def test_a_threshold_for_a_goal_is_fitted_on_other_rows(goal, tmp_path):
    table = risks(rows=600).assign(split=["calibration", "test"] * 300)
    fitting, test = (table[table["split"] == x] for x in ("calibration", "test"))
    false, true, cuts = sk.roc_curve(fitting["y"], fitting["p"], drop_intermediate=False)
    cut = {
        "specificity=0.9": cuts[false <= 0.1][-1],
        "sensitivity=0.8": cuts[true >= 0.8][0],
        "youden": cuts[(true - false).argmax()],
    }[goal]
    result = classify(table, probabilities="p", split="split", threshold=goal, report=False)
    recall = sk.recall_score(test["y"], test["p"] >= cut)
    assert result.metrics["sensitivity"].value == pytest.approx(recall)
    bundle = heldout.save(result, tmp_path / "a")
    assert checked(bundle, strict=True).valid
    new = heldout.apply_calibration({"p": [cut - 1e-7, cut + 1e-7]}, bundle, probabilities="p")
    assert list(new["predicted_class"]) == ["0", "1"]


def test_a_goal_is_never_fitted_on_the_scored_rows():
    with pytest.raises(heldout.InputError, match="fold"):
        classify(risks(), probabilities="p", threshold="specificity=0.9")
