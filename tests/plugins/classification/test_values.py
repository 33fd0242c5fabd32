import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as sk
from sklearn.calibration import calibration_curve

from heldout.plugin import Auc, Contest
from synthetic import classifier_table, classify

FOUR = {"y": list("aabb"), "p_a": [0.8, 0.4, 0.3, 0.1], "p_b": [0.2, 0.6, 0.7, 0.9]}


def values(result, *keys):
    return [result.metrics[key].value for key in keys]


def test_published_four_row_example():
    result = classify(FOUR)
    keys = ("accuracy", "balanced_accuracy", "mean_iou", "brier", "log_loss")
    assert values(result, *keys) == pytest.approx([0.75, 0.75, 7 / 12, 0.25, 0.4003674], abs=1e-7)
    bins = result.tables["calibration"].query("kind == 'top_label'")
    assert bins["n"].tolist() == [0, 0, 0, 0, 0, 1, 1, 1, 1, 0]
    assert bins["confidence"].dropna().tolist() == pytest.approx([0.6, 0.7, 0.8, 0.9])
    assert bins["observed"].dropna().tolist() == [0, 1, 1, 1]
    expected = [
        [0, 0.6, 0.7, 0.8, 0.9, 1],
        [1, 1, 0.75, 0.5, 0.25, 0],
        [0.25, 0.25, 0, 0, 0, np.nan],
    ]
    np.testing.assert_allclose(result.tables["coverage_risk"].T, expected)
    assert result.tables["confusion_counts"].to_numpy().tolist() == [["a", 1, 1], ["b", 0, 2]]
    assert result.tables["confusion_normalized"]["b"].tolist() == [0.5, 1]


def test_hierarchical_accuracy_weighs_classes_subjects_and_acquisitions_equally():
    table = {"y": list("aabbab"), "guess": list("ababab"), "s": list("111222"), "q": list("uvwxyz")}
    options = {"prediction": "guess", "hierarchy": ["s", "q"]}
    result = classify(table, **options)
    assert values(result, "hierarchical_accuracy", "accuracy") == pytest.approx([0.625, 2 / 3])
    assert result.units == 2
    absent = classify(table, classes=list("abc"), **options).metrics["hierarchical_accuracy"]
    assert absent.value is None
    assert "'c'" in absent.reason


def test_hierarchical_accuracy_is_nested_group_means():
    table = classifier_table(400, units=40)
    right = table.filter(like="p_").idxmax(axis=1).str[2:] == table["y"]
    nested = right.groupby([table["y"], table["unit"], table["site"]]).mean()
    expected = nested.groupby(level=[0, 1]).mean().groupby(level=0).mean().mean()
    found = classify(table, hierarchy=["unit", "site"]).metrics["hierarchical_accuracy"]
    assert found.value == pytest.approx(expected)
    assert found.low < expected < found.high


@given(st.integers(0, 10**6), st.integers(2, 5), st.booleans(), st.sampled_from([0, None]))
def test_scikit_learn_agrees(seed, classes, weighted, decimals):
    table = classifier_table(90, classes, seed=seed, decimals=decimals)
    table["w"] *= np.random.default_rng(seed).uniform(0.1, 1, len(table))
    names = sorted(set(table["y"]))
    truth, matrix = table["y"].to_numpy(str), table.filter(like="p_").to_numpy()
    options = {"weight": "w" if weighted else None, "positive": "b" if classes == 2 else None}
    result = classify(table, **options)
    label = result.predictions["predicted_class"].to_numpy(str)
    if classes > 2:
        assert (label == np.array(names)[matrix.argmax(axis=1)]).all()
    weigh = {"sample_weight": table["w"] if weighted else None}
    aucs = [sk.roc_auc_score(truth == k, matrix[:, i], **weigh) for i, k in enumerate(names)]
    expected = {
        "accuracy": sk.accuracy_score(truth, label, **weigh),
        "balanced_accuracy": sk.balanced_accuracy_score(truth, label, **weigh),
        "precision_macro": sk.precision_score(truth, label, average="macro", **weigh),
        "recall_macro": sk.recall_score(truth, label, average="macro", **weigh),
        "f1_macro": sk.f1_score(truth, label, average="macro", **weigh),
        "f1_weighted": sk.f1_score(truth, label, average="weighted", **weigh),
        "mcc": sk.matthews_corrcoef(truth, label, **weigh),
        "mean_iou": sk.jaccard_score(truth, label, average="macro", **weigh),
        "brier": sk.brier_score_loss(truth, matrix, scale_by_half=False, **weigh),
        "log_loss": sk.log_loss(truth, matrix, **weigh),
        "roc_auc": aucs[1] if classes == 2 else np.mean(aucs),
        "f1[a]": sk.f1_score(truth == "a", label == "a", **weigh),
        "iou[b]": sk.jaccard_score(truth == "b", label == "b", **weigh),
    }
    if classes == 2:
        actual, called = truth == "b", matrix[:, 1] >= 0.5
        expected |= {
            "sensitivity": sk.recall_score(actual, called, **weigh),
            "specificity": sk.recall_score(~actual, ~called, **weigh),
            "ppv": sk.precision_score(actual, called, **weigh),
            "npv": sk.precision_score(~actual, ~called, **weigh),
            "f1": sk.f1_score(actual, called, **weigh),
            "brier_binary": sk.brier_score_loss(actual, matrix[:, 1], **weigh),
            "average_precision": sk.average_precision_score(actual, matrix[:, 1], **weigh),
        }
    else:
        expected["roc_auc[c]"] = aucs[2]
    assert dict(zip(expected, values(result, *expected), strict=True)) == pytest.approx(expected)
    counts = result.tables["confusion_counts"][names]
    np.testing.assert_allclose(counts, sk.confusion_matrix(truth, label, **weigh))


