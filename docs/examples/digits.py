"""Train a small network on digit images, then go from a tar of held-out images to a bundle.

The images are scikit-learn's copy of the UCI Optical Recognition of Handwritten Digits data, by
E. Alpaydin. Run it as: python docs/examples/digits.py NEW_FOLDER
"""

import io
import json
import sys
import tarfile
from pathlib import Path

import numpy as np
from PIL import Image
from sklearn.datasets import load_digits
from sklearn.neural_network import MLPClassifier

import heldout
import heldout_images
import heldout_tta

DIGITS = [0, 1, 3, 4, 7, 8]  # no turn or mirror makes one of these another, as it would 6 and 9
SWITCHES = {"rotations": True, "horizontal_flip": True}


def pack(path, images, labels):
    """Store 16-bit PNGs, as a microscope would, in a folder for each class."""
    with tarfile.open(path, "w") as archive:
        for number, (image, label) in enumerate(zip(images, labels, strict=True)):
            Image.fromarray((image * 4095).astype(np.uint16)).save(png := io.BytesIO(), "PNG")
            member = tarfile.TarInfo(f"{label}/{number:04}.png")
            member.size = png.tell()
            archive.addfile(member, io.BytesIO(png.getvalue()))


def class_of(name):
    return name.partition("/")[0]


def features(batch):
    return batch[..., 0].reshape(len(batch), -1) / 255


out = Path(sys.argv[1])
out.mkdir(parents=True)
digits = load_digits()
kept = np.isin(digits.target, DIGITS)
images, labels = digits.images[kept], digits.target[kept]
pack(out / "train.tar", images[:500], labels[:500])
pack(out / "test.tar", images[500:], labels[500:])

# Train on every view of the decoded images, and record how they were decoded.
policy = heldout_images.training_policy()
names, crops = zip(*heldout_images.Images(out / "train.tar", policy), strict=True)
views = heldout_tta.views(**SWITCHES)
turned = np.concatenate([view.apply(np.stack(crops), axes=(1, 2)) for view in views])
network = MLPClassifier(48, learning_rate_init=0.01, tol=0.01, n_iter_no_change=3, random_state=0)
network.fit(features(turned), [class_of(name) for name in names] * len(views))
(out / "model.json").write_text(json.dumps(heldout_images.record_policy({}, policy)))

# Predict under the recorded policy.
scores = heldout_tta.predict(
    lambda batch: network.predict_proba(features(batch)),
    out / "test.tar",
    output="probabilities",
    classes=network.classes_,
    checkpoint=json.loads((out / "model.json").read_text()),
    **SWITCHES,
)
result = scores.evaluate(truth=class_of)
heldout.save(result, out / "bundle")

for key in ("accuracy[original]", "accuracy", "flagged_share", "error_flagged", "error_unflagged"):
    print(f"{key:20} {result.metrics[key]}")
gain = result.summary.differences["accuracy[original]"]
print(f"{'gain in accuracy':20} {gain.value:.4f} ({gain.low:.4f} to {gain.high:.4f})")
