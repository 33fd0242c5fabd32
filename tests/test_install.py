"""The built wheel holds everything, and runs with no checkout in sight."""

import json
import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parent.parent


def test_the_wheel_runs_the_main_job_outside_the_checkout(tmp_path):
    target, python = tmp_path / "site", [sys.executable, "-m"]
    subprocess.run(
        [*python, "pip", "install", "-q", "--no-deps", "--target", target, ROOT], check=True
    )
    for shipped in ROOT.glob("schemas/*/*.json"):
        assert (target / "heldout" / shipped.relative_to(ROOT)).read_bytes() == shipped.read_bytes()

    def run(*words):
        environment = {**os.environ, "PYTHONPATH": str(target)}
        done = subprocess.run(words, cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    assert str(target) in run(
        sys.executable, "-c", "import heldout_survival as x; print(x.__file__)"
    )
    table, flags = (
        ROOT / "docs/examples/breast_cancer.csv",
        ["--truth=diagnosis", "--probabilities=p_*"],
    )
    summary = run(
        *python, "heldout", "evaluate", "classification", table, *flags, "--out=run", "--json"
    )
    assert json.loads(summary)["rows"] == 569
    run(*python, "heldout", "validate", "run", "--recompute")
    assert "<figure" in (tmp_path / "run" / "report.html").read_text()
