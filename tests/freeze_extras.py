"""Freeze what a release stores besides each task's plain bundle, from synthetic data.

    python tests/freeze_extras.py FOLDER

Run it once, with the release installed: what it wrote for a released format never changes.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

import heldout
from regression_tables import simple
from synthetic import classifier_table, classify


def features():
    table = classifier_table(60, classes=2)
    return table.assign(x_1=table["p_a"].round(3), x_2=table["w"]).drop(columns=["p_a", "p_b"])


def copies():
    table = classifier_table(40, classes=2)
    suffixes = ["", "_rot90", "_rot180", "_flip_h"]
    return table.assign(id=[f"cell{row // 4}{suffixes[row % 4]}.png" for row in range(40)])


def steaks(rows=90):
    names = {"a": "raw", "b": "medium", "c": "done"}
    table = classifier_table(rows)
    renamed = table.rename(columns={f"p_{old}": f"p_{new}" for old, new in names.items()})
    return renamed.assign(y=table["y"].map(names))


def one_large_unit():
    table = classifier_table(1500, classes=2).round(2)
    return table.assign(unit=np.maximum(np.arange(1500), 400), p_a=1 - table["p_b"])


def dependent_rows(plain):
    """Results whose rows depend in several ways, or were predicted by several fits."""
    options = {"truth": "y", "prediction": "mu", "report": False, "metric": ["mse", "mae"]}
    days = simple(120).assign(id=range(120), day=np.arange(120) // 2, store=np.arange(120) % 7)
    origins = pd.concat(
        days[days["day"] < end + 15].assign(
            fold=end, split=lambda x, end=end: np.where(x["day"] < end, "train", "test")
        )
        for end in (15, 30, 45)
    )
    seeds = pd.concat(
        days.assign(seed=x, mu=days["mu"] * (1 + x / 5), split=["calibration", "test"] * 60)
        for x in range(3)
    )
    limits = options | {"id": "id", "split": "split", "conformal": 0.8, "also": "interval_coverage"}
    first, second = (
        classify(
            classifier_table(60, classes=2, seed=0), id="id", positive="b", threshold=x, **plain
        )
        for x in (0.4, 0.6)
    )
    return {
        "crossed": heldout.evaluate(
            days, "regression", cluster="store", timestamp="day", by="site", **options
        ),
        "rolling_origins": heldout.evaluate(
            origins, "regression", fold="fold", timestamp="day", **limits
        ),
        "seeds": heldout.evaluate(seeds, "regression", repeat="seed", **limits),
        "drawn_slices": heldout.evaluate(
            days, "regression", by="site", interval="bootstrap", draws=50, **options
        ),
        "all_metrics": heldout.evaluate(
            {"y": np.arange(40) % 2, "p": np.sin(np.arange(40)) ** 2, "unit": np.arange(40) // 3},
            "classification",
            truth="y",
            probabilities="p",
            unit="unit",
            abstain=0.6,
            also="calibration_slope",
            report=False,
        ),
        "weighted_percentiles": heldout.evaluate(
            days.assign(w=1 + days.index % 3),
            "regression",
            weight="w",
            cluster="store",
            timestamp="day",
            truth="y",
            prediction="mu",
            report=False,
        ),
        "refits": heldout.train(
            features(),
            "classification",
            truth="y",
            features="x_*",
            model="logistic",
            refits=3,
            **plain,
        ),
        "doubtful": classify(
            classifier_table(60).assign(patient=np.arange(60) // 4),
            unit="unit",
            fold="fold",
            **plain,
        ),
        "comparison": heldout.compare(first, second, names=["low", "high"]),
    }


if __name__ == "__main__":
    out, plain = Path(sys.argv[1]), {"report": False, "metric": ["accuracy", "roc_auc"]}
    design = {"id": "id", "unit": "unit"}
    heldout.split(features(), **design, stratify="y", folds=3, inner_folds=2).save(out / "split")
    trained = heldout.train(
        features(),
        "classification",
        truth="y",
        features="x_*",
        model="logistic",
        calibrate="sigmoid",
        splitter=str(out / "split"),
        save_fit=str(out / "fit"),
        **design,
        **plain,
    )
    heldout.save(trained, out / "bundles" / "trained")
    heldout.load_fit(out / "fit").predict(features()).to_csv(out / "predicted.csv", index=False)
    results = {
        "copies": classify(copies(), id="id", **plain),
        "class_called_raw": classify(steaks(), fold="fold", calibrate="temperature", **plain),
        "one_large_unit": classify(one_large_unit(), unit="unit", **plain),
    }
    results["slices_in_folds"] = classify(classifier_table(45), fold="fold", by="site", **plain)
    options = {"truth": "y", "features": "x_*", "model": "logistic", **plain}
    results["trained_without_units"] = heldout.train(features(), "classification", **options)
    options |= {"splitter": {"test_size": 0.3}, "calibrate": "sigmoid", **design}
    results["trained_on_one_split"] = heldout.train(features(), "classification", **options)
    pieces = pd.DataFrame(classifier_table(60))
    pieces.to_parquet(out / "parts", partition_cols=["fold"])
    results["in_parts"] = classify(out / "parts", **design, fold="fold", **plain)
    lines = simple(300).assign(split=["train", "test"] * 150)
    lines.to_parquet(out / "lines", partition_cols=["site"])
    columns = {"truth": "y", "prediction": "mu", "split": "split", "report": False}
    results["percentiles_in_parts"] = heldout.evaluate(out / "lines", "regression", **columns)
    for name, result in (results | dependent_rows(plain)).items():
        heldout.save(result, out / "bundles" / name)
