"""Time and peak memory of `heldout evaluate` on large synthetic tables.

    python tests/benchmarks/measure_parts.py [MILLIONS_OF_ROWS...]

Needs 50 MB of temporary disk per million rows, and a system that has wait4.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from bench_classification import predictions


def measure(table, *flags):
    words = ["evaluate", "classification", table, "--truth=y", "--json"]
    start = time.perf_counter()
    with subprocess.Popen(
        [sys.executable, "-m", "heldout", *words, *flags], stdout=subprocess.PIPE
    ) as child:
        summary = json.load(child.stdout)
        peak = os.wait4(child.pid, 0)[2].ru_maxrss / 1e6
    return summary, time.perf_counter() - start, peak


def many_classes(scratch):
    generator, path = np.random.default_rng(0), Path(scratch, "labels.csv")
    folds = ["--fold=row", "--pool-folds"]
    for rows, classes, flags in (
        (100_000, 5000, [f"--out={scratch}/bundle"]),
        (20_000, 200, folds),
        (20_000, 1000, folds),
    ):
        truth, other = generator.integers(0, classes, (2, rows))
        guess = np.where(generator.random(rows) < 0.6, truth, other)
        pd.DataFrame({"y": truth, "guess": guess, "row": range(rows)}).to_csv(path, index=False)
        _, seconds, peak = measure(path, "--prediction=guess", *flags)
        print(
            f"{rows:,} labels of {classes:,} classes, {'in folds' if flags is folds else 'saved'}: "
            f"{seconds:.1f} s, {peak:.2f} GB"
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        many_classes(scratch)
    print(
        "| Rows × 5 classes | Units | Time | Per million rows | Peak memory | AUC's error bound |"
    )
    print("|--:|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as scratch:
        written = 0
        for millions in sorted(map(int, sys.argv[1:] or [5, 50])):
            for number in range(written, millions):
                table = predictions(1_000_000, 5, 400, seed=number)[0]
                table.to_parquet(Path(scratch, f"{number}.parquet"), use_dictionary=["y", "unit"])
            written = millions
            for flags in (["--unit=unit"], []):
                summary, seconds, peak = measure(scratch, "--probabilities=p_*", *flags)
                bound = summary["metrics"]["roc_auc"]["error_bound"]
                print(
                    f"| {summary['rows']:,} | {summary['units']:,} | {seconds:.1f} s | "
                    f"{seconds / millions:.2f} s | {peak:.2f} GB | {bound:.1e} |",
                    flush=True,
                )
