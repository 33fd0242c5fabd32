"""Small inputs on which evaluation tools have guessed wrongly."""

import numpy as np
import pytest

import heldout
from heldout import InputError
from synthetic import classify


def test_classes_bind_by_name_not_by_column_order():
    table = {"y": ["sick", "healthy"], "p_sick": [0.8, 0.3], "p_healthy": [0.2, 0.7]}
    assert classify(table).metrics["log_loss"].value == pytest.approx(0.2899, abs=1e-4)


def test_the_positive_class_is_named_not_guessed():
    table = {"y": ["no", "yes"], "p": [0.3, 0.6]}
    assert classify(table, probabilities="p", positive="yes").metrics["roc_auc"].value == 1
    assert classify(table, probabilities="p", positive="NO").metrics["roc_auc"].value == 0
    with pytest.raises(InputError, match="Say which with positive"):
        classify(table, probabilities="p")
    with pytest.raises(InputError, match="'maybe' is not among the classes"):
        classify(table, probabilities="p", positive="maybe")


def test_an_absent_class_is_not_scored_as_zero():
    table, options = (
        {"y": list("aab"), "guess": list("aab")},
        {"prediction": "guess", "classes": list("abc")},
    )
    macro = classify(table, **options).metrics["f1_macro"]
    assert macro.value is None
    assert "'c'" in macro.reason
    assert classify(table, absent_classes="skip", **options).metrics["f1_macro"].value == 1


def test_one_class_voids_auc_and_nothing_else():
    metrics = classify({"y": [0, 0, 0], "p": [0.1, 0.4, 0.6]}, probabilities="p").metrics
    assert (metrics["roc_auc"].value, metrics["roc_auc"].reason) == (
        None,
        "there is no positive row",
    )
    assert metrics["accuracy"].value == pytest.approx(2 / 3)


def test_a_one_class_fold_points_to_pooling():
    table = {"y": [0, 0, 0, 1], "p": [0.1, 0.2, 0.3, 0.4], "fold": [1, 1, 2, 2]}
    result = classify(table, probabilities="p", fold="fold")
    assert "1 of the 2 folds" in str(result) and "pool_folds" in str(result)
    alone = classify(table | {"fold": [1, 2, 3, 4]}, probabilities="p", fold="fold")
    assert "pool_folds" in alone.metrics["roc_auc"].reason
    assert (
        classify(table, probabilities="p", fold="fold", pool_folds=True).metrics["roc_auc"].value
        == 1
    )


def test_rounded_rows_are_rescaled_and_others_refused():
    rounded = classify({"y": ["a"], "p_a": [0.33], "p_b": [0.33], "p_c": [0.33]})
    assert rounded.metrics["log_loss"].value == pytest.approx(np.log(3))
    with pytest.raises(InputError, match=r"row 2: the probabilities sum to 0\.5"):
        classify({"y": ["a", "b"], "p_a": [0.5, 0.1], "p_b": [0.5, 0.4]})


def test_logits_are_not_guessed_from_their_range():
    with pytest.raises(InputError, match=r"column 'p', row 2: 2\.0 .*logits.*score"):
        classify({"y": [0, 1], "p": [0.9, 2.0]}, probabilities="p")


def test_a_probability_at_the_threshold_is_positive_and_a_tie_goes_to_the_first_class():
    half = classify({"y": [1], "p": [0.5]}, probabilities="p")
    tied = classify({"y": ["b"], "p_b": [0.5], "p_a": [0.5]})
    assert [result.predictions["predicted_class"][0] for result in (half, tied)] == ["1", "a"]


def test_a_score_gives_labels_only_with_a_threshold():
    table = {"y": [0, 1, 1], "s": [-3, 2, 7]}
    assert set(classify(table, score="s").metrics) == {"roc_auc", "average_precision"}
    assert classify(table, score="s", threshold=5).metrics["sensitivity"].value == 0.5
    with pytest.raises(InputError, match="'accuracy' needs prediction"):
        classify(table, score="s", metric="accuracy")


