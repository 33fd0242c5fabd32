import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import heldout
from heldout.plugin import Sorted


def errors(values, **options):
    table = {"y": np.zeros(len(values)), "mu": values, "unit": np.arange(len(values)) // 10}
    return heldout.evaluate(table, "regression", truth="y", prediction="mu", **options).metrics


@given(
    st.lists(st.tuples(st.integers(-9, 9), st.integers(1, 4)), min_size=1, max_size=20),
    st.floats(0, 1),
)
def test_percentiles_are_numpys_with_weights_of_mean_one_as_repeats(pairs, share):
    values, weight = np.array(pairs, float).T
    assert Sorted(values).at(share) == pytest.approx(np.quantile(values, share), abs=1e-9)
    # Rows without weight make up the number, so that the weights' mean is 1.
    idle = np.zeros(int(weight.sum()) - len(weight))
    padded = Sorted(np.append(values, idle + values[0]), 0.3 * np.append(weight, idle))
    repeated = np.quantile(np.repeat(values, weight.astype(int)), share)
    assert padded.at(share) == pytest.approx(repeated, abs=1e-9)


def test_the_total_of_fractional_weights_does_not_matter():
    values, weight = np.random.default_rng(0).random((2, 50))
    assert Sorted(values, weight / weight.sum()).at(0.3) == pytest.approx(
        Sorted(values, weight * 7).at(0.3)
    )


def test_woodruffs_interval_is_close_to_the_order_statistic_one():
    values = np.random.default_rng(0).normal(size=4000)
    median = errors(values)["median_offset"]
    assert (median.low, median.high) == pytest.approx(
        stats.quantile_test(values).confidence_interval(), abs=0.003
    )


def test_copies_within_a_unit_add_no_precision():
    values = np.random.default_rng(1).normal(size=300)
    grouped = errors(np.repeat(values, 10), unit="unit")["robust_scatter"]
    assert grouped.se == pytest.approx(errors(values)["robust_scatter"].se, rel=0.1)


def test_a_percentile_among_ties_is_exactly_their_value():
    ordered = Sorted(np.full(200, 0.1), np.random.default_rng(0).random(200))
    assert {ordered.at(share) for share in np.linspace(0, 1, 50)} == {0.1}
