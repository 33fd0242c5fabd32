"""Whole jobs on the command line, from a new process to its results."""

import json
import sys
import tempfile
from dataclasses import replace
from itertools import count
from pathlib import Path

import numpy as np
from bench_classification import predictions
from bench_interfaces import HELDOUT, READ, command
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


SCRIPTS = {
    "split": "from sklearn.model_selection import StratifiedGroupKFold\n"
    "for k, (_, rows) in enumerate(StratifiedGroupKFold().split(t, t.y, t.unit)):\n"
    "    t.loc[rows, 'f'] = k\n"
    "t[['unit', 'f']].to_parquet(path + '.parquet')",
    "audit": "print((t.groupby('unit').fold.nunique() > 1).sum())",
    "compare": "from scipy.stats import bootstrap\n"
    "gaps = ((t.p_0 - t.y) ** 2 - (t.p_1 - t.y) ** 2).groupby(t.unit).agg(['sum', 'size'])\n"
    "ratio = lambda a, b, axis: a.sum(axis) / b.sum(axis)\n"
    "print(bootstrap(gaps.to_numpy().T, ratio, paired=True, n_resamples=1000, batch=100))",
    "run": "from sklearn.linear_model import LogisticRegression\n"
    "from sklearn.model_selection import GroupKFold, cross_val_predict\n"
    "from bench_classification import scikit_learn\n"
    "p = cross_val_predict(LogisticRegression(), t[['p_0', 'p_1']], t.y, groups=t.unit,\n"
    "    cv=GroupKFold(), method='predict_proba')\n"
    "print(scikit_learn(t.y.to_numpy(), p))",
}
TRAINING = """task = "classification"
table = "t.csv"
truth = "y"
unit = "unit"
training = { features = ["p_0", "p_1"], model = "logistic" }
"""


def _commands(folder, outs, rows):
    table, path = predictions(rows, 3, rows // 50)[0], folder / "t.csv"
    table.assign(fold=table["unit"] % 5).to_csv(path, index=False)
    (folder / "train.toml").write_text(TRAINING)
    wide = ["--task=regression", "--truth=y", "--prediction=p_{model}", "--metric=mse"]
    ours = {
        "split": lambda: [path, "--unit=unit", "--stratify=y", next(outs)],
        "audit": lambda: [path, "--unit=unit", "--fold=fold"],
        "compare": lambda: [path, "--unit=unit", *wide],
        "run": lambda: [folder / "train.toml"],
    }
    for name, words in ours.items():
        yield Race(
            f"`heldout {name}`{', training' * (name == 'run')}, {rows:,} rows",
            lambda name=name, words=words: command(HELDOUT, name, *words())(),
            "a script",
            command(sys.executable, "-c", READ + SCRIPTS[name], path),
            1 if rows == 1000 else 2,
        )


def races():
    with tempfile.TemporaryDirectory() as name:
        outs = (f"--out={name}/{number}" for number in count())
        yield (readme := _readme(Path(name), outs))
        floor = command(sys.executable, "-c", "import pandas, scipy.special, matplotlib.figure")
        yield replace(
            readme, work="Floor: load pandas, SciPy and matplotlib", ours=floor, agree=None
        )
        yield _matrix(Path(name), outs, 20)
        for rows in (1000, 1_000_000):
            yield from _commands(Path(name), outs, rows)
