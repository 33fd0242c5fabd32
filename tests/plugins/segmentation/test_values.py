"""Segmentation's values, against other implementations and worked examples."""

import numpy as np
import pandas as pd
import pytest
from scipy import ndimage
from sklearn.metrics import f1_score, jaccard_score

import heldout
from heldout.testing import checks
from synthetic_masks import balls, cases

MASKS = {"truth": "true", "prediction": "predicted"}
GRIDS = [((30, 41), (0.5, 1.3)), ((14, 22, 25), (2.5, 0.8, 0.7))]


def evaluate(table=None, **options):
    return heldout.evaluate(
        table, "segmentation", **(MASKS if table is not None else {}), **options
    )


def values(metrics):
    return {key: estimate.value for key, estimate in metrics.items()}


def codes(result):
    return {finding.code: finding.message for finding in result.findings}


def rough(shape):
    """With specks and holes, and touching the image's edge."""
    generator = np.random.default_rng(1)
    true, predicted = balls(generator, shape, 2)
    specks = generator.random(shape) < 0.02
    predicted[specks] = generator.integers(0, 3, specks.sum())
    true[:3, :5] = 1
    return true, predicted


@pytest.mark.parametrize(("shape", "spacing"), GRIDS)
def test_a_case_matches_scikit_learn_and_a_distance_transform(shape, spacing):
    true, predicted = rough(shape)
    asked = "surface_dice(tolerance=1.45)"
    found = values(
        evaluate(truth=[true], prediction=[predicted], spacing=spacing, also=asked).metrics
    )
    for label in (1, 2):
        solids = true == label, predicted == label
        edges = [solid & ~ndimage.binary_erosion(solid) for solid in solids]
        maps = [ndimage.distance_transform_edt(~edge, spacing) for edge in edges]
        distances = np.append(maps[0][edges[1]], maps[1][edges[0]])
        expected = {
            "dice": f1_score(*map(np.ravel, solids)),
            "iou": jaccard_score(*map(np.ravel, solids)),
            "hausdorff95": np.percentile(distances, 95),
            "surface_distance": distances.mean(),
            asked: np.mean(distances <= 1.45),
        }
        assert {name: found[f"{name}[{label}]"] for name in expected} == pytest.approx(expected)


@pytest.mark.parametrize(("shape", "spacing"), GRIDS)
def test_a_case_matches_medpy(shape, spacing):
    medpy = pytest.importorskip("medpy.metric.binary")
    true, predicted = rough(shape)
    found = values(evaluate(truth=[true], prediction=[predicted], spacing=spacing).metrics)
    for label in (1, 2):
        pair = predicted == label, true == label
        assert found[f"dice[{label}]"] == pytest.approx(medpy.dc(*pair))
        assert found[f"iou[{label}]"] == pytest.approx(medpy.jc(*pair))
        assert found[f"hausdorff95[{label}]"] == pytest.approx(medpy.hd95(*pair, spacing))
        assert found[f"surface_distance[{label}]"] == pytest.approx(medpy.assd(*pair, spacing))


@pytest.mark.parametrize(
    ("true", "predicted", "expected"),
    [("aabb", "abbb", 7 / 12), ("aabbab", "ababab", 0.5), ("aabb", "aaaa", 0.25)],
)
def test_the_mean_iou_of_hypermodr(true, predicted, expected):
    truth, prediction = ([[["ab".index(x) for x in text]]] for text in (true, predicted))
    result = evaluate(truth=truth, prediction=prediction, classes=[0, 1])
    assert result.metrics["iou"].value == pytest.approx(expected)


