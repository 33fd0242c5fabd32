"""Decoding synthetic crops from a tar archive, and training on them."""

import io
import tarfile
import tempfile
from pathlib import Path

import numpy as np
from harness import Race
from PIL import Image
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.naive_bayes import GaussianNB

import heldout
from heldout_images import Images


def write_crops(path, count, side):
    """Noisy bright discs on black, like masked cells. A hundred distinct ones recur."""
    generator, files = np.random.default_rng(0), []
    distance = np.hypot(*np.mgrid[-1 : 1 : side * 1j, -1 : 1 : side * 1j])[..., None]
    for _ in range(100):
        disc = distance < generator.uniform(0.5, 1)
        pixels = generator.poisson(disc * generator.uniform(20, 180, 3) * np.exp(-distance))
        Image.fromarray(pixels.astype(np.uint8)).save(png := io.BytesIO(), "PNG")
        files.append(png.getvalue())
    with tarfile.open(path, "w") as archive:
        for number in range(count):
            member, data = tarfile.TarInfo(f"plate1_A01_1_{number}.png"), files[number % 100]
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))


def pillow_loop(path):
    with tarfile.open(path) as archive:
        for member in archive:
            image = Image.open(io.BytesIO(archive.extractfile(member).read()))
            yield member.name, np.asarray(image.convert("RGB"))


def centres(crops):
    """Each side keeps one row of each crop, as a model would keep only its output."""
    return [(name, pixels[len(pixels) // 2].tobytes()) for name, pixels in crops]


def same(ours, theirs):
    assert ours == theirs


def race(folder, count, side, target):
    write_crops(path := Path(folder) / f"{count}-{side}.tar", count, side)
    return Race(
        f"Decode {count:,} PNG crops of {side} × {side} from a tar",
        lambda: centres(Images(path)),
        "tarfile and Pillow loop",
        lambda: centres(pillow_loop(path)),
        target,
        same,
    )


def training(folder, count, side):
    write_crops(path := Path(folder) / "training.tar", count, side)
    names = [f"plate1_A01_1_{number}.png" for number in range(count)]
    table = {"crop": names, "y": np.arange(count) % 2, "fold": np.arange(count) % 100 // 20}
    options = {"truth": "y", "id": "crop", "fold": "fold", "images": path, "model": GaussianNB()}
    options["training_scores"] = False  # which the loop does not make

    def loop():
        pixels = np.array([crop.ravel() for _, crop in pillow_loop(path)]) / 255
        folds = PredefinedSplit(table["fold"])
        return cross_val_predict(GaussianNB(), pixels, table["y"], cv=folds, method="predict_proba")

    def agree(ours, theirs):
        accuracy = np.mean(theirs.argmax(axis=1) == table["y"])
        np.testing.assert_allclose(ours.metrics["accuracy"].value, accuracy, atol=0.011)

    return Race(
        f"Train on {count:,} crops of {side} × {side} in 5 folds",
        lambda: heldout.train(table, "classification", **options),
        "Pillow loop and cross_val_predict",
        loop,
        1,
        agree,
    )


def races():
    with tempfile.TemporaryDirectory() as folder:
        for side in (32, 64, 224):
            yield race(folder, 10_000, side, 1)
        yield race(folder, 1000, 64, 1)
        yield training(folder, 10_000, 32)
