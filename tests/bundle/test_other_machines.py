"""An untouched bundle must recompute where the processor rounds differently."""

import json
import os
import platform
import subprocess
import sys

import numpy as np
import pytest
from scipy import special

import heldout
from freeze_bundles import FROZEN

# Older kernels of OpenBLAS, NumPy and the C library, without fused multiply-add.
OLDER_PROCESSOR = {
    "OPENBLAS_CORETYPE": "Nehalem",
    "NPY_ENABLE_CPU_FEATURES": "SSE2",
    "GLIBC_TUNABLES": "glibc.cpu.hwcaps=-AVX2,-FMA",
}
ROWS = 900

pytestmark = pytest.mark.skipif(
    platform.machine().lower() not in ("x86_64", "amd64"), reason="these kernels are x86-64's"
)


def problems_elsewhere(*folders):
    words = [sys.executable, "-m", "heldout", "validate", *folders, "--recompute", "--json"]
    done = subprocess.run(words, env=os.environ | OLDER_PROCESSOR, capture_output=True, check=False)
    assert done.stdout, done.stderr.decode()
    return {x["path"]: x["problems"] for x in json.loads(done.stdout)["results"]}


def tied_cases():
    """Coarse values, whose ties rounding could split."""
    generator = np.random.default_rng(1)
    unit, truth = generator.integers(0, 45, ROWS), generator.integers(0, 4, ROWS)
    logits = generator.normal(size=(ROWS, 4)) + 1.5 * np.eye(4)[truth]
    votes = generator.multinomial(10, special.softmax(logits, axis=1)) / 10
    tenths, spectra = generator.normal(size=ROWS).round(1), generator.random((ROWS, 9)) + 1
    design = {"unit": unit, "fold": unit % 3, "half": unit % 2, "seventh": unit % 7}
    columns = {"y": truth, **{f"p_{k}": votes[:, k] for k in range(4)}}
    for name in ("temperature", "isotonic", "sigmoid"):
        yield "classification", design | columns, {"probabilities": "p_*", "calibrate": name}
    columns = {"y": tenths, "guess": tenths + generator.integers(-3, 4, ROWS) / 10}
    columns["w"] = generator.integers(1, 4, ROWS) / 3
    yield "regression", design | columns, {"prediction": "guess", "weight": "w"}
    yield "reconstruction", design | {"y": spectra, "z": spectra + 0.1}, {"prediction": "z"}


def test_new_bundles_recompute_even_with_many_ties(originals, tmp_path):
    shared = {"truth": "y", "unit": "unit", "fold": "fold", "by": ["half", "seventh"]}
    for number, (task, table, options) in enumerate(tied_cases()):
        result = heldout.evaluate(table, task, report=False, **shared, **options)
        heldout.save(result, tmp_path / f"{task}{number}")
    found = problems_elsewhere(originals, tmp_path)
    assert {path: problems[:2] for path, problems in found.items() if problems} == {}


def test_frozen_bundles_recompute_as_they_do_here():
    here = {x.path: x.problems for x in heldout.validate(FROZEN, recompute=True)}
    for path, problems in problems_elsewhere(FROZEN).items():
        places = [(problem["file"], problem["path"]) for problem in problems]
        assert places == [(problem.file, problem.path) for problem in here[path]]
