"""Tasks declare what they can give, so that a slip in a plugin is an error."""

from importlib import metadata
from types import SimpleNamespace

import attrs
import numpy as np
import pytest

import heldout
from heldout import Metric, PluginError, hookimpl
from heldout.kernel.registry import Registry
from heldout.plugin import Input, Options, Target, Task, option

TRAITS = {"task": "classification", "better": "higher"}
SCORE = Input("score", "rows", "Each row's score.")


def offering(*metrics, tasks=()):
    return SimpleNamespace(
        heldout_metrics=hookimpl(lambda: metrics), heldout_tasks=hookimpl(lambda: tasks)
    )


SLIPS = {
    "Did you mean 'classification'": offering(
        Metric.mean_of("own", np.equal, task="clasification", better="higher")
    ),
    "Did you mean 'probabilities'": offering(
        Metric.mean_of("own", np.max, needs=("probabilites",), **TRAITS)
    ),
    "Did you mean 'multiclass'": offering(
        Metric.mean_of("own", np.equal, when=("multi_class",), **TRAITS)
    ),
    "Put @hookimpl above it": SimpleNamespace(heldout_metrics=list),
}


@pytest.mark.parametrize("message", SLIPS)
def test_a_slip_is_an_error_in_a_notebook(message):
    with pytest.raises(PluginError, match=message), heldout.using(SLIPS[message]):
        pass


@pytest.mark.parametrize("message", SLIPS)
def test_a_slip_is_reported_for_an_installed_plugin(message, monkeypatch):
    slipped = SimpleNamespace(name="slipped", dist=None, load=lambda: SLIPS[message])
    points = [slipped, *metadata.entry_points(group="heldout")]
    monkeypatch.setattr(metadata, "entry_points", lambda group: points)
    registry = Registry.from_entry_points()
    (failed,) = [plugin for plugin in registry.plugins if plugin.error]
    assert failed.name == "slipped" and message in failed.error
    assert all(entry.key != "own" for entry in registry.entries)


@attrs.frozen(kw_only=True)
class ScoreOptions(Options):
    score: str = option("Column of scores.")


def task(name, declared, bound=lambda values: Target({"score": values})):
    def bind(self, table, options, design):
        return [bound(table.numbers(options.score))]

    members = {"name": name, "options": ScoreOptions, "headline": (), "inputs": (declared,)}
    return type(name, (Task,), members | {"bind": bind})()


def test_tasks_that_list_one_input_share_its_metrics():
    tasks = [task("dice", SCORE), task("reward", SCORE), task("other", Input("score", "rows"))]
    mean = Metric.mean_of("mean", np.asarray, needs=[SCORE], better="higher")
    with heldout.using(offering(mean, tasks=tasks)):
        found = [heldout.evaluate({"s": [1, 2, 6]}, x.name, score="s").metrics for x in tasks]
    assert [own["mean"].value for own in found[:2]] == [3, 3]
    assert "mean" not in found[2]


@pytest.mark.parametrize(
    ("bound", "message"),
    [
        (lambda x: Target({"score": np.c_[x, x]}), r"as rows, but gives the shape \(3, 2\)"),
        (lambda x: Target({"other": x}, {"score": 1}), "as an array, but gives it otherwise"),
    ],
)
def test_a_target_must_have_the_declared_shapes(bound, message):
    with (
        heldout.using(offering(tasks=[task("dice", SCORE, bound)])),
        pytest.raises(PluginError, match=message),
    ):
        heldout.evaluate({"s": [1, 2, 6]}, "dice", score="s")


def test_a_metric_needs_a_task_or_declared_inputs():
    with pytest.raises(PluginError, match="a task, or Input objects"):
        Metric.mean_of("mean", np.asarray, needs=["score"], better="higher")