def test_na_is_a_class_where_a_column_names_it(tmp_path):
    path = tmp_path / "regions.csv"
    path.write_text("y,p_NA,p_None,p_EU\nNA,1,0,0\nNone,0,1,0\nEU,0,0,1\n")
    result = classify(path, report=False)
    assert (result.rows, result.summary.details["classes"]) == (3, ["EU", "NA", "None"])
    loaded = heldout.load(heldout.save(result, tmp_path / "bundle"))
    assert loaded.predictions["y"].tolist() == ["NA", "None", "EU"]
    assert loaded.tables["confusion_counts"]["truth"].tolist() == ["EU", "NA", "None"]


def test_na_is_missing_where_no_class_has_that_name(tmp_path):
    path = tmp_path / "r.csv"
    path.write_text("y,p_a,p_b\na,1,0\nNA,0,1\nb,0,1\n")
    result = classify(path)
    assert (result.rows, result.summary.counts["all"].without_truth) == (2, 1)
    assert "ROWS_WITHOUT_TRUTH" in [finding.code for finding in result.findings]


def test_a_missing_prediction_is_refused_unless_dropped_on_request():
    table = {"y": [0, 1, 1], "p": [0.1, np.nan, 0.8]}
    with pytest.raises(InputError, match=r"row 2: .*'p' is missing.*drop_missing"):
        classify(table, probabilities="p")
    result = classify(table, probabilities="p", drop_missing=True)
    assert (result.rows, result.summary.counts["all"].without_prediction) == (2, 1)


def test_labels_that_differ_by_case_merge_only_where_that_is_clear():
    typed = {"y": ["Cat", "cat", "DOG"], "guess": ["cat", "cat", "dog"]}
    assert classify(typed, prediction="guess").metrics["accuracy"].value == 1
    letters = {"y": ["a", "A"], "guess": ["A", "a"]}
    with pytest.raises(InputError, match="differ only by letter case"):
        classify(letters, prediction="guess")
    assert classify(letters, prediction="guess", classes=["a", "A"]).metrics["accuracy"].value == 0


@pytest.mark.parametrize(
    ("extra", "options", "message"),
    [
        (
            {"y": ["a", "c"]},
            {},
            "column 'y', row 2: the label 'c' is not among the classes 'a', 'b'",
        ),
        ({"p_value": [0.2, 0.3]}, {}, "takes in 'p_value'"),
        ({"p_note": ["ok", "no"]}, {}, "takes in 'p_note'"),
        ({}, {"probabilities": "q_*"}, r"'q_\*' matches no column"),
        ({}, {"truth": "yy"}, "no column 'yy'. Did you mean 'y'"),
        ({}, {"probabilities": "p_*", "logits": "p_*"}, "Keep one"),
        ({}, {"threshold": 0.3}, "threshold needs two classes, and positive"),
        ({}, {"metric": "acuracy"}, "Did you mean 'accuracy'"),
        ({"y": [None, None]}, {}, "no row has both truth and a prediction"),
    ],
)
def test_bad_input_is_named(extra, options, message):
    with pytest.raises(InputError, match=message):
        classify({"y": ["a", "b"], "p_a": [0.9, 0.2], "p_b": [0.1, 0.8], **extra}, **options)


@pytest.mark.parametrize("guess", [[0, 1, 1], [0.2, 0.7, 0.9], [False, True, True]])
def test_predictions_in_other_words_than_the_truth_are_refused(guess):
    table = {"y": ["cat", "dog", "dog"], "guess": guess}
    with pytest.raises(
        InputError, match=r"no predicted class .* is a true one|looks like a probability"
    ):
        classify(table, prediction="guess")
    classes = ["cat", "dog", *guess]
    assert classify(table, prediction="guess", classes=classes).metrics["accuracy"].value == 0
