"""Tables and methods for a paper, and results for other tools."""

import io

import numpy as np
import pandas as pd
import pytest

import heldout
from synthetic import classifier_table, classify


@pytest.fixture
def runs(tmp_path):
    table, options = classifier_table(), {"unit": "unit", "fold": "fold", "report": False}
    models = {"a_&_b": table, "=flat": table.assign(p_a=0.4, p_b=0.3, p_c=0.3)}
    return [heldout.save(classify(x, **options), tmp_path / name) for name, x in models.items()]


def test_the_methods_state_units_intervals_checks_and_references(runs, cli):
    text = cli("report", runs[0], "--format", "methods").stdout
    for words in ("12 units", "share unit", "jackknife", "audited for leakage", "Annals of Stat"):
        assert words in text


def test_names_stay_text_in_latex_and_csv(runs, cli):
    assert "a\\_\\&\\_b & " in cli("report", *runs, "--format", "latex").stdout
    table = pd.read_csv(io.StringIO(cli("report", *runs, "--format", "csv").stdout))
    assert set(table["model"]) == {"a_&_b", "'=flat"}
    first = table.query("metric == 'accuracy'").iloc[0]
    assert first["low"] == pytest.approx(heldout.load(runs[0]).metrics["accuracy"].low)


def test_markdown_has_the_intervals(runs, cli):
    x = heldout.load(runs[0]).metrics["accuracy"]
    for bundles in (runs[:1], runs):
        text = cli("report", *bundles, "--format", "markdown").stdout
        assert f"{x.value:.3f} ({x.low:.3f} to {x.high:.3f})" in text


def test_mlflow_accepts_every_flat_key(tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    monkeypatch.setenv("MLFLOW_ALLOW_FILE_STORE", "true")
    from mlflow import MlflowClient

    classes = np.array(["a b", "a/b", "a[b]", "../c", "é", "x" * 300])
    table = {"y": np.tile(classes, 4), "guess": np.repeat(classes, 4)}
    result = classify(table, prediction="guess", also="f_beta(beta=2)", positive="é")
    client, flat = MlflowClient(tmp_path.as_uri() + "/store"), result.flat_metrics()
    run = client.create_run(client.create_experiment("test")).info.run_id
    for key, value in flat.items():
        client.log_metric(run, key, value)
    assert client.get_run(run).data.metrics == flat
    estimates = result.metrics.values()
    assert len(flat) == sum(v is not None for x in estimates for v in (x.value, x.low, x.high))
