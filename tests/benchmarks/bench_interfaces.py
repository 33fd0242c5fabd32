"""Whole commands and configs, from a new process to printed results, on synthetic predictions."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from bench_classification import predictions
from harness import Race

HELDOUT = Path(sys.executable).with_name("heldout")
PEER = """
import json, sys
import pandas as pd
from sklearn import metrics as sk
table = pd.read_csv(sys.argv[1], engine="pyarrow")
truth, matrix = table["y"].to_numpy(), table.filter(like="p_").to_numpy()
label = matrix.argmax(axis=1)
sk.precision_recall_fscore_support(truth, label), sk.matthews_corrcoef(truth, label)
sk.jaccard_score(truth, label, average="macro"), sk.brier_score_loss(truth, matrix)
sk.log_loss(truth, matrix), sk.balanced_accuracy_score(truth, label)
print(json.dumps(sk.roc_auc_score(truth, matrix, multi_class="ovr")))
"""
CONFIG = (
    'task = "classification"\ntable = "t.csv"\ntruth = "y"\nprobabilities = "p_*"\nunit = "unit"\n'
)


def command(*words):
    return lambda: subprocess.run(words, capture_output=True, check=True, text=True).stdout


def same_auc(ours, theirs):
    np.testing.assert_allclose(json.loads(ours)["metrics"]["roc_auc"]["value"], json.loads(theirs))


def races():
    with tempfile.TemporaryDirectory() as folder:
        table, config = Path(folder, "t.csv"), Path(folder, "c.toml")
        config.write_text(CONFIG)
        flags = ["--truth=y", "--probabilities=p_*", "--unit=unit", "--json"]
        by_flags, by_config = (
            command(HELDOUT, "evaluate", "classification", table, *flags),
            command(HELDOUT, "run", config, "--json"),
        )
        script = command(sys.executable, "-c", PEER, table)
        for rows, classes in ((1000, 3), (1_000_000, 10)):
            frame = predictions(rows, classes, 40)[0]
            frame.assign(unit="subject " + frame["unit"].astype(str)).to_csv(table, index=False)
            shape, target = f"a CSV of {rows:,} rows × {classes} classes", 1 if rows == 1000 else 2
            if rows == 1000:
                peer = command(sys.executable, "-c", "import sklearn.metrics")
                yield Race(
                    f"`heldout evaluate`, {shape}", by_flags, "`import sklearn.metrics`", peer, 1
                )
            else:
                yield Race(
                    f"`heldout evaluate`, {shape}",
                    by_flags,
                    "a pandas and scikit-learn script",
                    script,
                    target,
                    same_auc,
                )
            yield Race(
                f"`heldout run`, {shape}",
                by_config,
                "a pandas and scikit-learn script",
                script,
                target,
                same_auc,
            )
