"""How often the best of 20 nearly equal models is among those that may be best.

    python tests/benchmarks/simulate_leaderboard.py [RUNS]

The data are synthetic. Each model has its own good and bad units, and the first is slightly better
in the population, which is the hardest case for it.
"""

import sys

import numpy as np
from scipy.special import expit

import heldout

MODELS = 20
STUDIES = {"200 rows": (200, 1), "30 unequal units": (30, 40)}


def best_is_in_the_set(generator, units, most_rows, metric):
    unit = np.repeat(np.arange(units), generator.integers(1, most_rows + 1, units))
    truth = generator.random(len(unit)) < expit(0.5 * generator.normal(size=units)[unit])
    knack = generator.normal(size=(MODELS, units))[:, unit]
    skill = 1 - 0.001 * np.arange(MODELS)[:, None] + 0.4 * knack
    noise = generator.normal(size=len(unit)) + 0.8 * generator.normal(size=skill.shape)
    options = {"truth": truth, "unit": unit, "metric": metric, "interval": "none"}
    results = [
        heldout.evaluate(task="classification", probabilities=x, **options)
        for x in expit((2 * truth - 1) * skill + noise)
    ]
    return any(x.among_best for x in heldout.compare(results).leaderboard if x.model == "model 1")


if __name__ == "__main__":
    runs, generator = int([*sys.argv[1:], 200][0]), np.random.default_rng(0)
    for name, size in STUDIES.items():
        for metric in ("roc_auc", "log_loss"):
            found = [best_is_in_the_set(generator, *size, metric) for _ in range(runs)]
            print(f"{name}, {metric}: {np.mean(found):.1%}", flush=True)
