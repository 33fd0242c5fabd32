"""Survival on synthetic follow-up."""

import numpy as np
from harness import Race
from lifelines.utils import concordance_index
from sksurv import metrics as sk
from sksurv.util import Surv

import heldout

HORIZONS = (100, 200, 300, 400, 500)


def follow_up(rows, whole_days=False):
    generator = np.random.default_rng(0)
    risk = generator.normal(size=rows)
    death, leaving = generator.exponential(400 * np.exp(-risk)), generator.exponential(900, rows)
    time = np.minimum(death, leaving)
    return {
        "time": np.ceil(time) if whole_days else time,
        "event": (death <= leaving).astype(int),
        "risk": risk.round(1) if whole_days else risk,
        "unit": generator.integers(0, 400, rows),
        **{f"s_{t}": np.exp(-t / 400 * np.exp(risk)) for t in HORIZONS},
    }


def evaluate(table, **options):
    return heldout.evaluate(table, "survival", time="time", event="event", risk="risk", **options)


def same_values(result, values):
    for key, value in values.items():  # scikit-survival ties risks within 1e-8
        np.testing.assert_allclose(result.metrics[key].value, value, rtol=1e-6, err_msg=key)


def against_lifelines(work, table, target, calls=1, **options):
    return Race(
        f"Concordance with its interval, {work}",
        lambda: evaluate(table, metric="concordance", **options),
        "lifelines, no interval" if calls == 1 else f"{calls:,} × lifelines",
        lambda: {"concordance": concordance_index(table["time"], -table["risk"], table["event"])},
        target,
        same_values,
        peer_calls=calls,
    )


def against_scikit_survival(rows, target):
    table = follow_up(rows)
    outcome, risk = Surv.from_arrays(table["event"], table["time"]), table["risk"]
    chances = np.column_stack([table[f"s_{t}"] for t in HORIZONS])
    return Race(
        f"All survival metrics with intervals, {rows:,} rows × 5 horizons",
        lambda: evaluate(table, survival="s_*", tau=600),
        "scikit-survival, no intervals",
        lambda: {
            "concordance": sk.concordance_index_censored(outcome["event"], table["time"], risk)[0],
            "uno_concordance": sk.concordance_index_ipcw(outcome, outcome, risk, 600)[0],
            "mean_auc": sk.cumulative_dynamic_auc(outcome, outcome, risk, HORIZONS)[1],
            "integrated_brier": sk.integrated_brier_score(outcome, outcome, chances, HORIZONS),
        },
        target,
        same_values,
    )


def races(rows=100_000):
    table, large = follow_up(rows), follow_up(10 * rows)
    yield against_lifelines(f"{rows:,} rows", table, 8)
    yield against_lifelines(f"{rows:,} rows with tied times and risks", follow_up(rows, True), 8)
    yield against_lifelines(f"{rows:,} rows in 400 units", table, 8, unit="unit")
    yield against_lifelines("1,000 rows", follow_up(1000), 1)
    yield against_lifelines(
        "1,000 draws of 1,000 rows", follow_up(1000), 8, 1000, interval="bootstrap"
    )
    yield Race(
        f"Concordance with its interval, {10 * rows:,} rows",
        lambda: evaluate(large, metric="concordance"),
        f"15 × heldout on {rows:,} rows",
        lambda: evaluate(table, metric="concordance"),
        1,
        peer_calls=15,
    )
    yield against_scikit_survival(rows // 10, 8)
    yield against_scikit_survival(1000, 1)
