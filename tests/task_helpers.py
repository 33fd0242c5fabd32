"""What the tests of several tasks do alike."""

import numpy as np
import pytest

import heldout
from heldout import plugin

_SECTIONS = (plugin.metrics, plugin.tasks, plugin.hooks, plugin.helpers)
PLUGIN_NAMES = [*plugin.__all__, *(x for own in _SECTIONS for x in vars(own) if x[0] != "_")]


def in_parts(frame, folder):
    folder.mkdir()
    for number, rows in enumerate(np.array_split(np.arange(len(frame)), 3)):
        frame.iloc[rows].to_parquet(folder / f"{number}.parquet")
    return folder


def assert_parts_agree(parts, whole):
    assert parts.config.in_parts
    assert parts.metrics.keys() == whole.metrics.keys()
    for key, estimate in parts.metrics.items():
        exact = whole.metrics[key]
        if estimate.error_bound is None:
            ends = [(x.value, x.low, x.high) for x in (estimate, exact)]
            assert ends[0] == pytest.approx(ends[1], rel=1e-6), key
        else:
            assert abs(estimate.value - exact.value) <= estimate.error_bound + 1e-12, key


def assert_recomputes(result, folder):
    (outcome,) = heldout.validate(heldout.save(result, folder), recompute=True)
    assert (outcome.valid, outcome.recomputed) == (True, "fully"), outcome


def codes(result):
    return {finding.code for finding in result.review.findings}


def values(metrics):
    return {key: estimate.value for key, estimate in metrics.items()}
