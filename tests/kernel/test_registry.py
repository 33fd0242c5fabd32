from functools import partial
from importlib import metadata
from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.metrics import cohen_kappa_score

import heldout
from heldout import Metric, PluginError, hookimpl
from heldout.kernel.registry import Registry
from synthetic import classifier_table, classify

TRAITS = {"task": "classification", "better": "higher"}


class Plugin:
    def __init__(self, *metrics):
        self.metrics = metrics

    @hookimpl
    def heldout_metrics(self):
        return self.metrics


def test_a_plugin_that_fails_to_import_is_reported_and_stops_nothing(monkeypatch):
    broken = SimpleNamespace(name="broken", dist=None, load=lambda: __import__("no_such_module"))
    points = [broken, *metadata.entry_points(group="heldout")]
    monkeypatch.setattr(metadata, "entry_points", lambda group: points)
    registry = Registry.from_entry_points()
    assert [plugin.name for plugin in registry.plugins if plugin.error] == ["broken"]
    assert registry.get("task", "classification").name == "classification"
    with pytest.raises(heldout.InputError, match=r"'broken' failed to load.*no_such_module"):
        registry.get("task", "its_task")


def test_an_outside_metric_takes_a_built_in_name_and_the_result_says_so():
    with heldout.using(Plugin(Metric.mean_of("accuracy", np.not_equal, **TRAITS)), "twin"):
        result = classify(classifier_table())
    assert result.metrics["accuracy"].value == pytest.approx(
        1 - classify(classifier_table()).metrics["accuracy"].value
    )
    assert "plugin 'twin'" in next(x.message for x in result.findings if x.code == "NAME_TAKEN")


def test_a_clash_between_two_plugins_stops_only_what_uses_the_name():
    one, other = (Plugin(Metric.mean_of("hit", np.equal, **TRAITS)) for _ in range(2))
    with heldout.using(one, "one"), heldout.using(other, "other"):
        result = classify(classifier_table())
        assert "hit" not in result.metrics and "NAME_CLASH" in [x.code for x in result.findings]
        with pytest.raises(PluginError, match=r"'one'.*'other'"):
            classify(classifier_table(), metric="hit")


def test_a_misspelt_hook_is_caught():
    class Misspelt:
        @hookimpl
        def heldout_metric(self):
            return []

    with (
        pytest.raises(PluginError, match=r"unknown hook 'heldout_metric'"),
        heldout.using(Misspelt()),
    ):
        pass


def test_a_hook_must_return_its_contract():
    with pytest.raises(PluginError, match="not a Metric"), heldout.using(Plugin(len)):
        pass


@pytest.mark.parametrize("interval", ["auto", "bootstrap"])
def test_a_metric_that_raises_voids_only_itself(interval):
    def overwrite(probabilities):
        probabilities[:] = 0

    faulty = Plugin(
        Metric.from_function("ratio", lambda y, p: 1 / 0, **TRAITS),
        Metric.mean_of("vandal", overwrite, needs=["probabilities"], **TRAITS),
        Metric.mean_of("scalar", lambda y, p: 1.0, **TRAITS),
    )
    options = {
        "truth": "y",
        "probabilities": "p_*",
        "by": "site",
        "fold": "fold",
        "interval": interval,
    }
    with heldout.using(faulty, "faulty"):
        result = heldout.evaluate(classifier_table(), "classification", **options)
    assert "plugin 'faulty' raised ZeroDivisionError" in result.metrics["ratio"].reason
    assert "read-only" in result.metrics["vandal"].reason
    assert "one entry per row" in result.metrics["scalar"].reason
    assert result.metrics["brier"] == classify(classifier_table(), **options).metrics["brier"]
    assert [finding.code for finding in result.findings].count("METRIC_FAILED") == 3


def test_plain_functions_see_labels_and_get_weights_and_intervals():
    table = classifier_table()
    plugin = Plugin(
        Metric.from_function("kappa", cohen_kappa_score, **TRAITS),
        Metric.from_function("found_a", lambda y, p: np.mean(p[y == "a"] == "a"), **TRAITS),
    )
    with heldout.using(plugin):
        result = classify(table, weight="w", unit="unit", draws=40)
        fractional = classify(table.assign(w=0.5), weight="w", metric="found_a")
    kappa, label = result.metrics["kappa"], result.predictions["predicted_class"]
    assert kappa.value == pytest.approx(
        cohen_kappa_score(table["y"], label, sample_weight=table["w"])
    )
    assert kappa.method == "bootstrap"
    assert kappa.low < kappa.value < kappa.high
    assert result.metrics["found_a"].value == pytest.approx(result.metrics["recall[a]"].value)
    assert "sample_weight" in fractional.metrics["found_a"].reason


def test_weights_reach_a_partial_function():
    table = classifier_table().assign(
        w=lambda t: t["w"] / 7, guess=lambda t: t["y"].shift().bfill()
    )
    kappa = partial(cohen_kappa_score, weights="linear")
    with heldout.using(Plugin(Metric.from_function("kappa", kappa, **TRAITS))):
        found = classify(table, prediction="guess", weight="w", interval="none").metrics["kappa"]
    assert found.value == pytest.approx(kappa(table["y"], table["guess"], sample_weight=table["w"]))


def test_a_metric_of_a_misspelt_task_is_pointed_out():
    plugin = Plugin(Metric.mean_of("gap", np.subtract, task="regresion", better="zero"))
    with (
        pytest.raises(heldout.PluginError, match="Did you mean 'regression'"),
        heldout.using(plugin),
    ):
        pass
