"""Synthetic studies of competing risks, of calibration at a horizon, and of PSNR."""

import numpy as np

_HORIZONS = (0.3, 0.8)
_CALIBRATION = ("observed_expected", "calibration_slope", "calibration_intercept")


def competing_risks(generator, shared, follow_up=2.5, competing=0.6):
    """`competing` is the hazard of the other cause. Both models' log odds are a little off."""
    rows = shared.shape[1]
    risk = generator.normal(size=rows) + 0.3 * shared[1]
    hazards = [np.full(rows, 1 / follow_up), np.exp(risk + 0.4 * shared[2])]
    hazards += [competing * np.exp(0.3 * shared[0])] if competing else []
    ends = generator.exponential(1 / np.array(hazards))
    table = {"time": ends.min(axis=0), "status": ends.argmin(axis=0)}
    for name, seen in (("a", risk), ("b", risk + 0.6 * generator.normal(size=rows))):
        table[name] = seen
        table |= {f"{name}_{t}": t / (t + np.exp(competing * t - 1.2 * seen)) for t in _HORIZONS}
    options = {"time": "time", "event": "status", "tau": 1, "also": _CALIBRATION}
    options |= {"cause": "1", "censored": "0"} if competing else {}
    return table, [options | {"risk": x, "incidence": f"{x}_*"} for x in "ab"]


def survival_calibration(generator, shared, follow_up=2.5):
    table, models = competing_risks(generator, shared, follow_up, competing=0)
    return table, [model | {"metric": _CALIBRATION} for model in models]


def psnr(generator, shared):
    truth = generator.uniform(0, 255, (shared.shape[1], 12))
    size = 8 * np.exp(0.3 * shared[0] + 0.3 * generator.normal(size=len(truth)))[:, None]
    first = truth + 2 * shared[2][:, None] + size * generator.normal(size=truth.shape)
    table = {"x": truth, "a": first, "b": first + generator.normal(0, 4, truth.shape)}
    options = {"truth": "x", "data_range": 255, "metric": ("psnr", "mean_row_psnr")}
    return table, [options | {"prediction": name} for name in "ab"]
