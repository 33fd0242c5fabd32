"""How often the best of 20 models is among those that may be best, and how many are.

    python tests/benchmarks/simulate_leaderboard.py [RUNS]

The data are synthetic. Each model has its own good and bad units. Models that are nearly equal are
the hardest case for the best one.
"""

import sys

import numpy as np
from scipy.special import expit

import heldout

MODELS = 20
STUDIES = {"200 rows": (200, 1), "30 unequal units": (30, 40)}


def the_set(generator, units, most_rows, metric, step):
    unit = np.repeat(np.arange(units), generator.integers(1, most_rows + 1, units))
    truth = generator.random(len(unit)) < expit(0.5 * generator.normal(size=units)[unit])
    knack = generator.normal(size=(MODELS, units))[:, unit]
    skill = 1 - step * np.arange(MODELS)[:, None] + 0.4 * knack
    noise = generator.normal(size=len(unit)) + 0.8 * generator.normal(size=skill.shape)
    options = {"truth": truth, "unit": unit, "metric": metric, "interval": "none"}
    results = [
        heldout.evaluate(task="classification", probabilities=x, **options)
        for x in expit((2 * truth - 1) * skill + noise)
    ]
    best = [x.model for x in heldout.compare(results).leaderboard if x.among_best]
    return "model 1" in best, len(best)


if __name__ == "__main__":
    runs, generator = int([*sys.argv[1:], 200][0]), np.random.default_rng(0)
    for name, size in STUDIES.items():
        for metric, step in (("roc_auc", 0.001), ("log_loss", 0.001), ("log_loss", 0.05)):
            held, models = np.mean(
                [the_set(generator, *size, metric, step) for _ in range(runs)], 0
            )
            print(f"{name}, {metric}, {step} apart: {held:.1%}, {models:.1f} models", flush=True)
