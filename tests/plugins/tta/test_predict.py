import tarfile

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from PIL import Image
from scipy.special import expit, softmax

import heldout
from heldout import InputError
from heldout_images import DECLARED, STORED, DecodingNotice, Images, record_policy
from heldout_tta import batches, predict

PIXELS = np.random.default_rng(0).integers(0, 256, (12, 4, 6, 3), np.uint8)
ALL = {"rotations": True, "horizontal_flip": True}


def corner(batch):
    """Logits that depend on the orientation and on the channel order."""
    return batch[:, 0, 0] / 64


@pytest.fixture
def folder(tmp_path):
    (folder := tmp_path / "crops").mkdir()
    for number, pixels in enumerate(PIXELS):
        Image.fromarray(pixels[..., ::-1]).save(folder / f"{number:02}.png")
    (folder / ".spacr_crop_format.json").write_text('{"spacr_crop_format": 2}')
    return folder


def test_arrays_folders_and_tars_agree_with_numpy(folder, tmp_path):
    with tarfile.open(tmp_path / "crops.tar", "w") as archive:
        archive.add(folder, ".")
    mean = softmax(PIXELS[:, [0, 0, -1, -1], [0, -1, 0, -1]] / 64, axis=2).mean(axis=1)
    for source in (PIXELS, list(PIXELS), folder, tmp_path / "crops.tar", Images(folder)):
        items = predict(corner, source, output="logits", batch_size=5, **ALL).aggregate()
        assert_allclose(items[["prob_class_0", "prob_class_1", "prob_class_2"]], mean)
        assert set(items["tta_views"]) == {8}
    assert items["path"][3] == "03.png"


def test_channels_first_and_grey():
    last = predict(corner, PIXELS, output="logits", **ALL).values
    moved = np.moveaxis(PIXELS, 3, 1)
    first = predict(lambda x: x[:, :, 0, 0] / 64, moved, output="logits", channels="first", **ALL)
    assert_array_equal(first.values, last)
    assert_array_equal(
        predict(corner, PIXELS[..., 0], output="logits", **ALL).values, last[..., :1]
    )
    with pytest.raises(InputError, match="which axis holds its channels"):
        predict(corner, moved, output="logits")


@pytest.mark.parametrize("switches", [{}, {"enabled": False, **ALL}])
def test_without_transforms_it_is_ordinary_inference(switches):
    items = predict(corner, PIXELS, output="logits", **switches).aggregate()
    assert_allclose(items["pred"], softmax(corner(PIXELS), axis=1).max(axis=1))
    assert_array_equal(items["predicted_label"], corner(PIXELS).argmax(axis=1))
    assert not items["review_flag"].any()


def test_classes_follow_the_models_order():
    named = predict(corner, PIXELS, output="logits", classes=["z", "NA", "a"]).aggregate()
    expected = np.array(["z", "NA", "a"])[corner(PIXELS).argmax(axis=1)]
    assert named["predicted_class"].tolist() == expected.tolist()
    chance = expit(corner(PIXELS)[:, 0] - 2)
    lone = predict(lambda x: chance, PIXELS, output="probabilities", classes=["well", "ill"])
    items = lone.aggregate(threshold=0.3, positive="ill")
    assert_allclose(items["pred"], chance)
    assert_array_equal(items["predicted_class"] == "ill", chance >= 0.3)
    with pytest.raises(InputError, match="positive was settled by predict"):
        lone.aggregate(positive="well")


def test_batches_are_bounded_and_progress_is_reported(monkeypatch, capsys):
    monkeypatch.setattr(batches, "BATCH_BYTES", 3 * PIXELS[0].nbytes)
    steps = []
    mixed = [*PIXELS[:7], PIXELS[7, :2], PIXELS[8]]
    scores = predict(corner, mixed, output="logits", progress=lambda *step: steps.append(step))
    assert steps == [(3, 9), (6, 9), (7, 9), (8, 9), (9, 9)]
    assert_array_equal(scores.values[:, 0], corner(PIXELS[:9]))
    predict(corner, PIXELS, output="logits", progress=True)
    assert "100%" in capsys.readouterr().err


def test_work_in_place_reaches_neither_the_input_nor_other_views():
    buffer = np.empty((12, 3))

    def greedy(batch):
        buffer[:] = corner(batch)
        batch[:] = 0
        return buffer

    pixels = PIXELS.copy()
    scores = predict(
        greedy, pixels, output="logits", transform=lambda x: np.invert(x, out=x), **ALL
    )
    assert_array_equal(pixels, PIXELS)
    assert_array_equal(scores.values, predict(corner, ~PIXELS, output="logits", **ALL).values)


def test_the_checkpoint_decides_the_policy(folder):
    with pytest.warns(DecodingNotice):
        old = predict(corner, folder, output="logits", checkpoint={})
    assert old.decoding == STORED
    assert_array_equal(old.values[:, 0], corner(PIXELS[..., ::-1]))
    for source, policy in ((folder, STORED), (Images(folder, STORED), None)):
        with pytest.raises(InputError, match="policies disagree"):
            predict(corner, source, output="logits", checkpoint=record_policy({}), policy=policy)