def test_scikit_learn_agrees_when_absent_classes_are_skipped():
    table = classifier_table(200, 4).query("y != 'd'")
    result = classify(table, absent_classes="skip")
    truth, label = table["y"], result.predictions["predicted_class"].to_numpy(str)
    present = {"labels": list("abc"), "average": "macro"}
    assert values(result, "f1_macro", "mean_iou", "precision_macro", "roc_auc") == pytest.approx(
        [
            sk.f1_score(truth, label, **present),
            sk.jaccard_score(truth, label, **present),
            sk.precision_score(truth, label, **present),
            np.mean([sk.roc_auc_score(truth == k, table[f"p_{k}"]) for k in "abc"]),
        ]
    )


def test_reliability_bins_and_ece_match_scikit_learn():
    table = classifier_table(500)
    result = classify(table, bins=7)
    observed, confidence = calibration_curve(table["y"] == "b", table["p_b"], n_bins=7)
    bins = result.tables["calibration"]
    own = bins[bins["class"] == "b"].query("n > 0")
    np.testing.assert_allclose([own["observed"], own["confidence"]], [observed, confidence])
    rows = result.predictions
    observed, confidence = calibration_curve(rows["correct"], rows["confidence"], n_bins=7)
    sizes = bins.query("kind == 'top_label' and n > 0")["n"]
    assert result.metrics["ece"].value == pytest.approx(
        np.average(abs(observed - confidence), weights=sizes)
    )


@pytest.mark.parametrize("weight", [None, "w"])
def test_curve_points_lie_on_scikit_learns_curve(weight):
    table = classifier_table(300, 2, decimals=1)
    curves = classify(table, positive="b", weight=weight).tables["curves"]
    weights = table["w"] if weight else None
    full = sk.roc_curve(
        table["y"] == "b", table["p_b"], sample_weight=weights, drop_intermediate=False
    )
    known = set(zip(full[0].round(9), full[1].round(9), strict=True))
    assert (
        set(zip(curves["false_positive_rate"].round(9), curves["recall"].round(9), strict=True))
        <= known
    )
    assert curves["recall"].iloc[[0, -1]].tolist() == [0, 1]


@pytest.mark.parametrize("rows", [300, 12_000])
def test_coverage_and_risk_hold_at_each_threshold(rows):
    result = classify(classifier_table(rows), abstain=0.6, interval="none")
    scored = result.predictions
    for threshold, coverage, risk in result.tables["coverage_risk"].to_numpy()[:-1:37]:
        kept = scored["confidence"] >= threshold
        assert [coverage, risk] == pytest.approx([kept.mean(), 1 - scored["correct"][kept].mean()])
    kept = ~scored["abstained"]
    assert (kept == (scored["confidence"] >= 0.6)).all()
    assert values(result, "coverage", "selective_risk") == pytest.approx(
        [kept.mean(), 1 - scored["correct"][kept].mean()]
    )


