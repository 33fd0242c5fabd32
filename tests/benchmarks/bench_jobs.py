"""Whole jobs on the command line, from a new process to saved results."""

import json
import sys
import tempfile
from itertools import count
from pathlib import Path

import numpy as np
from bench_classification import predictions
from bench_interfaces import HELDOUT, command
from harness import Race

VOWELS = Path(__file__).parents[2] / "docs/examples/vowels.csv"


def _readme(folder, outs):
    flags = ["--truth=vowel", "--prediction=guess", "--unit=speaker", "--fold=fold", "--json"]

    def agree(ours, theirs):
        accuracy = json.loads(ours)["metrics"]["accuracy"]["value"]
        np.testing.assert_allclose(accuracy, float(theirs.split()[0]))

    return Race(
        "The README's job, with its bundle and report",
        lambda: command(HELDOUT, "evaluate", "classification", VOWELS, *flags, next(outs))(),
        "a script with scikit-learn and matplotlib",
        command(sys.executable, "readme_peer.py", VOWELS, folder),
        2,
        agree,
    )


def _matrix(folder, outs, runs):
    predictions(1000, 3, 40)[0].to_csv(folder / "t.csv", index=False)
    keys = 'task = "classification"\ntable = "t.csv"\ntruth = "y"\nprobabilities = "p_*"\n'
    (folder / "one.toml").write_text(keys)
    (folder / "all.toml").write_text(f"{keys}[matrix]\nbins = {list(range(5, 5 + runs))}\n")
    return Race(
        f"A matrix of {runs} small runs, with reports",
        lambda: command(HELDOUT, "run", folder / "all.toml", next(outs))(),
        f"{runs} commands",
        lambda: command(HELDOUT, "run", folder / "one.toml", next(outs))(),
        3,
        peer_calls=runs,
    )


def races():
    with tempfile.TemporaryDirectory() as name:
        outs = (f"--out={name}/{number}" for number in count())
        yield _readme(Path(name), outs)
        yield _matrix(Path(name), outs, 20)
