"""The steps of every interval and test. `measure.tallied` and `measure.ranked` call them.

1. **Deviations.** A unit's deviation is how far the value moves when that unit is left out.
   `jackknife` finds them for metrics made of totals, and `influence` for rankings.
2. **Spread.** `spread` keeps the sums of their powers, which are all that is needed of them.
3. **Bounds.** `student` turns those into a standard error, degrees of freedom and skew, and these
   into bounds on the metric's own scale, and a p-value.
4. **Dependence.** Where rows depend in several ways, steps 1 to 3 are done for each.
   `dependence` then adds up the variances, and has `student` make the bounds again.

`closed_forms` and `bootstrap` stand in for steps 1 to 3 where a formula is exact, or where there
are no deviations. `unseen` allows for rows that the sample lacks, and `ends` for values that do not
vary. A difference is a metric like any other, whose deviations are those of the first side less
those of the second.
"""

REVISIONS = {
    "adjusted_jackknife": 2,
    "bootstrap": 3,
    "clopper_pearson": 1,
    "clopper_pearson_units": 2,
    "crossed": 2,
    "delong": 1,
    "folds": 2,
    "infinitesimal_jackknife": 1,
    "jackknife": 2,
    "mcnemar": 2,
    "paired_t": 1,
    "refits": 2,
    "t": 1,
    "within": 1,
    "woodruff": 3,
}
"""Raise a method's whenever its bounds change, so that the bundles written before stay valid."""
