import json
import statistics

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal
from scipy.special import logit, softmax
from scipy.stats import binomtest, norm
from sklearn import metrics as sk

import heldout
from heldout import InputError
from heldout_tta import aggregate, aggregation

OPTIONS = {"id": "item", "probabilities": "p_*"}


def long_table(values, **per_item):
    """From items × views × classes."""
    items, views, classes = np.shape(values)
    table = pd.DataFrame(np.reshape(values, (-1, classes))).add_prefix("p_")
    columns = {"item": np.arange(items), **per_item}
    table = table.assign(
        **{name: np.repeat(np.array(column), views) for name, column in columns.items()}
    )
    return table.assign(view=np.tile([f"v{view}" for view in range(views)], items))


def binary(*chances):
    return long_table([[[1 - chance, chance] for chance in chances]])


def synthetic(items=300, classes=3):
    generator = np.random.default_rng(0)
    truth = np.arange(items) % classes
    logits = generator.normal(size=(items, 1, classes))
    logits = logits + 0.7 * generator.normal(size=(items, 4, classes))
    logits[np.arange(items), :, truth] += 1.5
    values = softmax(logits, axis=2)
    well = np.arange(items) // 10
    return long_table(values, y=truth, well=well, fold=well % 3, w=1 + well % 2), values, truth


def evaluate(table, **options):
    result = heldout.evaluate(table, "tta", **OPTIONS | options)
    assert "METRIC_FAILED" not in codes(result)
    return result


def codes(result):
    return [finding.code for finding in result.findings]


def by_hand(views, rule):
    classes = range(len(views[0]))

    def label(row):
        return int(row[1] >= 0.5) if len(row) == 2 else row.index(max(row))

    mean = [statistics.mean(row[k] for row in views) for k in classes]
    std = [statistics.pstdev(row[k] for row in views) for k in classes]
    labels = [label(row) for row in views]
    voted = max(classes, key=lambda k: (labels.count(k), mean[k], -k))
    chosen = voted if rule == "majority_vote" else label(mean)
    shown, first = (1, 1) if len(mean) == 2 else (chosen, labels[0])
    share = labels.count(chosen) / len(views)
    return {
        **dict.fromkeys(["pred", "prediction_mean"], mean[shown]),
        **dict.fromkeys(["predicted_label", "cv_predictions"], chosen),
        "original_pred": views[0][first],
        "original_predicted_label": labels[0],
        "prediction_std": std[shown],
        "transform_agreement": share,
        "review_flag": share < 0.75 or std[shown] > 0.15,
        "tta_views": len(views),
        **{f"prob_class_{k}": mean[k] for k in classes},
        **{f"original_prob_class_{k}": views[0][k] for k in classes},
        **{f"prob_class_{k}_std": std[k] for k in classes},
    }


@given(
    st.integers(0, 1000),
    st.integers(1, 8),
    st.integers(2, 4),
    st.sampled_from(["probability_mean", "majority_vote"]),
)
def test_every_column_follows_its_definition(seed, views, classes, rule):
    # Eighths are exact in binary, and tie often.
    generator = np.random.default_rng(seed)
    values = generator.multinomial(8, [1 / classes] * classes, (20, views)) / 8
    table = long_table(values).sample(frac=1, random_state=seed)
    found = aggregate(table, aggregation=rule, **OPTIONS).sort_values("item", key=pd.to_numeric)
    expected = pd.DataFrame([by_hand(item, rule) for item in values.tolist()])
    assert_frame_equal(found[expected.columns].reset_index(drop=True), expected, atol=1e-12)


def test_any_layout_of_rows_gives_the_same_items():
    table = synthetic(20)[0]
    expected = aggregate(table, **OPTIONS)
    for keys, rising in ((["view", "item"], [False, True]), (["item", "view"], [True, False])):
        assert_frame_equal(
            aggregate(table.sort_values(keys, ascending=rising), **OPTIONS), expected
        )


def test_each_column_of_the_result_can_be_edited_alone():
    items = aggregate(binary(0.6, 0.8), **OPTIONS)
    before = items.copy()
    for name in items.select_dtypes("number"):
        assert items[name].equals(before[name])
        items.loc[0, name] = -1


