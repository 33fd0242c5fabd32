"""Check that a bundle's files tell one story."""

from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc

from heldout.bundle.contents import Contents
from heldout.bundle.differences import data_differences
from heldout.bundle.sheets import read_blocks, unguard
from heldout.evaluation.documents import Config, Summary
from heldout.evaluation.job import stored_options
from heldout.kernel.registry import registry
from heldout.review.status import decide
from heldout.support.errors import InputError
from heldout.support.problem import Problem
from heldout.support.structuring import unstructure

_SUMMARY, _METRICS = "summary.json", "metrics.csv"
_ESTIMATE = ("value", "low", "high", "se", "method")


def disagreements(contents: Contents, sound_tables: set[str]) -> Iterator[Problem]:
    """Files that could not be read are passed over: they have been reported."""
    config, summary = contents.documents.get("config"), contents.documents.get("summary")
    if config:
        yield from option_problems(config, "config.json")
    if not summary:
        return
    if summary.headline is not None and summary.headline not in summary.metrics:
        yield Problem(_SUMMARY, "$.headline", "this names no metric of the summary.")
    repeated = {}
    if config:
        shared = {key: config.options.get(key) for key in ("level", "interval")}
        repeated["config.json"] = {"task": config.task, **shared}
    if leakage := contents.documents.get("leakage"):
        status = decide(leakage.status, summary.findings)
        repeated["leakage.json"] = {"leakage": status.state}
    if review := contents.documents.get("review"):
        keys = ("verdict", "baselines", "findings", "gates")
        repeated["review.json"] = {key: getattr(review, key) for key in keys}
    for name, theirs in repeated.items():
        if (ours := {key: getattr(summary, key) for key in theirs}) != theirs:
            origin = f"{name} has"
            yield from data_differences(_SUMMARY, *map(unstructure, (ours, theirs)), origin=origin)
    stored = [contents.manifest.files[name].rows or 0 for name in contents.files_of("predictions")]
    if stored and not 0 <= summary.units <= summary.rows <= sum(stored):
        counts = f"{summary.rows:,} rows in {summary.units:,} units"
        yield Problem(_SUMMARY, "$.rows", f"{counts} cannot come from {sum(stored):,} predictions.")
    if _METRICS in sound_tables:
        yield from _overall_metrics(contents, summary)


def option_problems(config: Config, name: str) -> Iterator[Problem]:
    """The options are held against the task's own class, where that is installed."""
    if config.task in (task.name for task in registry().all("task")):
        try:
            stored_options(config)
        except InputError as error:
            for line in str(error).splitlines():
                yield Problem(name, "$.options", line.removeprefix("config.json: "))


def _overall_metrics(contents: Contents, summary: Summary) -> Iterator[Problem]:
    columns = contents.manifest.files[_METRICS].columns or ()
    types = {column.name: column.type for column in columns}
    labelled = all(types.get(name) == "text" for name in ("split", "scope", "metric"))
    if not labelled or not types.keys() >= set(_ESTIMATE):
        yield Problem(_METRICS, "header", "these are not the columns of a table of metrics.")
        return
    with contents.opened(_METRICS) as file:
        blocks = read_blocks(file, columns)
        rows = pa.concat_tables(x.filter(pc.equal(x["scope"], "overall")) for x in blocks)
    tabled = {}
    if len(rows.group_by(["split", "metric"]).aggregate([])) < len(rows):
        yield Problem(_METRICS, "column 'metric'", "two different values have the same key.")
    named = zip(unguard(rows["metric"]).to_pylist(), rows["split"].to_pylist(), strict=True)
    for (key, split), values in zip(named, rows.select(_ESTIMATE).to_pylist(), strict=True):
        if split == "test" or key not in tabled:  # training rows are scored if there are no others
            tabled[key] = values
    ours = {
        key: {x: getattr(estimate, x) for x in _ESTIMATE}
        for key, estimate in summary.metrics.items()
    }
    yield from data_differences(
        _SUMMARY, {"metrics": ours}, {"metrics": tabled}, origin=f"{_METRICS} has"
    )
