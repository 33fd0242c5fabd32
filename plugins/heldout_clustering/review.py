"""Clustering's baseline and findings."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from heldout.plugin import Array, Baseline, Estimate, Finding, Target
from heldout_clustering.metrics import MUTUAL_INFORMATION, RAND, is_large

_FEW_ROWS_PER_PAIR = 5


def margins(rows: Target) -> list[Array]:
    """The rows in each group, and in each cluster."""
    sides = (("truth", "groups"), ("prediction", "clusters"))
    return [np.bincount(rows[codes], minlength=len(rows[names])) for codes, names in sides]


def baselines(test: Target, training: Target | None) -> Iterator[Baseline]:
    yield Baseline(RAND.name, "clusters drawn at random", value=0, code="BASELINE_RAND")


def findings(test: Target, metrics: Mapping[str, Estimate], options: Any) -> Iterator[Finding]:
    in_groups, in_clusters = test.summed(margins)
    groups, clusters = np.count_nonzero(in_groups), np.count_nonzero(in_clusters)
    if groups in (1, test.rows):
        yield Finding(
            "NO_GROUPS",
            "warning",
            f"The truth puts {'all rows' if groups == 1 else 'no two rows'} in one group, so "
            "agreement with it says nothing.",
            "Check that truth names the known groups.",
        )
    elif clusters == 1:
        advice = "Check the settings that decide the number of clusters."
        yield Finding("CONSTANT_PREDICTIONS", "warning", "All rows are in one cluster.", advice)
    if "-1" in test["clusters"] and (noise := in_clusters[test["clusters"].index("-1")]):
        yield Finding(
            "NOISE_AS_CLUSTER",
            "note",
            f"The {noise:,} rows labelled -1, which often marks noise, count as one cluster.",
            "To count each as a cluster of its own, give each another label.",
        )
    if test.key(MUTUAL_INFORMATION.name) not in metrics:
        return
    if is_large(test):
        yield Finding(
            "MANY_CLUSTERS",
            "note",
            f"With {groups:,} groups and {clusters:,} clusters, {MUTUAL_INFORMATION.name} has no "
            "interval, and is not compared between models.",
            f"Read {RAND.name}, which has one.",
        )
    if test.rows < _FEW_ROWS_PER_PAIR * (groups - 1) * (clusters - 1) * test["runs"]:
        yield Finding(
            "INFORMATION_BY_CHANCE",
            "warning",
            f"With {test.rows:,} rows in {groups:,} groups and {clusters:,} clusters, even random "
            f"clusters get a {MUTUAL_INFORMATION.name} well above 0.",
            f"Read {RAND.name}, which is corrected for chance.",
        )