def test_blocks_and_threads_change_nothing(monkeypatch):
    table = synthetic(6000)[0]
    whole = aggregate(table, **OPTIONS)
    monkeypatch.setattr(aggregation, "_BLOCK", 50_000)
    assert_frame_equal(aggregate(table, **OPTIONS), whole)


@pytest.mark.parametrize("output", ["probabilities", "logits"])
def test_views_are_averaged_as_probabilities_into_one_item(output):
    chances = np.array([0.99, 0.2, 0.2])
    values = logit(chances) if output == "logits" else chances
    table = {"item": ["a"] * 3, "view": [0, 1, 2], "out": values}
    result = heldout.evaluate(table, "tta", id="item", **{output: "out"})
    assert result.rows == 1
    assert result.predictions["pred"].tolist() == pytest.approx([1.39 / 3])
    assert result.metrics["flagged_share"].value == 1
    assert "accuracy" not in result.metrics


def row(table, **options):
    return aggregate(table, **OPTIONS | options).iloc[0]


def test_thresholds_and_ties():
    vote = {"aggregation": "majority_vote"}
    assert row(binary(0.5)).predicted_label == 1
    assert row(binary(0.7, 0.7, 0.7), threshold=0.7).predicted_label == 1
    assert row(binary(0.7, 0.7, 0.7), max_std=0).review_flag == np.False_
    assert row(binary(0.4, 0.4, 0.1), threshold=0.35, **vote).predicted_label == 1
    assert row(binary(0.4, 0.4, 0.1), threshold=0.35).predicted_label == 0
    assert row(binary(0.4, 0.3), threshold=0.35, **vote).predicted_label == 0
    assert row(binary(0.25, 0.75), **vote).predicted_label == 0
    assert row(binary(0.25, 0.875), positive=0).pred == 0.4375


def test_the_flag_is_strict():
    assert not row(binary(0.6, 0.6, 0.6, 0.45)).review_flag
    assert row(binary(0.6, 0.6, 0.6, 0.45), min_agreement=0.76).review_flag
    assert not row(binary(0.625, 0.875), max_std=0.125).review_flag
    assert row(binary(0.625, 0.875), max_std=0.124).review_flag


@pytest.mark.parametrize("rule", ["probability_mean", "majority_vote"])
@pytest.mark.parametrize("output", [{"probabilities": "p_*"}, {"logits": "big"}])
def test_one_view_is_ordinary_inference(rule, output):
    table = synthetic(classes=2)[0].query("view == 'v0'").eval("big = 500 * (p_1 - 0.5)")
    options = {"id": "item", "truth": "y", "unit": "well", **output}
    plain = heldout.evaluate(table, "classification", **options)
    result = heldout.evaluate(table, "tta", aggregation=rule, **options)
    assert {key: result.metrics[key] for key in plain.metrics} == plain.metrics
    assert "SINGLE_VIEW" in codes(result)


def test_the_original_and_the_aggregate_are_scored_side_by_side():
    table, values, truth = synthetic()
    result = evaluate(table, truth="y")
    sides = {"": values.mean(axis=1), "[original]": values[:, 0]}
    right = [matrix.argmax(axis=1) == truth for matrix in sides.values()]
    for (suffix, matrix), hits in zip(sides.items(), right, strict=True):
        assert result.metrics[f"accuracy{suffix}"].value == pytest.approx(hits.mean())
        loss = sk.log_loss(truth, matrix)
        assert result.metrics[f"log_loss{suffix}"].value == pytest.approx(loss)
    gap = result.summary.differences["accuracy[original]"]
    assert gap.value == pytest.approx(right[0].mean() - right[1].mean())
    mcnemar = binomtest((right[0] & ~right[1]).sum(), (right[0] != right[1]).sum())
    assert gap.p_value == pytest.approx(mcnemar.pvalue)
    each = (values.argmax(axis=2) == truth[:, None]).mean(axis=0)
    assert result.tables["views"]["accuracy"].tolist() == pytest.approx(each)


