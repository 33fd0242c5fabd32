import numpy as np
import pytest

from heldout.support.arrays import by_rising

KINDS = {
    "plain": lambda x: x,
    "tied": lambda x: x.round(1),
    "alike but for their last bits": lambda x: np.sign(x) * (1 + np.abs(x) * 1e-13),
    "tiny and signed zeros": lambda x: x.round() * 5e-324,
    "infinite": lambda x: np.where(abs(x) > 2, x * np.inf, x * 6e307),
    "whole": lambda x: (x * 1000).astype(int),
}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("size", [100, 2**14, 2**14 + 1])
@np.errstate(over="ignore")
def test_rows_come_in_the_order_of_their_values(kind, size):
    generator = np.random.default_rng(0)
    values = KINDS[kind](generator.normal(size=size))
    rows = np.flatnonzero(generator.random(size) < 0.8)
    order = by_rising(values, rows)
    assert np.array_equal(values[order], np.sort(values[rows]))
    assert np.array_equal(np.sort(order), rows)
