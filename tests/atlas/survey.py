"""How often each interval of a study holds the true value, and how wide it is."""

import numpy as np
import pandas as pd

import heldout
from heldout.plugin import Estimate

_KNOWN = {}
_FLAGS = ("FEW_CARRY_THE_VALUE", "TOO_FEW_UNITS")


def estimates(study, generator, interval):
    """By key, and whether the review says that they rest on too few rows.

    The bootstrap is the usual one around scikit-learn: of rows, whatever the units.
    """
    table, models = study.draw(generator)
    drawn = {"draws": 200} if interval == "bootstrap" else {}
    rows_alone = dict.fromkeys(("unit", "cluster", "timestamp", "repeat")) if drawn else {}
    models = [options | rows_alone for options in models]
    if study.paired:
        results = [heldout.evaluate(table, study.task, interval="none", **x) for x in models]
        method = interval.replace("none", "classical")
        result, values = results[0], heldout.compare(*results, interval=method, **drawn).differences
    else:
        result = heldout.evaluate(table, study.task, interval=interval, **drawn, **models[0])
        values = result.slice("study_by", 0) if study.sliced else result.metrics
    return values, any(finding.code in _FLAGS for finding in result.findings)


def _true_values(study, rows):
    if (study.name, rows) not in _KNOWN:
        whole = study.population(rows)
        _KNOWN[study.name, rows], _ = estimates(whole, np.random.default_rng(0), "none")
    return _KNOWN[study.name, rows]


def survey(study, runs, interval="auto", population=1_000_000):
    """By key, in %: coverage and misses among the intervals given, and those withheld.

    Widths are over the ideal one, which is the central 95% range of the estimates.
    """
    generator, truth = np.random.default_rng(1), _true_values(study, population)
    results, flagged = zip(
        *(estimates(study, generator, interval) for _ in range(runs)), strict=True
    )
    return coverage(study, results, [truth], np.array(flagged)[:, None])


@np.errstate(all="ignore")
def coverage(study, results, truths, flagged=np.False_):
    """There is one set of true values for all runs, or one for each."""
    keys = [key for key in truths[0] if not key.endswith("pairs") and key not in _COUNTS]
    ends = [
        [(x.value, x.low, x.high) for x in (run.get(key, Estimate(None)) for key in keys)]
        for run in results
    ]
    value, low, high = np.array(ends, float).transpose(2, 0, 1)
    true = np.array([[truth[key].value for key in keys] for truth in truths], float)
    given = (~np.isnan(low)).sum(axis=0)
    above, below = (100 * missed.sum(axis=0) / given for missed in (low > true, high < true))
    ideal = np.diff(np.nanpercentile(value - true, [2.5, 97.5], axis=0), axis=0)[0]
    widths = pd.DataFrame((high - low) / np.where(ideal > 1e-12, ideal, np.nan))
    columns = {
        "coverage": 100 - above - below,
        "unflagged_misses": 100 * (((low > true) | (high < true)) & ~flagged).sum(axis=0) / given,
        "too_high": above,
        "too_low": below,
        "withheld": 100 * (1 - given / (~np.isnan(value)).sum(axis=0)),
        "width": widths.median(),
        "widest": widths.quantile(0.99),
    }
    return pd.DataFrame({"study": study.name, "units": study.units, "metric": keys, **columns})


_COUNTS = ("events", "zero_norm_spectra", "non_positive_spectra")
