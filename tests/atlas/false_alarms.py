"""How often a test fires where there is nothing to find."""

import fnmatch
from collections import ChainMap
from dataclasses import replace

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


def _exchanged_models(study, generator):
    """Any two models are equal once a coin deals each unit's outputs between them."""
    table, models = study.draw(generator)
    first, second = (
        [
            x
            for name, pattern in own.items()
            if pattern != other[name]
            for x in fnmatch.filter(table, pattern)
        ]
        for own, other in (models, models[::-1])
    )
    rows = np.arange(len(table[first[0]]))
    unit = table.get("study_unit", table.get(models[0].get("query"), rows))
    heads = generator.random(len(rows))[unit] < 0.5
    for a, b in zip(first, second, strict=True):
        table[a], table[b] = (
            np.where(heads, table[x].T, table[y].T).T for x, y in ((a, b), (b, a))
        )
    results = (heldout.evaluate(table, study.task, interval="none", **x) for x in models)
    gaps = heldout.compare(*results).differences
    return {f"compare {key}": gap.verdict in ("better", "worse") for key, gap in gaps.items()}


def _sound_model(study, generator):
    """Calibrated, with slices that are alike."""
    table, (options, _) = study.draw(generator)
    rows, codes = len(next(iter(table.values()))), ["WEAK_SLICE"]
    if study.task == "classification":
        table["y"] = (generator.random(rows) < table["p_1"]).astype(int)
        options, codes = options | {"threshold": 0.2}, [*codes, "MISCALIBRATION", "NO_NET_BENEFIT"]
    elif study.task == "regression":
        table["y"] = table["a"] + table["sd"] * generator.normal(size=rows)
        codes += ["OVERCONFIDENT", "UNDERCONFIDENT"] + ["FEW_CARRY_THE_VALUE"] * (
            rows == study.units
        )
    table["site"] = generator.integers(0, 3, rows)
    result = heldout.evaluate(table, study.task, by="site", **options)
    gaps = result.tables["gaps"].set_index("metric")["low"]
    return _warned(result, codes) | {"gap": gaps.get(result.summary.headline, 0) > 0}


def _warned(result, codes):
    raised = {finding.code for finding in result.findings if finding.severity == "warning"}
    return {code: code in raised for code in codes}


def _fitted_transforms(study, generator):
    """A factor and a conformal limit that are fitted on a third of the rows."""
    if study.task != "regression" or study.sizes != "single" or study.dependence:
        return {}
    table, (options, _) = replace(study, units=3 * study.units).draw(generator)
    table["split"] = np.where(np.arange(len(table["y"])) % 3, "test", "calibration")
    fitted = {"split": "split", "calibrate": "scale", "conformal": 0.8}
    result = heldout.evaluate(table, study.task, **fitted, **options)
    warned = _warned(result, ["OVERCONFIDENT", "UNDERCONFIDENT", "UNDERCOVERAGE"])
    return {f"fitted {code}": raised for code, raised in warned.items()}


def _useless_model(study, generator):
    """Its predictions belong to other rows."""
    (table, (options, _)), (other, _) = study.draw(generator), study.draw(generator)
    sizes = [len(next(iter(columns.values()))) for columns in (other, table)]
    rows = generator.integers(0, sizes[0], sizes[1])
    table |= {name: x[rows] for name, x in other.items() if name[0] in "pa"}
    baselines = heldout.evaluate(table, study.task, **options).baselines
    return {f"beats baseline {x.metric}": x.verdict == "better" for x in baselines}


_USUAL_TESTS = (_equal_models, _sound_model, _fitted_transforms, _useless_model)


def false_alarms(study, runs):
    """By test, the share of runs in which it fired, in %."""
    generator = np.random.default_rng(0)
    usual = study.task in ("classification", "regression", "survival") and not study.make
    tests = _USUAL_TESTS if usual else (_exchanged_models,)
    each = (dict(ChainMap(*(test(study, generator) for test in tests))) for _ in range(runs))
    rates = 100 * pd.DataFrame(each).mean()
    return pd.DataFrame({"study": study.name, "test": rates.index, "rate": rates.to_numpy()})
