"""The one owner of uncertainty.

A statistic gives its value and what moves it. `jackknife` and `influence` turn that into each
unit's deviation, and `methods` turns deviations into bounds.
"""

REVISIONS = {
    "adjusted_jackknife": 1,
    "bootstrap": 2,
    "clopper_pearson": 1,
    "clopper_pearson_units": 2,
    "crossed": 1,
    "delong": 1,
    "folds": 1,
    "infinitesimal_jackknife": 1,
    "jackknife": 2,
    "mcnemar": 1,
    "paired_t": 1,
    "refits": 1,
    "t": 1,
    "woodruff": 2,
}
"""Raise a method's whenever its bounds change, so that the bundles written before stay valid."""
