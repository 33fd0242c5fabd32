"""Install the example package as a stranger would, and use it from other processes."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

EXAMPLE = Path(__file__).parents[2] / "docs" / "examples" / "plugin"
TABLE = pd.read_csv(EXAMPLE / "forecasts.csv")
ERRORS = (TABLE.forecast - TABLE.y).abs()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plugin") / "example"
    shutil.copytree(EXAMPLE, folder)
    install = ["pip", "install", "--quiet", "--no-deps", "--target", folder / "site", folder]
    subprocess.run([sys.executable, "-m", *install], check=True)
    shutil.rmtree(folder / "heldout_intervals")  # so that only the installed copy can be found
    return folder


@pytest.fixture
def run(folder):
    def run(command, status=0):
        done = subprocess.run(
            [sys.executable, "-m", *command.split()],
            cwd=folder,
            env={**os.environ, "PYTHONPATH": str(folder / "site")},
            capture_output=True,
            text=True,
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout

    return run


def test_the_metrics_work_from_the_command_line_and_a_config(run, folder):
    flags = "--truth y --prediction forecast --json"
    metrics = json.loads(run(f"heldout evaluate regression forecasts.csv {flags}"))["metrics"]
    assert metrics["median_error"]["value"] == pytest.approx(np.median(ERRORS))
    assert metrics["quartic"]["value"] == pytest.approx((ERRORS**4).mean())
    assert [metrics[key]["method"] for key in ("median_error", "quartic")] == [
        "bootstrap",
        "adjusted_jackknife",
    ]
    (folder / "metric.toml").write_text(
        'task = "regression"\ntable = "forecasts.csv"\ntruth = "y"\nprediction = "forecast"\n'
        'metric = "median_error"\n'
    )
    only = json.loads(run("heldout run metric.toml --json"))["metrics"]
    assert only == {"median_error": metrics["median_error"]}


def test_the_task_works_from_the_command_line_and_a_config(run, folder):
    flags = "--truth y --lower low --upper high --unit station --json"
    summary = json.loads(run(f"heldout evaluate intervals forecasts.csv {flags}"))
    score = summary["metrics"]["interval_score"]
    assert score["value"] == pytest.approx(np.mean(4 + 20 * (ERRORS - 2).clip(0)))
    assert (summary["units"], score["method"]) == (20, "adjusted_jackknife")
    assert "UNDERCOVERAGE" in [finding["code"] for finding in summary["findings"]]

    assert json.loads(run("heldout run intervals.toml --json --out bundle")) == summary
    claim = json.loads((folder / "bundle" / "claim.json").read_text())
    assert (claim["schema"], claim["nominal"]) == ("interval_claim/1", 0.9)
    assert "heldout-intervals" in (folder / "bundle" / "evaluation_manifest.json").read_text()
    run("heldout validate bundle --recompute")


def test_its_own_tests_pass_the_conformance_kit(run):
    assert "intervals-bundle_recomputes] PASSED" in run("pytest -v -p no:cacheprovider tests")
