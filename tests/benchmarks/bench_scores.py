"""The mean of synthetic scores, with an interval over units."""

import numpy as np
import statsmodels.api as sm
from harness import Race

import heldout


def same_mean(result, fitted):
    mean = result.metrics["mean"]
    np.testing.assert_allclose(mean.value, fitted.params[0])
    np.testing.assert_allclose(mean.se, fitted.bse[0], rtol=1e-3)


def races(rows=1_000_000, units=10_000):
    generator = np.random.default_rng(0)
    unit = generator.integers(0, units, rows)
    table = {"unit": unit, "s": generator.normal(size=units)[unit] + generator.normal(size=rows)}
    yield Race(
        f"The mean score with its interval, {rows:,} rows in {units:,} units",
        lambda: heldout.evaluate(
            table, "scores", score="s", better="higher", unit="unit", metric="mean"
        ),
        "statsmodels, cluster-robust",
        lambda: sm.OLS(table["s"], np.ones(rows)).fit("pinv", "cluster", {"groups": unit}),
        2,
        same_mean,
    )
