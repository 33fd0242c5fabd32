"""Whole commands and configs, from a new process to printed results, on synthetic predictions.

Each peer is a script that reads the same file with pandas, and calls what the task's own
benchmark calls.
"""

import json
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from bench_classification import predictions
from bench_reconstruction import spectra
from bench_regression import catalogue
from bench_survival import follow_up
from bench_tta import view_table
from harness import Race

HELDOUT = Path(sys.executable).with_name("heldout")
READ = (
    "import sys, pandas as pd; path = sys.argv[1]\n"
    "t = pd.read_csv(path, engine='pyarrow') if path.endswith('csv') else pd.read_parquet(path)\n"
)


def classifier(rows):
    table = predictions(rows, 10, 40)[0]
    return table.assign(unit="subject " + table["unit"].astype(str))


def bands(rows):
    sides = spectra(rows // 10, 100).items()
    return pd.concat([pd.DataFrame(x).add_prefix(f"{side}_") for side, x in sides], axis=1)


# Per task: its table, that table's format, the options, the metric to agree on, and the peer.
TASKS = {
    "classification": (
        classifier,
        "csv",
        {"truth": "y", "probabilities": "p_*", "unit": "unit"},
        "roc_auc",
        "from bench_classification import scikit_learn\n"
        "print(scikit_learn(t['y'].to_numpy(), t.filter(like='p_').to_numpy())['roc_auc'])",
    ),
    "regression": (
        lambda rows: catalogue(2 * rows, 1, 0).dropna().head(rows),
        "csv",
        {"truth": "y_0", "prediction": "mu_0", "uncertainty": "s_0"},
        "rmse",
        "from bench_regression import with_intervals; print(with_intervals(t)['rmse'])",
    ),
    "survival": (
        lambda rows: pd.DataFrame(follow_up(rows)),
        "csv",
        {"time": "time", "event": "event", "risk": "risk"},
        "concordance",
        "from lifelines.utils import concordance_index as c\n"
        "print(c(t['time'], -t['risk'], t['event']))",
    ),
    "reconstruction": (
        bands,
        "parquet",
        {"truth": "truth_*", "prediction": "prediction_*"},
        "rmse",
        "from bench_reconstruction import with_baseline\n"
        "sides = (t.filter(like=side).to_numpy() for side in ('truth', 'prediction'))\n"
        "print(with_baseline(*sides)['rmse'])",
    ),
    "tta": (
        lambda rows: view_table(rows // 8, 3),
        "parquet",
        {"id": "item", "view": "view", "probabilities": "p_*"},
        "flagged_share",
        "from tta_peer import with_pandas\n"
        "print(with_pandas(t, 'probability_mean')['review_flag'].mean())",
    ),
}


def command(*words):
    here = Path(__file__).parent
    return lambda: subprocess.run(words, capture_output=True, check=True, cwd=here).stdout


def same_value(key, ours, theirs):
    np.testing.assert_allclose(json.loads(ours)["metrics"][key]["value"], float(theirs), rtol=1e-6)


def task_races(folder, task, rows):
    make, kind, options, key, script = TASKS[task]
    table, path, config = make(rows), Path(folder, f"t.{kind}"), Path(folder, "c.toml")
    getattr(table, f"to_{kind}")(path, index=False)
    keys = {"task": task, "table": path.name, **options}
    config.write_text("".join(f'{name} = "{value}"\n' for name, value in keys.items()))
    flags = [f"--{name}={value}" for name, value in options.items()]
    ways = {
        f"`heldout evaluate {task}`": command(HELDOUT, "evaluate", task, path, *flags, "--json"),
        f"`heldout run`, {task}": command(HELDOUT, "run", config, "--json"),
    }
    peer, shape = (
        command(sys.executable, "-c", READ + script, path),
        "{:,} × {}".format(*table.shape),
    )
    for way, ours in ways.items():
        target = 1 if rows == 1000 else 2
        yield Race(
            f"{way}, {shape} {kind}", ours, "a script", peer, target, partial(same_value, key)
        )
    if rows > 1000 and task in ("regression", "reconstruction", "tta"):
        floor = command(sys.executable, "-c", READ + "import scipy.special", path)
        yield Race(
            f"Floor: load pandas and SciPy, and read {shape} {kind}", floor, "a script", peer
        )
    if (task, rows) == ("classification", 1000):
        way, ours = next(iter(ways.items()))
        peer = command(sys.executable, "-c", "import sklearn.metrics")
        yield Race(f"{way}, {shape} {kind}", ours, "`import sklearn.metrics`", peer, 1)


def races():
    with tempfile.TemporaryDirectory() as folder:
        for task in TASKS:
            for rows in (1000, 1_000_000):
                yield from task_races(folder, task, rows)