def test_what_the_flag_is_worth():
    table, values, _ = synthetic()
    result = evaluate(table, truth="y")
    items = result.predictions
    flagged, wrong = items["review_flag"], ~items["correct"]
    expected = {
        "flagged_share": flagged.mean(),
        "flipped_share": (np.ptp(values.argmax(axis=2), axis=1) > 0).mean(),
        "changed_share": (items["predicted_label"] != items["original_predicted_label"]).mean(),
        "mean_agreement": items["transform_agreement"].mean(),
        "mean_std": items["prediction_std"].mean(),
        "error_flagged": wrong[flagged].mean(),
        "error_unflagged": wrong[~flagged].mean(),
        "flag_error_gap": wrong[flagged].mean() - wrong[~flagged].mean(),
        "errors_caught": flagged[wrong].mean(),
    }
    assert {key: result.metrics[key].value for key in expected} == pytest.approx(expected)
    padded = [np.append(wrong[group], [0, 1]) for group in (flagged, ~flagged)]
    se = np.sqrt(sum(group.var() / len(group) for group in padded))
    bounds = norm.interval(0.95, padded[0].mean() - padded[1].mean(), se)
    gap = result.metrics["flag_error_gap"]
    assert (gap.low, gap.high) == pytest.approx(bounds)
    assert "FLAG_FINDS_ERRORS" in codes(result)
    totals = result.tables["stability"][["items", "flagged", "wrong"]].sum().tolist()
    assert totals == [300, flagged.sum(), wrong.sum()]


def test_a_flag_that_finds_no_errors_is_reported_as_such():
    table, values, _ = synthetic()
    flagged = aggregate(table, **OPTIONS)["review_flag"]
    chosen = values.mean(axis=1).argmax(axis=1)
    contrary = np.where(flagged, chosen, (chosen + 1) % 3)
    assert "FLAG_MISLEADS" in codes(evaluate(long_table(values, y=contrary), truth="y"))
    assert "FLAG_UNPROVEN" in codes(evaluate(table, truth="y", interval="none"))
    gap = evaluate(table, truth="y", min_agreement=0, max_std=1).metrics["flag_error_gap"]
    assert (gap.value, gap.reason) == (None, "either no item or every item is flagged")


@pytest.mark.parametrize(
    ("names", "options", "original", "assumed"),
    [
        (["flip", "Original", "rot90"], {}, "Original", False),
        (["r90", "r0", "flip"], {}, "r0", False),
        (["v10", "v2", "v3"], {}, "v2", False),
        (["upright", "mirror", "turned"], {}, "upright", True),
        (["a", "b", "c"], {"original": "C"}, "c", False),
    ],
)
def test_which_view_is_the_original(names, options, original, assumed):
    chances = [0.1, 0.2, 0.3]
    result = evaluate(binary(*chances).assign(view=names), **options)
    assert result.summary.details["views"][0] == original
    assert result.predictions["original_pred"][0] == chances[names.index(original)]
    assert ("ORIGINAL_VIEW_ASSUMED" in codes(result)) == assumed


def changed(table, position, **cells):
    table = table.copy()
    table.loc[position, list(cells)] = list(cells.values())
    return table


@pytest.mark.parametrize(
    ("spoil", "options", "message"),
    [
        (lambda t: t.drop(6), {}, "row 5: item '1' is missing the view 'v2'"),
        (lambda t: t.iloc[[*range(9), 5]], {}, "row 10: the view 'v1' of item '1' is repeated"),
        (lambda t: changed(t, 6, view="v1"), {}, "row 7: the view 'v1' of item '1' is repeated"),
        (lambda t: changed(t, 6, view=None), {}, "row 7: the view is missing"),
        (lambda t: changed(t, 6, y=0), {"truth": "y"}, "'y', row 7: this differs from row 5"),
        (lambda t: changed(t, 6, fold=2), {"fold": "fold"}, "'fold', row 7: this differs"),
        (lambda t: changed(t, 6, well=2), {"unit": "fold+well"}, "'well', row 7: this differs"),
        (lambda t: changed(t, 6, w=9), {"weight": "w"}, "'w', row 7: this differs"),
        (lambda t: changed(t, 6, p_0=np.nan), {}, "row 7: .* missing or NaN"),
        (lambda t: changed(t, 6, p_0=2.0), {}, "row 7: 2.0 is not a probability"),
        (lambda t: t, {"by": "view"}, "'view', row 2: this differs"),
        (lambda t: t, {"id": None}, r"with id \(--id\)"),
        (lambda t: t, {"original": "v9"}, "there is no view 'v9'"),
        (lambda t: t, {"prediction": "y"}, "probabilities or logits alone"),
        (lambda t: t, {"min_agreement": 1.5}, "min_agreement"),
    ],
)
def test_bad_tables_are_refused_at_their_row(spoil, options, message):
    with pytest.raises(InputError, match=message):
        evaluate(spoil(synthetic(6)[0]), **options)