def test_missed_and_invented_structures_count_and_absent_ones_do_not():
    some, none = np.pad(np.ones((2, 2), int), ((2, 2), (3, 3))), np.zeros((6, 8), int)
    result = evaluate(
        truth=[some, some, none, none],
        prediction=[some, none, some, none],
        spacing="2,2",
        classes=[1, 7],
        also="surface_dice(tolerance=100)",
    )
    found = values(result.metrics)
    assert found["dice"] == found["dice[1]"] == pytest.approx(1 / 3)
    assert found["surface_dice(tolerance=100)[1]"] == pytest.approx(1 / 3)
    assert found["hausdorff95[1]"] == found["surface_distance"] == pytest.approx(40 / 3)
    assert found["dice[7]"] is None and "no mask" in result.metrics["dice[7]"].reason
    counts = result.tables["structures"][["in_both", "missed", "invented", "in_neither"]]
    assert counts.to_numpy().tolist() == [[1, 1, 1, 1], [0, 0, 0, 4]]
    assert {"MISSED_STRUCTURES", "INVENTED_STRUCTURES", "ABSENT_STRUCTURES"} <= set(codes(result))
    assert result.metrics["hausdorff95"].low is not None
    assert "too rare to show" in evaluate(cases()).metrics["hausdorff95"].reason
    assert list(result.tables["worst_cases"]["case"]) == ["row 2", "row 3", "row 1"]


@pytest.mark.parametrize("label", [255, -1])
def test_voxels_without_truth_do_not_count(label):
    true, predicted = np.array([[1, 1, label, label, 0]]), np.array([[1, 0, 1, 1, 0]])
    result = evaluate(truth=[true], prediction=[predicted], ignore=label)
    assert result.metrics["dice"].value == pytest.approx(2 / 3)
    assert result.baselines[0].baseline == pytest.approx(2 * 2 / (2 + 3))


def test_an_undeclared_255_is_pointed_out():
    result = evaluate(truth=[[[1, 255]]], prediction=[[[1, 0]]])
    assert "POSSIBLE_IGNORE_LABEL" in codes(result)


def test_a_single_slice_has_the_surface_of_an_image():
    true, predicted = rough((30, 41))
    flat = evaluate(truth=[true], prediction=[predicted], spacing=(1, 2))
    deep = evaluate(truth=[true[None]], prediction=[predicted[None]], spacing=(9, 1, 2))
    assert values(deep.metrics) == values(flat.metrics)


def test_slices_folds_weights_and_units():
    table = cases()
    pairs = zip(table["true"], table["predicted"], strict=True)
    each = np.array([f1_score(a.ravel(), b.ravel(), labels=[1, 2], average=None) for a, b in pairs])
    result = evaluate(table, unit="patient", by="site", fold="fold", weight="w")
    assert (result.rows, result.units, result.leakage.status) == (12, 6, "passed")
    dice = result.metrics["dice"]
    assert dice.low < dice.value == pytest.approx(np.average(each.mean(1), weights=table["w"]))
    north = np.average(each[::2, 1], weights=table["w"][::2])
    assert result.slice("site", "north")["dice[2]"].value == pytest.approx(north)
    assert result.predictions["dice of 1"].to_numpy() == pytest.approx(each[:, 0])
    with pytest.raises(heldout.LeakageError):
        evaluate(table, unit="site", fold="fold")


def test_every_way_of_giving_arrays_agrees():
    table = cases()
    expected = evaluate(table, unit="name", spacing="1,2").metrics
    frame = pd.DataFrame(table).assign(size="1x2")
    assert evaluate(frame, unit="name", spacing="size").metrics == expected
    arrays = {"truth": table["true"], "prediction": [x.astype(float) for x in table["predicted"]]}
    assert evaluate(**arrays, unit=table["name"], spacing=[(1, 2)] * 12).metrics == expected
    stacks = {side: np.stack(table[name][::3]) for side, name in MASKS.items()}
    assert evaluate(**stacks).metrics == evaluate(frame[::3]).metrics


def test_only_overlap_skips_the_surfaces():
    result = evaluate(cases(), metric="dice")
    assert result.metrics["dice"] == evaluate(cases()).metrics["dice"]
    assert not any("hausdorff" in name for name in result.predictions)


def test_a_missing_prediction_is_refused_unless_it_is_not_scored():
    table = cases() | {"split": ["train"] * 2 + ["test"] * 10}
    table["predicted"][0] = None
    with pytest.raises(heldout.InputError, match=r"row 1.*predicted mask is missing"):
        evaluate(table)
    assert (evaluate(table, drop_missing=True).rows, evaluate(table, split="split").rows) == (
        11,
        10,
    )


