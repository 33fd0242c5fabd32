"""A better formula, method or option leaves what was stored before valid."""

import json
from types import SimpleNamespace

import attrs
import numpy as np
import pytest

import heldout
from bundle_edits import checked, edit_json, edit_text, reseal, said
from freeze_bundles import FROZEN
from heldout import Metric, hookimpl
from heldout.kernel.splitter import SplitOptions
from heldout.measure import formulas, intervals
from heldout.plugin import Options, Target, Task, option
from heldout.splitting import make
from regression_tables import simple
from synthetic import classifier_table

BUNDLES = pytest.mark.parametrize("folder", sorted(FROZEN.glob("*/*")), ids=str)


@pytest.fixture
def wider_t(monkeypatch):
    exact = formulas.scipy.special.stdtrit

    def widened(degrees, share):
        return exact(degrees, share) * np.where(np.isinf(degrees), 1, 1.02)

    monkeypatch.setattr(formulas.scipy.special, "stdtrit", widened)


def revise_t(monkeypatch):
    for method in (
        "adjusted_jackknife",
        "t",
        "paired_t",
        "jackknife",
        "woodruff",
        "infinitesimal_jackknife",
    ):
        monkeypatch.setitem(intervals.REVISIONS, method, intervals.REVISIONS[method] + 1)


@BUNDLES
def test_wider_intervals_under_a_new_revision(folder, wider_t, monkeypatch):
    stored = heldout.load(folder).metrics
    revise_t(monkeypatch)
    outcome = checked(folder, recompute=True)
    assert outcome.problems == ()
    assert heldout.load(folder).metrics == stored
    if any("jackknife" in str(estimate.method) for estimate in stored.values()):
        reason = "revision" if folder.parent.name == "1" else "jackknife has another revision"
        assert reason in said(outcome.not_recomputed)


def test_wider_intervals_without_a_new_revision_are_a_fault(wider_t):
    assert "recomputing gives" in said(checked(FROZEN / "3" / "tta", recompute=True).problems)


def plugin(power, revision):
    traits = {"task": "regression", "better": "lower", "revision": revision}
    metric = Metric.mean_of("loss", lambda y, p: abs(p - y) ** power, **traits)
    return heldout.using(SimpleNamespace(heldout_metrics=hookimpl(lambda: [metric])))


@pytest.fixture
def bundle(tmp_path):
    with plugin(3, 1):
        options = {"truth": "y", "prediction": "mu", "require": "loss < 99", "report": False}
        return heldout.save(heldout.evaluate(simple(60), "regression", **options), tmp_path / "b")


def test_a_revised_metric_is_listed_and_an_unrevised_one_fails(bundle):
    with plugin(4, 2):
        outcome = checked(bundle, recompute=True)
    assert (outcome.valid, outcome.recomputed) == (True, "partly")
    assert "$.metrics.loss: revision 1 of it was stored, and 2" in said(outcome.not_recomputed)
    with plugin(4, 1):
        assert "$.metrics.loss.value" in said(checked(bundle, recompute=True).problems)


def test_all_else_is_still_compared(bundle, wider_t, monkeypatch):
    revise_t(monkeypatch)
    value = heldout.load(bundle).metrics["mae"].value
    for name in ("summary.json", "review.json", "metrics.csv"):
        edit_text(bundle / name, repr(value), repr(value / 2))
    reseal(bundle)
    with plugin(4, 2):
        assert "$.metrics.mae.value" in said(checked(bundle, recompute=True).problems)


def test_a_split_outlives_a_new_option(tmp_path, monkeypatch):
    table = classifier_table()
    made = heldout.split(table, id="id", unit="unit")
    folder = made.save(tmp_path / "split")

    @attrs.frozen(kw_only=True)
    class Newer(SplitOptions):
        shuffle: bool = option("A later release's.", True)

    monkeypatch.setattr(make, "SplitOptions", Newer)
    assert heldout.load_split(folder, table).frame().equals(made.frame())
    edit_json(folder / "split.json", lambda data: data["options"].update(seed=1))
    with pytest.raises(heldout.BundleError, match="edited"):
        heldout.load_split(folder, table)


def scores(column, upgrades):
    """A task whose one option has this name."""
    fields = {column: attrs.field(type=str, metadata={"help": "", "file": False})}
    members = {
        "name": "my_scores",
        "options": attrs.make_class("Own", fields, (Options,), frozen=True, kw_only=True),
        "headline": ("mean",),
        "upgrades": upgrades,
        "bind": lambda _, table, x, design: [Target({"score": table.numbers(getattr(x, column))})],
    }
    mean = Metric.mean_of("mean", np.asarray, task="my_scores", better="higher", needs=["score"])
    return heldout.using(
        SimpleNamespace(
            heldout_tasks=hookimpl(lambda: [type("Scores", (Task,), members)()]),
            heldout_metrics=hookimpl(lambda: [mean]),
        )
    )


def test_a_task_migrates_its_options(tmp_path):
    def rename(old):
        return {"score" if name == "value" else name: own for name, own in old.items()}

    with scores("value", ()):
        result = heldout.evaluate({"mu": range(30)}, "my_scores", value="mu", report=False)
        old = heldout.save(result, tmp_path / "old")
    with scores("score", [rename]):
        assert heldout.migrate(old, tmp_path / "new") == ["config.json: options of version 1 to 2"]
        for outcome in heldout.validate(old, tmp_path / "new", recompute=True):
            assert (outcome.problems, outcome.not_recomputed) == ((), ())
    assert json.loads((tmp_path / "new" / "config.json").read_text())["options"]["score"] == "mu"
    with scores("value", ()):
        assert "Upgrade its plugin" in said(checked(tmp_path / "new").problems)