def test_logits_give_the_result_of_their_probabilities():
    table = classifier_table()
    logits = table.assign(**{name: np.log(table[name]) + 5 for name in table.filter(like="p_")})
    keys = ("log_loss", "accuracy", "roc_auc")
    assert values(classify(logits, logits="p_*"), *keys) == pytest.approx(
        values(classify(table), *keys)
    )


def test_large_logits_still_rank():
    assert values(classify({"y": [0, 1], "z": [50, 60]}, logits="z"), "roc_auc") == [1]


@pytest.mark.parametrize("marker", ["s100b", "ndka", "wfns"])
def test_delong_matches_proc(reference, oracle, marker):
    auc = classify(reference / "oracles/asah.csv", score=marker, interval="classical").metrics[
        "roc_auc"
    ]
    expected = oracle("asah", f"{marker}.auc")
    assert [auc.value, auc.se**2, auc.low, auc.high] == pytest.approx(
        list(expected.values()), rel=1e-9
    )


@pytest.mark.parametrize("column", ["pred", "pred_sepal_only"])
def test_iris_intervals_match_r(reference, oracle, column):
    result = classify(
        reference / "oracles/iris_rpart.csv", prediction=column, split="split", interval="classical"
    )
    training = result.tables["metrics"].query("split == 'train'").set_index("metric")["value"]
    for key in ("accuracy", "balanced_accuracy"):
        found, expected = result.metrics[key], oracle("iris_rpart", f"test.{column}.{key}")
        ends = [expected[name] for name in ("estimate", "lower95", "upper95")]
        assert [found.value, found.low, found.high] == pytest.approx(ends, rel=1e-9)
        assert training[key] == pytest.approx(
            oracle("iris_rpart", f"train.{column}.{key}")["estimate"]
        )


def test_bacteria_matches_r(reference, oracle):
    def bacteria(**options):
        return classify(
            reference / "oracles/bacteria_oof.csv",
            probabilities="prob",
            interval="classical",
            **options,
        )

    grouped, plain = bacteria(unit="subject", threshold=0.75), bacteria(threshold=0.75)
    for key, name in (
        ("accuracy", "accuracy_at_0.75"),
        ("brier_binary", "brier"),
        ("log_loss",) * 2,
    ):
        expected = oracle("bacteria_oof", name)
        assert grouped.metrics[key].value == pytest.approx(expected["estimate"], rel=1e-9)
        # sandwich's HC3 is the jackknife without its factor (G − 1) / G.
        jackknife = expected["se_cluster_hc3"] * np.sqrt(49 / 50)
        assert grouped.metrics[key].se == pytest.approx(jackknife, rel=1e-9)
    assert plain.metrics["log_loss"].se == pytest.approx(
        oracle("bacteria_oof", "log_loss")["se_iid"]
    )
    assert plain.metrics["roc_auc"].low == pytest.approx(
        oracle("bacteria_oof", "pooled_ignoring_clusters.auc")["lower95"]
    )
    clustered = oracle("bacteria_oof", "pooled.auc_clustered")
    # R gives the infinitesimal jackknife, which whole units left out can only widen here.
    ready = grouped.prepared()
    rows = ready.select(ready.targets[0]).target
    auc = Auc(rows, Contest(rows["probabilities"][:, 1], rows["truth"] == 1))
    slopes = (auc.draws(1 + 1e-5 * np.eye(50)) - auc.draws(1 - 1e-5 * np.eye(50))) / 2e-5
    assert np.linalg.norm(slopes) == pytest.approx(clustered["se"], rel=1e-7)
    assert 1 < grouped.metrics["roc_auc"].se / clustered["se"] < 1.05

    folded = bacteria(unit="subject", fold="fold")
    by_fold = folded.tables["metrics"].query("scope == 'fold'").groupby("metric")["value"].agg(list)
    for key, name in (
        ("roc_auc", "auc"),
        ("accuracy", "accuracy_at_0.5"),
        ("brier_binary", "brier"),
    ):
        assert by_fold[key] == pytest.approx(oracle("bacteria_oof", f"per_fold.{name}"), rel=1e-9)
    assert folded.metrics["roc_auc"].value == pytest.approx(np.mean(by_fold["roc_auc"]))
    pooled = bacteria(unit="subject", fold="fold", pool_folds=True)
    assert pooled.metrics["roc_auc"].value == pytest.approx(clustered["auc"])
