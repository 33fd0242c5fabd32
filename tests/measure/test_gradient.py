import numpy as np
import pytest

from heldout.measure.intervals.gradient import gradient

HITS, ROWS = np.random.default_rng(0).integers([[0], [5]], [[5], [9]], (2, 300)).astype(float)
COSTS = np.arange(300.0)


@pytest.mark.parametrize(
    ("finish", "exact"),
    [
        (lambda x: x[0] / x[1], np.diag(1 / ROWS)),
        (lambda x: (x[0] / x[1]).mean(1, keepdims=True), 1 / ROWS[:, None] / 300),
        # The quick guesses are wrong for these: classes differ in cost, or share a value.
        (lambda x: (x[0] / x[1] * COSTS).sum(1, keepdims=True), (COSTS / ROWS)[:, None]),
        (lambda x: x[0].cumsum(1), np.triu(np.ones((300, 300)))),
    ],
)
def test_many_classes_get_the_exact_gradient(finish, exact):
    found = gradient(finish, [HITS, ROWS], 0, HITS, finish([HITS[None], ROWS[None]])[0])
    np.testing.assert_allclose(np.eye(300) @ found, exact * (HITS > 0)[:, None], 1e-4, 1e-6)
