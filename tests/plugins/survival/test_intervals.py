"""Survival's draws and standard errors against evaluating changed tables afresh."""

import numpy as np
import pytest

from heldout.testing import checks
from heldout_survival.metrics import METRICS

ESTIMATED = [metric for metric in METRICS if metric.interval]
OPTIONS = {"survival": "s_*", "tau": 30}


def scored(result):
    ready = result.prepared()
    return ready.select(ready.targets[0]).target


@pytest.mark.parametrize(
    "options", [{}, {"split": "split", "weight": "w"}, {"unit": "family"}], ids=str
)
def test_conforms(options, cohort):
    table = cohort()
    worse = table.assign(risk=-table.risk, **{x: 1 - table[x] for x in table.filter(like="s_")})
    named = {"time": "time", "event": "event", "risk": "risk"}
    for check in checks("survival", table, worse=worse, **named, **OPTIONS, **options):
        check()


@pytest.mark.parametrize("split", [None, "split"])
@pytest.mark.parametrize("metric", ESTIMATED, ids=lambda metric: metric.name)
def test_influence_is_the_slope_by_a_rows_count(metric, split, cohort, score):
    target = scored(score(cohort(600), weight="w", split=split, interval="none", **OPTIONS))
    nudges = 1e-5 * np.eye(target.rows)[:25]
    with np.errstate(all="ignore"):
        ranking = metric.ranking(target)
        slopes = np.array([ranking.under(1 + x) - ranking.under(1 - x) for x in nudges]) / 2e-5
        influence = ranking.influence()[:25]
    # An AUC's has the jackknife's allowance for the weight of the row itself.
    slack = 0.08 / (1 if split else 3) if "auc" in metric.name else 1e-6
    np.testing.assert_allclose(influence, slopes, atol=slack * np.abs(slopes).max())


def test_few_units_are_left_out_one_by_one(cohort, score):
    table = cohort(160).assign(family=np.arange(160) % 5)
    result = score(table, unit="family", **OPTIONS)
    without = [score(table[table.family != k], interval="none", **OPTIONS) for k in range(5)]
    for key in ("concordance", "uno_concordance", "mean_auc", "integrated_brier", "auc[5]"):
        shifts = np.array([one.metrics[key].value for one in without]) - result.metrics[key].value
        assert result.metrics[key].se == pytest.approx(np.sqrt(0.8 * shifts @ shifts), rel=1e-9)


@pytest.mark.parametrize("unit", [None, "family"])
def test_the_bootstrap_agrees_with_the_default(unit, cohort, score):
    table = cohort(300)
    default = score(table, unit=unit, **OPTIONS).metrics
    drawn = score(table, unit=unit, interval="bootstrap", draws=300, **OPTIONS).metrics
    for key, estimate in drawn.items():
        if not key.endswith(("pairs", "events")):
            assert estimate.se == pytest.approx(default[key].se, rel=0.15), key


def test_copies_of_a_subject_do_not_narrow_the_interval(cohort, score):
    table = cohort().assign(subject=range(150))
    once = score(table).metrics["concordance"]
    copied = score(table.loc[table.index.repeat(4)], unit="subject").metrics["concordance"]
    assert (copied.value, copied.se) == pytest.approx((once.value, once.se), rel=0.01)


@pytest.mark.parametrize("sign", [1, -1])
def test_a_perfect_score_has_no_interval_of_zero_width(sign, score):
    time = np.arange(1.0, 41)
    table = {"time": time, "event": time % 3 > 0, "risk": -sign * time, "w": time / 7}
    for key in ("concordance", "uno_concordance"):
        found = score(table, weight="w").metrics[key]
        assert found.value == (sign > 0)
        assert found.reason if found.low is None else found.high - found.low > 0.01
