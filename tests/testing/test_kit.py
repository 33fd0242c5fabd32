"""The kit fails metrics and tasks that are wrong on purpose, each by the rule that it breaks."""

from types import SimpleNamespace

import attrs
import numpy as np
import pytest

from heldout import Metric, hookimpl
from heldout.plugin import Options, Ranking, Target, Task, count, option
from heldout.testing import ConformanceError, checks
from heldout_regression.residuals import residual
from regression_tables import simple

LOWER = {"task": "regression", "better": "lower"}
PLAIN = {"task": "regression", "better": "none"}


def broken_rules(found):
    rules = set()
    for check in found:
        try:
            check()
        except ConformanceError:
            rules.add(check.rule)
    return rules


def checks_of(metric, **more):
    plugin = SimpleNamespace(heldout_metrics=hookimpl(lambda: [metric]))
    options = {"truth": "y", "prediction": "mu", "metric": metric.name, **more}
    found = checks("regression", simple(60), plugin=plugin, **options)
    return [check for check in found if check.subject == metric.name]


def absolute(y, p):
    return abs(p - y)


def scribble(target):
    target.arrays["prediction"].round(1, out=target.arrays["prediction"])
    return np.ones(target.rows)


def spoil_cache(target):
    shared = target.cached(residual)
    return np.abs(shared, out=shared)


class IgnoresCounts(Ranking):
    def __init__(self, target):
        super().__init__(target)
        self.value = np.average(target["truth"], weights=target.weight)

    def under(self, counts):
        return self.value


WRONG = [
    ("has_a_value", Metric.from_function("m", lambda y, p: np.nan, **PLAIN)),
    ("row_order", Metric.from_function("m", lambda y, p: abs(np.diff(p - y)).sum(), **PLAIN)),
    (
        "weights_as_repeats",
        Metric.from_function("m", lambda y, p, sample_weight=None: abs(p - y).mean(), **LOWER),
    ),
    ("slices_as_subsets", Metric.mean_of("m", lambda y, p: abs(p - y) / y.max(), **LOWER)),
    ("draws_as_repeats", Metric.from_ranking("m", IgnoresCounts, **PLAIN)),
    ("declared_range", Metric.mean_of("m", absolute, range=(0, 1), **LOWER)),
    ("declared_range", Metric.mean_of("m", lambda y, p: p - y, range=(0, np.inf), **PLAIN)),
    ("declared_direction", Metric.mean_of("m", absolute, task="regression", better="higher")),
    ("declared_direction", Metric.mean_of("m", lambda y, p: p - y, **LOWER)),
    (
        "declared_direction",
        Metric.mean_of("m", lambda y, p: p / y, task="regression", better="zero"),
    ),
    ("inputs_unchanged", Metric.mean_of_tally("m", scribble, **PLAIN)),
    ("inputs_unchanged", Metric.mean_of_tally("m", spoil_cache, **LOWER)),
    ("undefined_cases", Metric.from_function("m", lambda y, p: 1 / float(np.ptp(y)), **PLAIN)),
    (
        "undefined_cases",
        Metric.from_function("m", lambda y, p: np.ptp(y) or np.nan, undefined="", **PLAIN),
    ),
]


@pytest.mark.parametrize(("rule", "metric"), WRONG, ids=[rule for rule, _ in WRONG])
def test_a_wrong_metric_fails(rule, metric):
    assert broken_rules(check for check in checks_of(metric) if check.rule == rule) == {rule}


@pytest.mark.parametrize(
    "metric",
    [
        Metric.mean_of("m", absolute, range=(0, np.inf), **LOWER),
        Metric.from_function("m", lambda y, p: abs(p - y).max(), **LOWER),
        Metric.from_function(
            "m", lambda y, p: np.ptp(y) / np.ptp(p), task="regression", better="none"
        ),
    ],
)
def test_a_right_metric_passes(metric):
    found = checks_of(metric)
    assert len(found) >= 8
    assert broken_rules(found) == set()


def test_a_failure_names_the_metric_the_rule_and_the_values():
    check = next(c for c in checks_of(WRONG[1][1]) if c.rule == "row_order")
    assert check.__name__ == "m-row_order"
    with pytest.raises(AssertionError, match=r"m is [\d.]+, but [\d.]+ when the rows are shuffled"):
        check()


@attrs.frozen(kw_only=True)
class LevelOptions(Options):
    level_column: str = option("Column of levels.")


def checks_of_task(bind, **more):
    attributes = {"name": "levels", "options": LevelOptions, "headline": ("mean",), "bind": bind}
    mean = Metric.from_totals(
        "mean", np.divide, lambda target: target["x"], count, task="levels", better="higher"
    )
    plugin = SimpleNamespace(
        heldout_tasks=hookimpl(lambda: [type("Levels", (Task,), attributes)()]),
        heldout_metrics=hookimpl(lambda: [mean]),
    )
    table = {"x": np.arange(20.0), "y": np.ones(20), "spectra": np.ones((20, 3))}
    return checks("levels", table, plugin=plugin, level_column="x", **more)


def reads(self, table, options, design):
    return [Target({"x": table.numbers("x")})]


def test_direction_needs_a_worse_table_where_there_is_no_truth_to_shuffle():
    assert broken_rules(checks_of_task(reads)) == {"declared_direction"}
    assert broken_rules(checks_of_task(reads, worse={"x": np.zeros(20)})) == set()
    better = {"x": np.full(20, 99.0)}
    assert broken_rules(checks_of_task(reads, worse=better)) == {"declared_direction"}


def test_a_task_that_rewrites_its_input_fails():
    def rewrites(self, table, options, design):
        table.columns["spectra"] += 1
        return reads(self, table, options, design)

    check = next(c for c in checks_of_task(rewrites) if c.rule == "table_unchanged")
    with pytest.raises(ConformanceError, match="changed the caller's column 'spectra'"):
        check()


def test_a_task_that_reads_past_the_accessors_fails():
    def peeks(self, table, options, design):
        return [Target({"x": table.numbers("x") + np.asarray(table.columns.get("y", 0))})]

    assert "bundle_recomputes" in broken_rules(checks_of_task(peeks))


@pytest.mark.parametrize(("factor", "broken"), [(1, False), (0.01, True), (1.1, True), (-1, True)])
def test_an_influence_must_be_the_derivative(factor, broken):
    class MeanError(Ranking):
        def __init__(self, target):
            super().__init__(target)
            self.error = abs(target["prediction"] - target["truth"])
            self.value = self.under(np.ones(target.rows))

        def under(self, counts):
            return np.average(self.error, weights=counts * self.target.weights)

        def influence(self):
            weights = self.target.weights
            return factor * (self.error - self.value) * weights / weights.sum()

    found = checks_of(Metric.from_ranking("mean_error", MeanError, **LOWER))
    assert broken_rules(found) == ({"influence_as_derivative"} if broken else set())
