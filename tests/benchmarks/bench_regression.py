"""Regression on synthetic stars."""

import numpy as np
import pandas as pd
from harness import Race
from scipy import stats
from sklearn import metrics as sk

import heldout

DOROTHY = [
    *("rmse", "bias", "sd", "mae", "median_offset", "robust_scatter"),
    *("z_median", "z_robust_scatter", "pred_unc_p16", "pred_unc_p50", "pred_unc_p84"),
]


def catalogue(rows, targets, surveys, seed=0):
    """A tenth of the labels is missing, and each survey has three tenths of the stars."""
    generator = np.random.default_rng(seed)
    columns = {f"in_{survey}": generator.random(rows) < 0.3 for survey in range(surveys)}
    for target in range(targets):
        mu, s = generator.normal(5000, 600, rows), generator.lognormal(4, 0.4, rows)
        y = np.where(generator.random(rows) < 0.9, generator.normal(mu, s), np.nan)
        columns |= {f"y_{target}": y, f"mu_{target}": mu, f"s_{target}": s}
    return pd.DataFrame(columns)


def eleven_metrics(y, mu, s):
    r = mu - y
    (r16, r50, r84), (z16, z50, z84), spreads = (
        np.percentile(x, [16, 50, 84]) for x in (r, r / s, s)
    )
    moments = np.sqrt(np.mean(r**2)), np.mean(r), np.std(r), np.mean(np.abs(r))
    return [*moments, r50, (r84 - r16) / 2, z50, (z84 - z16) / 2, *spreads]


def numpy_loop(table):
    surveys = {name[3:]: table[name].to_numpy() for name in table if name.startswith("in_")}
    found = {}
    for target in (name[2:] for name in table if name.startswith("y_")):
        y, mu, s = (table[f"{kind}_{target}"].to_numpy() for kind in ("y", "mu", "s"))
        for survey, member in {None: True, **surveys}.items():
            rows = ~np.isnan(y) & member
            found[target, survey] = eleven_metrics(y[rows], mu[rows], s[rows])
    return found


def same_table(result, loop):
    slices = {survey: result.slice("in_*", survey) for _, survey in loop if survey}
    for (target, survey), values in loop.items():
        ours = [slices.get(survey, result.metrics)[f"{key}[{target}]"].value for key in DOROTHY]
        np.testing.assert_allclose(ours, values, rtol=1e-8)


def dorothy_table(table, interval):
    patterns = {"truth": "y_*", "prediction": "mu_*", "uncertainty": "s_*", "by": "in_*"}
    return heldout.evaluate(table, "regression", **patterns, metric=DOROTHY, interval=interval)


def libraries(table):
    """Point values of the default metrics, but for CRPS, which these libraries lack."""
    y, mu, s = (table[name].to_numpy() for name in ("y_0", "mu_0", "s_0"))
    values = dict(zip(DOROTHY, eleven_metrics(y, mu, s), strict=True))
    for level in (68, 95):
        low, high = stats.norm.interval(level / 100, mu, s)
        values[f"coverage_{level}"] = np.mean((low <= y) & (y <= high))
    return values | {
        "rmse": sk.root_mean_squared_error(y, mu),
        "mse": sk.mean_squared_error(y, mu),
        "mae": sk.mean_absolute_error(y, mu),
        "r2": sk.r2_score(y, mu),
        "gaussian_nll": -stats.norm.logpdf(y, mu, s).mean(),
    }


def with_intervals(table):
    """Adds the intervals that SciPy has for those metrics, and the test against the mean."""
    y, mu, s = (table[name].to_numpy() for name in ("y_0", "mu_0", "s_0"))
    r = mu - y
    stats.ttest_1samp([r, r**2, abs(r)], 0, axis=1).confidence_interval()
    stats.ttest_rel([r**2, abs(r)], [(y - y.mean()) ** 2, abs(y - y.mean())], axis=1)
    for values, share in ((r, 0.5), (r / s, 0.5), (s, 0.16), (s, 0.5), (s, 0.84)):
        stats.quantile_test(values, p=share).confidence_interval()
    return libraries(table)


def same_values(result, values):
    for key, value in values.items():
        np.testing.assert_allclose(result.metrics[key].value, value, rtol=1e-8, err_msg=key)


def races(rows=1_000_000):
    table, size = catalogue(rows, 10, 5), f"{rows:,} rows × 10 targets × 5 surveys"
    yield Race(
        f"DOROTHY's table without intervals, {size}",
        lambda: dorothy_table(table, "none"),
        "a NumPy loop",
        lambda: numpy_loop(table),
        2,
        same_table,
    )
    yield Race(
        f"DOROTHY's table with intervals, {size}",
        lambda: dorothy_table(table, "auto"),
        "heldout, no intervals",
        lambda: dorothy_table(table, "none"),
        1 / 5,
    )
    small = catalogue(1200, 1, 0).dropna().head(1000)
    for name, peer in (("no intervals", libraries), ("some intervals", with_intervals)):
        yield Race(
            "All regression metrics with intervals, 1,000 rows",
            lambda: heldout.evaluate(
                small, "regression", truth="y_0", prediction="mu_0", uncertainty="s_0"
            ),
            f"scikit-learn and SciPy, {name}",
            lambda peer=peer: peer(small),
            1,
            same_values,
        )
