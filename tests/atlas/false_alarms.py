"""How often a test fires where there is nothing to find."""

from collections import ChainMap

import numpy as np
import pandas as pd

import heldout


def _equal_models(study, generator):
    """Two models that see the same signal, each through noise of its own."""
    table, (options, _) = study.draw(generator)
    if study.task == "classification":
        odds = np.log(table["p_1"] / table["p_0"])
        outputs = {"probabilities": None, "logits": "seen"}
        seen = [odds + generator.normal(size=len(odds)) for _ in range(2)]
    else:
        name = {"regression": "prediction", "survival": "risk"}[study.task]
        outputs = {name: "seen"} | ({"survival": None} if study.task == "survival" else {})
        seen = [table["a"] + generator.normal(size=len(table["a"])) for _ in range(2)]
    options |= outputs | {"interval": "none"}
    results = (heldout.evaluate(table | {"seen": x}, study.task, **options) for x in seen)
    gaps = heldout.compare(*results).differences
    return {f"compare {key}": gap.verdict in ("better", "worse") for key, gap in gaps.items()}


def _sound_model(study, generator):
    """Calibrated, with slices that are alike."""
    table, (options, _) = study.draw(generator)
    if study.task == "classification":
        odds = np.log(table["p_1"] / table["p_0"])
        table["y"], codes = odds > generator.logistic(size=len(odds)), ["MISCALIBRATION"]
        table["y"] = table["y"].astype(int)
    elif study.task == "regression":
        table["y"] = table["a"] + table["sd"] * generator.normal(size=len(table["a"]))
        codes = ["OVERCONFIDENT", "UNDERCONFIDENT"]
    else:
        codes = []
    table["site"] = generator.integers(0, 3, len(next(iter(table.values()))))
    findings = heldout.evaluate(table, study.task, by="site", **options).findings
    return {code: any(x.code == code for x in findings) for code in [*codes, "WEAK_SLICE"]}


def _useless_model(study, generator):
    """Its predictions belong to other rows."""
    (table, (options, _)), (other, _) = study.draw(generator), study.draw(generator)
    sizes = [len(next(iter(columns.values()))) for columns in (other, table)]
    rows = generator.integers(0, sizes[0], sizes[1])
    table |= {name: x[rows] for name, x in other.items() if name[0] in "pa"}
    baselines = heldout.evaluate(table, study.task, **options).baselines
    return {f"beats baseline {x.metric}": x.verdict == "better" for x in baselines}


def false_alarms(study, runs):
    """By test, the share of runs in which it fired, in %."""
    generator = np.random.default_rng(0)
    tests = (_equal_models, _sound_model, _useless_model)
    each = (dict(ChainMap(*(test(study, generator) for test in tests))) for _ in range(runs))
    rates = 100 * pd.DataFrame(each).mean()
    return pd.DataFrame({"study": study.name, "test": rates.index, "rate": rates.to_numpy()})
