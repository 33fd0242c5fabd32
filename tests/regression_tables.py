"""Synthetic regression tables, and DOROTHY's metrics in plain NumPy."""

import numpy as np
import pandas as pd

import heldout

STARS = {"truth": "y_*", "prediction": "mu_*", "uncertainty": "s_*"}


def simple(rows=200, spread=1.0, seed=0):
    """`spread` is the true scatter over the claimed one."""
    generator = np.random.default_rng(seed)
    mu, s = generator.normal(10, 3, rows), generator.uniform(0.5, 1.5, rows)
    return pd.DataFrame(
        {
            "y": mu + spread * s * generator.normal(size=rows),
            "mu": mu,
            "s": s,
            "site": generator.choice(["north", "south"], rows),
            "unit": np.arange(rows) // 5,
            "fold": np.arange(rows) // 5 % 4,
            "split": np.where(np.arange(rows) < rows // 2, "train", "test"),
        }
    )


def stars(rows=200, seed=0):
    generator = np.random.default_rng(seed)
    columns = {"split": np.where(np.arange(rows) % 2, "train", "test")}
    for name, centre, scale in (("teff", 5500, 600), ("logg", 3, 0.8)):
        mu, s = generator.normal(centre, scale, rows), generator.uniform(0.1, 0.3, rows) * scale
        y = np.where(generator.random(rows) < 0.8, generator.normal(mu, s), np.nan)
        columns |= {f"y_{name}": y, f"mu_{name}": mu, f"s_{name}": s}
    surveys = {f"in_{name}": generator.random(rows) < 0.6 for name in ("boss", "desi")}
    return pd.DataFrame(columns | surveys)


def regress(table, **options):
    """Evaluate with the columns that `simple` makes, and let no metric fail unseen."""
    defaults = {"truth": "y", "prediction": "mu"}
    if isinstance(table, dict | pd.DataFrame) and "s" in table:
        defaults["uncertainty"] = "s"
    result = heldout.evaluate(table, "regression", **(defaults | options))
    assert [f.message for f in result.findings if f.code == "METRIC_FAILED"] == []
    return result


def values(result):
    return {key: estimate.value for key, estimate in result.metrics.items()}


def dorothy(y, mu, s):
    r = mu - y
    found = {
        "rmse": np.sqrt(np.mean(r**2)),
        "bias": np.mean(r),
        "sd": np.std(r),
        "mae": np.mean(np.abs(r)),
    }
    for median, scatter, x in (
        ("median_offset", "robust_scatter", r),
        ("z_median", "z_robust_scatter", r / s),
    ):
        low, found[median], high = np.percentile(x, [16, 50, 84])
        found[scatter] = (high - low) / 2
    names = ("pred_unc_p16", "pred_unc_p50", "pred_unc_p84")
    return found | dict(zip(names, np.percentile(s, [16, 50, 84]), strict=True))
