"""Gaps between slices, and slices of a numeric column."""

import numpy as np
import pandas as pd
import pytest

import heldout
from regression_tables import regress, simple
from synthetic import classify


def sites(accuracies, seed=0, each=150):
    generator = np.random.default_rng(seed)
    site = np.repeat(np.arange(len(accuracies)), each)
    y = generator.integers(0, 2, len(site))
    right = generator.random(len(site)) < np.array(accuracies)[site]
    return pd.DataFrame({"y": y, "guess": np.where(right, y, 1 - y), "site": site})


def gap(table, **options):
    result = classify(table, prediction="guess", by="site", metric="accuracy", **options)
    return result, result.tables["gaps"].iloc[0]


@pytest.mark.parametrize("accuracies", [[0.8] * 8, [0.7, 0.85], [0.7, 0.75, 0.8, 0.8, 0.8]])
def test_the_interval_allows_for_having_picked_the_extremes(accuracies):
    gaps = [gap(sites(accuracies, seed))[1] for seed in range(100)]
    assert sum(x["low"] <= np.ptp(accuracies) <= x["high"] for x in gaps) >= 92


def test_a_gate_reads_the_gap():
    table = sites([0.6, 0.9, 0.8])
    gates = ["accuracy[site=*].gap.high < 0.1", "accuracy[site=*].gap.low > 0.1"]
    result, found = gap(table, require=gates)
    each = (table["y"] == table["guess"]).groupby(table["site"]).mean()
    assert (found["value"], found["lowest"], found["highest"]) == (
        pytest.approx(np.ptp(each)),
        "0",
        "1",
    )
    assert [x.status for x in result.summary.gates] == ["failed", "passed"]


def test_a_numeric_column_is_cut_at_values_or_quantiles():
    table = simple().assign(age=np.append(np.arange(199.0), np.nan))

    def sizes(by):
        rows = regress(table, by=by, metric="mae").tables["metrics"].query("scope == 'slice'")
        return dict(zip(rows["group"], rows["rows"], strict=True))

    assert sizes("age:40,60") == {"<40": 40, "40 to <60": 20, "60+": 139, "(missing)": 1}
    assert list(sizes("age:q4").values()) == [50, 49, 50, 50, 1]
    with pytest.raises(heldout.InputError, match="mu:q4"):
        sizes("mu")
    with pytest.raises(heldout.InputError, match="rising"):
        sizes("age:60,40")