def test_every_way_to_give_truth_and_the_bundle(folder, tmp_path):
    scores = predict(corner, folder, output="logits", **ALL)
    truth = dict(zip(scores.ids, np.arange(12) % 3, strict=True))
    reference = pd.DataFrame({"file": list(truth), "y": truth.values()})[::-1]
    result = scores.evaluate("y", reference=reference, id="file", report=False)
    for other in (np.arange(12) % 3, truth, truth.get):
        assert scores.evaluate(other).metrics == result.metrics
    flags = {"id": "path", "logits": "logit_*"}
    from_table = heldout.evaluate(scores.table(), "tta", **flags).predictions
    assert_frame_equal(from_table, scores.evaluate().predictions)
    loaded = heldout.load(heldout.save(result, tmp_path / "run"))
    assert loaded.summary.details["decoding"] == loaded.job().options.decoding == DECLARED
    with pytest.raises(InputError, match="2 entries for 12 images"):
        scores.evaluate([0, 1])
    with pytest.raises(InputError, match=r"no entry for '01\.png'"):
        scores.evaluate({"00.png": 1})


@pytest.mark.parametrize(
    ("model", "settings", "message"),
    [
        (corner, {"output": "probabilities"}, "Image 0, view original: .* not a probability"),
        (lambda x: np.full(len(x), np.nan), {}, "not finite"),
        (lambda x: corner(x)[1:], {}, r"the shape \(11, 3\)"),
        (lambda x: {"logits": x}, {}, "gave a dict"),
        (lambda x: x[:, 0, :, 0], ALL, "4 and then 6 outputs"),
        (corner, {"classes": ["a", "b"]}, "tells 3 classes apart"),
        (corner, {"ids": ["a"] * 12}, "ids repeats 'a'"),
        (corner, {"output": "scores"}, "'logits' or 'probabilities'"),
        (corner, {"batch_size": 0}, "batch_size"),
        (corner, {"images": PIXELS[:0]}, "no images"),
        (corner, {"images": ["a.png"]}, "path of a folder"),
        (corner, {"images": "absent.tar"}, "cannot be read"),
    ],
)
def test_bad_models_and_arguments(model, settings, message):
    with pytest.raises(InputError, match=message):
        predict(model, **{"images": PIXELS, "output": "logits"} | settings)


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


def network(torch, outputs):
    torch.manual_seed(0)
    nn = torch.nn
    layers = [nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.Dropout(), nn.AdaptiveMaxPool2d(1)]
    return nn.Sequential(*layers, nn.Flatten(), nn.Linear(4, outputs))


def test_a_pytorch_module(torch, folder):
    model = network(torch, 3)
    model[1].eval()
    tensor = torch.from_numpy(PIXELS).permute(0, 3, 1, 2) / 255
    found = [predict(model, x, output="logits", rotations=True) for x in (folder, PIXELS, tensor)]
    assert (model.training, model[1].training, model[2].training) == (True, False, True)
    with torch.no_grad():
        turned = [model.eval()(torch.rot90(tensor, turns, (2, 3))) for turns in range(4)]
    for scores in found:
        assert_allclose(scores.values, torch.stack(turned, dim=1), atol=1e-6)


@pytest.mark.parametrize("outputs", [1, 2, 3])
@pytest.mark.parametrize("rule", ["probability_mean", "majority_vote"])
def test_columns_match_spacr(torch, outputs, rule):
    peer = pytest.importorskip("spacr.inference_augmentation")
    generator = torch.Generator().manual_seed(0)
    tensor = torch.randn(200, 3, 4, 6, dtype=torch.float64, generator=generator)

    def model(batch):
        return batch[:, :outputs, 0, 0] + batch[:, :outputs, 1, 1]

    settings = {"tta_rotations": True, "tta_vertical_flip": True, "tta_aggregation": rule}
    pred, label, others = peer.predict_augmented(model, tensor, settings | {"score_threshold": 0.4})
    scores = predict(model, tensor, output="logits", rotations=True, vertical_flip=True)
    items = scores.aggregate(aggregation=rule, threshold=0.4 if outputs < 3 else None)
    for name, values in {"pred": pred, "predicted_label": label, **others}.items():
        assert_allclose(items[name], values, atol=1e-6, err_msg=name)


@pytest.mark.parametrize(
    ("images", "move"),
    [
        (PIXELS.repeat(2, axis=1), lambda image: np.moveaxis(image, 2, 0)),
        (PIXELS[..., 0], lambda image: image[None]),
    ],
)
def test_a_transform_may_not_move_the_channels(images, move):
    with pytest.raises(InputError, match="Keep the channels last"):
        predict(corner, images, output="logits", transform=move, **ALL)


def test_pillow_images_go_through_the_policy_that_is_recorded():
    deep = [Image.fromarray(np.full((2, 2), 32768, np.uint16))]
    for policy, level in ((DECLARED, 128), (STORED, 255)):
        scores = predict(corner, deep, output="logits", policy=policy)
        assert (scores.decoding, scores.values.tolist()) == (policy, [[[level / 64] * 3]])
    with pytest.raises(InputError, match="palette indices"):
        predict(corner, [Image.fromarray(PIXELS[0]).convert("P")], output="logits")


def test_a_series_of_truth_is_joined_on_ids_but_not_on_positions(folder):
    named, plain = (predict(corner, source, output="logits") for source in (folder, PIXELS))
    right = named.aggregate()["predicted_label"].to_numpy()
    by_path = pd.Series(right, named.ids).sample(frac=1, random_state=0)
    assert named.evaluate(by_path).metrics["accuracy"].value == 1
    shuffled_index = pd.Series(right, np.arange(len(right))[::-1])
    assert plain.evaluate(shuffled_index).metrics["accuracy"].value == 1
