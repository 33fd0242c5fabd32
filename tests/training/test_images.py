"""Train from crops."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import PredefinedSplit, cross_val_predict

import heldout
import heldout_tta
from bundle_edits import checked
from heldout_images import decoding
from training.support import scored


@pytest.fixture(autouse=True)
def crops(tmp_path, monkeypatch):
    """16-bit crops, which the two policies decode differently."""
    monkeypatch.chdir(tmp_path)
    generator, rows = np.random.default_rng(0), []
    for number in range(48):
        label, well = ("dim", "lit")[number % 2], number // 4
        path = Path(f"crops/{label}/p1_A{well + 1:02}_1_1_{number}.png")
        path.parent.mkdir(parents=True, exist_ok=True)
        pixels = generator.normal(20_000 + 4000 * (number % 2), 6000, (6, 6)).clip(300)
        Image.fromarray(pixels.astype(np.uint16)).save(path)
        rows.append({"path": path.as_posix(), "y": label, "fold": well % 3})
    shutil.make_archive("crops", "gztar", "crops")
    return pd.DataFrame(rows).sort_values("path", ignore_index=True)


def train(table, **keywords):
    defaults = {"truth": "y", "id": "path", "images": "path", "model": "logistic", "report": False}
    return heldout.train(
        table, "classification", fold="fold", identities="spacr", **defaults | keywords
    )


def flattened(table):
    grey = np.array([np.asarray(Image.open(path)) >> 8 for path in table["path"]])
    return grey.repeat(3).reshape(len(table), -1) / 255


@pytest.mark.parametrize("images", ["path", "crops", "crops.tar.gz"])
def test_a_scikit_learn_model_gets_flattened_pixels_decoded_once(crops, images, monkeypatch):
    opened, original = [], decoding.open_image
    monkeypatch.setattr(decoding, "open_image", lambda data: opened.append(1) or original(data))
    result = train(crops, images=images)
    expected = cross_val_predict(
        LogisticRegression(),
        flattened(crops),
        crops["y"],
        cv=PredefinedSplit(crops["fold"]),
        method="predict_proba",
    )
    assert scored(result, key="path")["probability_lit"].tolist() == pytest.approx(
        expected[:, 1], abs=1e-3
    )
    assert (len(opened), result.units, result.leakage.status) == (48, 12, "passed")
    assert checked(heldout.save(result, "run"), recompute=True).valid


class Spy(LogisticRegression):
    seen = ()

    def fit(self, X, y):
        Spy.seen += ((X, y),)
        return super().fit(X, y)


def test_copies_are_made_after_the_split_for_training_rows_alone(crops):
    result = train(crops, model=Spy(), augment="orientations")
    own = crops[crops["fold"] != 0]
    images = flattened(own).reshape(-1, 6, 6, 3)
    turned = (np.rot90(x, turns, (1, 2)) for x in (images, images[:, ::-1]) for turns in range(4))
    expected = {
        (x.astype("f4").tobytes(), y)
        for batch in turned
        for x, y in zip(batch, own["y"], strict=True)
    }
    assert {(x.tobytes(), y) for x, y in zip(*Spy.seen[0], strict=True)} == expected
    assert (result.rows, len(expected)) == (48, 8 * 32)


def test_a_saved_fit_records_its_policy_and_predict_obeys_it(crops, cli):
    train(crops, save_fit="new")
    train(crops, save_fit="old", decoding="stored_pil_v1")
    assert (
        json.loads(Path("old/fit.json").read_text())["inputs"]["images"]["decoding"]
        == "stored_pil_v1"
    )
    assert heldout.load_fit("old").predict(crops)["probability_lit"].nunique() == 1  # all white
    fit, model = heldout.load_fit("new"), LogisticRegression().fit(flattened(crops), crops["y"])
    expected = pytest.approx(model.predict_proba(flattened(crops))[:, 1], abs=1e-3)
    for found in (
        fit.predict(crops),
        fit.predict("crops"),
        fit.predict(crops, images="crops.tar.gz"),
    ):
        assert found["probability_lit"].tolist() == expected
    assert [
        x["probability_lit"] for x in json.loads(cli("predict", "new", "crops", "--json").stdout)
    ] == expected


def test_a_saved_fit_runs_with_test_time_augmentation(crops):
    train(crops, save_fit="fit")
    fit = heldout.load_fit("fit")
    scores = heldout_tta.predict(fit, "crops", rotations=True)
    assert (scores.decoding, scores.values.shape) == ("declared_uint8_v1", (48, 4, 2))
    assert scores.values[:, 0, 1] == pytest.approx(
        fit.predict("crops")["probability_lit"], abs=1e-6
    )
    assert scores.aggregate()["pred"].tolist() == pytest.approx(
        scores.values[..., 1].mean(axis=1), abs=1e-6
    )


def test_a_skorch_model_gets_image_tensors(crops):
    torch, skorch = pytest.importorskip("torch"), pytest.importorskip("skorch")
    torch.manual_seed(0)
    layers = (torch.nn.Conv2d(3, 2, 6), torch.nn.Flatten(), torch.nn.Softmax(1))
    model = skorch.NeuralNetClassifier(
        torch.nn.Sequential(*layers), max_epochs=40, train_split=None, verbose=0, lr=0.05
    )
    assert train(crops, model=model, augment="orientations").metrics["roc_auc"].value > 0.8


def test_paths_start_beside_the_table_or_at_root(crops, cli, monkeypatch):
    crops.to_csv("t.csv", index=False)
    Path("run.toml").write_text(
        'task = "classification"\ntable = "t.csv"\ntruth = "y"\nid = "path"\nreport = false\n'
        '[training]\nmodel = "logistic"\nimages = "crops"'
    )
    monkeypatch.chdir("crops")
    assert train("../t.csv").metrics == train(crops, root="..").metrics
    cli("run", "../run.toml")


def test_bad_images_are_refused_by_name(crops):
    with pytest.raises(heldout.InputError, match=r"p1_A01_1_1_99\.png names no single image"):
        train(crops.replace(crops["path"][0], "p1_A01_1_1_99.png"), images="crops")
    Image.new("L", (6, 7)).save(crops["path"][5])
    with pytest.raises(heldout.InputError, match="takes one size"):
        train(crops)


def test_equal_images_on_both_sides_are_noticed(crops):
    shutil.copy(
        crops[crops["fold"] == 0]["path"].iloc[0], crops[crops["fold"] == 1]["path"].iloc[0]
    )
    assert "POSSIBLE_COPIES" in {finding.code for finding in train(crops).findings}


def test_augmentation_of_a_fit_keeps_its_positive_class_and_threshold(crops):
    train(crops, positive="dim", threshold=0.999, save_fit="fit")
    fit = heldout.load_fit("fit")
    own = fit.predict("crops").set_index("path")
    items = heldout_tta.predict(fit, "crops").aggregate().set_index("path").loc[own.index]
    assert items["pred"].tolist() == pytest.approx(own["probability_dim"].tolist())
    assert items["predicted_class"].tolist() == own["predicted_class"].tolist()
