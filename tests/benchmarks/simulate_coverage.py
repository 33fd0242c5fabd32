"""How often default 95% intervals hold the true value, with 12 unequal, correlated units.

    python tests/benchmarks/simulate_coverage.py [RUNS]

The data are synthetic. Units differ in size, in prevalence, in how well the model separates their
classes and in an offset to all their scores. The true value is that of 2 million rows.
"""

import sys

import numpy as np
from scipy.special import expit

import heldout

METRICS = ("accuracy", "log_loss", "roc_auc")
SIZES = {
    "10 to 100 rows": lambda generator, units: generator.integers(10, 101, units),
    "log-normal, median 30": lambda generator, units: (
        3 + generator.lognormal(3.3, 0.8, units).astype(int)
    ),
}


def sample(generator, units, sizes):
    unit = np.repeat(np.arange(units), sizes(generator, units))
    prevalence, skill, offset = generator.normal(size=(3, units))[:, unit]
    truth = generator.random(len(unit)) < expit(0.5 * prevalence)
    logit = (
        (2 * truth - 1) * (1 + 0.5 * skill) + 0.4 * offset + 1.3 * generator.normal(size=len(unit))
    )
    return {"y": truth, "p": expit(logit), "unit": unit}


def estimates(table, **options):
    result = heldout.evaluate(
        table, "classification", truth="y", probabilities="p", metric=METRICS, **options
    )
    return [result.metrics[name] for name in METRICS]


def coverage(sizes, runs, **options):
    generator = np.random.default_rng(1)
    truths = [found.value for found in estimates(sample(generator, 40_000, sizes), interval="none")]
    held = [
        [
            x.low is not None and x.low <= truth <= x.high
            for x, truth in zip(found, truths, strict=True)
        ]
        for found in (estimates(sample(generator, 12, sizes), **options) for _ in range(runs))
    ]
    return np.mean(held, axis=0)


if __name__ == "__main__":
    runs = int(sys.argv[1]) if sys.argv[1:] else 2000
    ways = {
        "default": {"unit": "unit"},
        "percentile bootstrap of units": {"unit": "unit", "interval": "bootstrap"},
        "rows taken as independent": {},
    }
    print(f"| Unit sizes | Interval | {' | '.join(METRICS)} |\n|---|---|--:|--:|--:|")
    for name, sizes in SIZES.items():
        for way, options in ways.items():
            shares = coverage(sizes, runs, **options)
            print(
                f"| {name} | {way} | {' | '.join(f'{share:.1%}' for share in shares)} |", flush=True
            )
            assert way != "default" or ((shares >= 0.92) & (shares <= 0.98)).all()