def test_compare_pairs_the_cases():
    good = evaluate(cases(), id="name")
    worse = pd.DataFrame(cases(error=3))[::-1]
    bad = evaluate(worse.assign(true=[np.asfortranarray(x, int) for x in worse["true"]]), id="name")
    gaps = heldout.compare(good, bad).differences
    for key in ("dice", "hausdorff95[2]"):
        assert gaps[key].value == pytest.approx(good.metrics[key].value - bad.metrics[key].value)
    assert gaps["dice"].verdict == "better"


def test_compare_counts_a_label_that_one_model_invents():
    table = cases()
    table["predicted"][0][0, 0] = 3
    one, other = evaluate(cases()), evaluate(table)
    for first, second in ((one, other), (other, one)):
        gaps = heldout.compare(first, second).differences
        assert "dice" in gaps
        for key, gap in gaps.items():
            assert gap.value == pytest.approx(first.metrics[key].value - second.metrics[key].value)


def test_compare_refuses_another_truth_spacing_or_choice_of_labels():
    moved = cases()
    moved["true"][4] = np.roll(moved["true"][4], 1, axis=0)  # with the same sizes
    first = evaluate(cases(), spacing="1,1")
    for other, message in (
        (evaluate(moved, spacing="1,1"), "different truth, first at scored row 5"),
        (evaluate(cases(), spacing="1,2"), "same options for spacing"),
        (evaluate(cases(), spacing="1,1", classes=1), "no metric in common"),
    ):
        with pytest.raises(heldout.InputError, match=message):
            heldout.compare(first, other)


SQUARE = np.eye(4, dtype=int)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"prediction": [SQUARE[:3]]}, r"row 1.*shapes \(4, 4\) and \(3, 4\)"),
        ({"prediction": [SQUARE * 0.7]}, "probabilities into labels"),
        ({"prediction": [SQUARE * 255]}, "same label in both"),
        ({"prediction": [SQUARE, SQUARE]}, "1 true and 2 predicted"),
        ({"prediction": [[[1], [1, 0]]]}, "differ in length"),
        ({"prediction": None}, "both truth and prediction"),
        ({"truth": [-SQUARE]}, "name it with ignore"),
        ({"truth": [0, 1], "prediction": [1, 1]}, "task classification"),
        ({"truth": SQUARE, "prediction": SQUARE}, r"truth=\[mask\]"),
        (dict.fromkeys(MASKS, (np.stack([SQUARE, 1 - SQUARE]),)), "plane for each class"),
        (dict.fromkeys(MASKS, (np.arange(400).reshape(20, 20),)), "over 200 labels"),
        (dict.fromkeys(MASKS, (0 * SQUARE,)), "other than background"),
        ({"spacing": (1, 1, 1)}, "size for each axis"),
        ({"spacing": (1, 0)}, "positive size"),
        ({"spacing": "fine"}, "spacing: cannot use"),
        ({"classes": 1, "ignore": 1}, "both classes and ignore"),
        ({"also": "surface_dice"}, "tolerance"),
        ({"also": "surface_dice(tolerance=wide)"}, "needs a distance"),
    ],
)
def test_bad_input_is_refused(options, message):
    with pytest.raises(heldout.InputError, match=message):
        evaluate(**{"truth": [SQUARE], "prediction": [SQUARE]} | options)


def test_measured_cases_can_be_evaluated_again_but_not_at_a_new_tolerance():
    first = evaluate(cases())
    assert heldout.evaluate(first.predictions, "segmentation").metrics == first.metrics
    with pytest.raises(heldout.InputError, match="not measured at the tolerance 3"):
        heldout.evaluate(first.predictions, "segmentation", also="surface_dice(tolerance=3)")


WORSE = evaluate(cases(error=3), unit="patient").predictions


@pytest.mark.parametrize(
    "check", checks("segmentation", cases(), **MASKS, unit="patient", worse=WORSE)
)
def test_conforms(check):
    check()
