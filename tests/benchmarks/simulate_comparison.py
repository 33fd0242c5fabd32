"""How often two equally good models are called different, on correlated units.

    python tests/benchmarks/simulate_comparison.py [RUNS]

The data are synthetic. Units have 10 to 100 rows and differ in prevalence and difficulty. Each
model has its own good and bad units, drawn alike for both, so neither is better in the population.
"""

import sys

import numpy as np
from scipy.special import expit

import heldout

METRICS = ("accuracy", "balanced_accuracy", "log_loss", "roc_auc")
MOST_FALSE_ALARMS = 0.07


def sample(generator, units, advantage=0.0):
    unit = np.repeat(np.arange(units), generator.integers(10, 101, units))
    prevalence, difficulty, *knacks = generator.normal(size=(4, units))[:, unit]
    shared, *noises = generator.normal(size=(3, len(unit)))
    truth = generator.random(len(unit)) < expit(0.5 * prevalence)
    table = {"y": truth, "unit": unit}
    for model, lead, knack, noise in zip("ab", (advantage, 0), knacks, noises, strict=True):
        skill = 1 + lead + 0.3 * difficulty + 0.4 * knack
        table[model] = expit((2 * truth - 1) * skill + shared + 0.8 * noise)
    return table


def p_values(table, metrics, **options):
    options |= {"truth": "y", "metric": metrics, "interval": "none"}
    models = [heldout.evaluate(table, "classification", probabilities=x, **options) for x in "ab"]
    differences = heldout.compare(*models).differences
    return [differences[name].p_value for name in metrics]


def rates(units, runs, advantage=0.0, metrics=METRICS):
    """The share of runs called different: each metric on units, then McNemar on rows."""
    generator, found = np.random.default_rng(units), []
    for _ in range(runs):
        table = sample(generator, units, advantage)
        found.append(p_values(table, metrics, unit="unit") + p_values(table, ["accuracy"]))
    return (np.array(found, float) < 0.05).mean(axis=0)


if __name__ == "__main__":
    runs = int(sys.argv[1]) if sys.argv[1:] else 2000
    print(f"| Units | Models | {' | '.join(METRICS)} | McNemar on rows |")
    print("|--:|---|" + "--:|" * (len(METRICS) + 1))
    worst = 0
    for units in (12, 50):
        for models, advantage, count in (("equal", 0, runs), ("unequal", 0.4, runs // 10)):
            found = rates(units, count, advantage)
            print(f"| {units} | {models} | {' | '.join(f'{x:.1%}' for x in found)} |", flush=True)
            worst = worst if advantage else max(worst, *found[:-1])
    sys.exit(int(worst > MOST_FALSE_ALARMS))