def test_aggregate_ignores_nothing():
    table = changed(synthetic(6)[0], 6, p_0=np.nan)
    with pytest.raises(InputError, match=r"row 7: .* missing or NaN"):
        aggregate(table, **OPTIONS)
    blank = aggregate(table, drop_missing=True, **OPTIONS).drop(columns="item").isna()
    assert blank.all(axis=1).tolist() == blank.any(axis=1).tolist() == [0, 1, 0, 0, 0, 0]
    with pytest.raises(InputError, match="no use of 'calibrate'"):
        aggregate(table, calibrate="temperature", **OPTIONS)


def test_an_item_with_a_blank_view_is_left_out_only_on_request():
    table = changed(synthetic()[0], 6, p_0=np.nan)
    result = evaluate(table, truth="y", drop_missing=True)
    assert (result.rows, result.summary.counts["all"].without_prediction) == (299, 1)
    assert result.predictions.loc[1, ["pred", "review_flag", "predicted_label"]].isna().all()


def test_the_design_applies_to_items():
    table, values, truth = synthetic()
    design = {"truth": "y", "unit": "well", "fold": "fold", "weight": "w", "by": "w"}
    means = long_table(values.mean(axis=1, keepdims=True), **table[::4][["y", "well", "fold", "w"]])
    plain = heldout.evaluate(means, "classification", **OPTIONS, **design)
    result = evaluate(table.sample(frac=1, random_state=0), **design)
    assert (result.rows, result.units) == (len(truth), 30)
    for key in ("accuracy", "roc_auc", "log_loss"):
        for ours, theirs in (
            (result.metrics, plain.metrics),
            (result.slice("w", 2), plain.slice("w", 2)),
        ):
            assert ours[key].low == pytest.approx(theirs[key].low)
    with pytest.raises(heldout.LeakageError):
        evaluate(table, truth="y", unit="w", fold="fold")


def test_an_item_may_recur_in_each_repetition():
    table = synthetic(30)[0]
    both = pd.concat([table.assign(round=1), table.assign(round=2)])
    result = evaluate(both, truth="y", fold="fold", repeat="round")
    assert (result.rows, result.units) == (60, 30)


def test_calibration_leaves_the_views_own_columns_alone():
    table = synthetic()[0]
    raw, result = (
        evaluate(table, truth="y", fold="fold", calibrate=method)
        for method in (None, "temperature")
    )
    assert result.metrics["log_loss[raw]"] == raw.metrics["log_loss"] != result.metrics["log_loss"]
    assert result.metrics["log_loss[original]"] == raw.metrics["log_loss[original]"]
    assert result.predictions["pred"].equals(raw.predictions["pred"])


@pytest.mark.parametrize("truth", [["--truth", "y"], []])
def test_from_the_command_line_to_a_bundle_that_recomputes(cli, tmp_path, truth):
    table = synthetic(60)[0].sample(frac=1, random_state=0)
    table["item"] = "P" + table["well"].astype(str) + "_00" + table["item"].astype(str) + ".png"
    table.to_csv(tmp_path / "views.csv", index=False)
    flags = ["--id", "item", "--probabilities", "p_*", "--aggregation", "majority_vote", *truth]
    flags += ["--identities", "{plate}_{object}", "--unit", "plate", "--by", "w", "--json"]
    done = cli("evaluate", "tta", tmp_path / "views.csv", *flags, "--out", tmp_path / "run")
    summary = json.loads(done.stdout)
    assert (summary["rows"], summary["units"]) == (60, 6)
    stored = pd.read_parquet(tmp_path / "run" / "predictions.parquet")
    expected = aggregate(table, aggregation="majority_vote", **OPTIONS)
    assert_frame_equal(
        stored[expected.columns], expected, check_dtype=False, check_categorical=False
    )
    cli("validate", tmp_path / "run", "--recompute")
