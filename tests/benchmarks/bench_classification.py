"""Classification on synthetic predictions."""

from functools import partial

import numpy as np
import pandas as pd
from harness import Race
from scipy.special import softmax
from sklearn import metrics as sk

import heldout


def predictions(rows, classes, units=None, decimals=None, seed=0):
    generator = np.random.default_rng(seed)
    truth = generator.permutation(np.arange(rows) % classes)
    logits = generator.normal(size=(rows, classes))
    logits[np.arange(rows), truth] += 1.5
    matrix = softmax(logits if decimals is None else logits.round(decimals), axis=1)
    table = pd.DataFrame(matrix, columns=[f"p_{k}" for k in range(classes)])
    extra = {"y": truth, "unit": generator.integers(0, units or rows, rows)}
    return pd.concat([table, pd.DataFrame(extra)], axis=1), truth, matrix


def scikit_learn(truth, matrix):
    """Point values of the default metrics that scikit-learn has."""
    binary = matrix.shape[1] == 2
    label = (matrix[:, 1] >= 0.5).astype(int) if binary else matrix.argmax(axis=1)
    precision, recall, f1, support = sk.precision_recall_fscore_support(
        truth, label, zero_division=0
    )
    values = {
        "accuracy": sk.accuracy_score(truth, label),
        "balanced_accuracy": sk.balanced_accuracy_score(truth, label),
        "recall_macro": recall.mean(),
        "precision[1]": precision[1],
        "f1_macro": f1.mean(),
        "f1_weighted": np.average(f1, weights=support),
        "mcc": sk.matthews_corrcoef(truth, label),
        "mean_iou": sk.jaccard_score(truth, label, average="macro"),
        "brier": sk.brier_score_loss(truth, matrix, scale_by_half=False),
        "log_loss": sk.log_loss(truth, matrix),
        "roc_auc": sk.roc_auc_score(truth, matrix[:, 1] if binary else matrix, multi_class="ovr"),
    }
    if binary:
        values["average_precision"] = sk.average_precision_score(truth, matrix[:, 1])
    return values


def same_values(result, values):
    for key, value in values.items():
        np.testing.assert_allclose(result.metrics[key].value, value, rtol=1e-3, err_msg=key)


def _all_metrics(work, target, *shape, **about):
    table, truth, matrix = predictions(*shape, **about)
    unit = "unit" if len(shape) > 2 else None
    return Race(
        f"All metrics with intervals, {work}",
        lambda: heldout.evaluate(
            table, "classification", truth="y", probabilities="p_*", unit=unit
        ),
        "scikit-learn, no intervals",
        lambda: scikit_learn(truth, matrix),
        target,
        same_values,
        memory=("the probabilities", matrix.nbytes, 1.5) if target == 8 else None,
    )


def _auc(table, **options):
    return heldout.evaluate(
        table,
        "classification",
        truth="y",
        score="p_1",
        metric="roc_auc",
        interval="bootstrap",
        **options,
    )


def races():
    yield _all_metrics("1M rows × 10 classes in 400 units", 8, 1_000_000, 10, 400)
    yield _all_metrics("1M single-row units × 10 classes", 2, 1_000_000, 10)
    yield _all_metrics(
        "1M rows × 2 classes with heavy ties, 100k units", 2, 1_000_000, 2, 100_000, decimals=1
    )
    yield _all_metrics("50k rows × 1,000 classes", 2, 50_000, 1000)
    yield _all_metrics("1,000 rows × 3 classes", 1, 1000, 3)
    yield _all_metrics("1,000 rows × 2 classes in 12 units", 1, 1000, 2, 12)

    table, truth, matrix = predictions(1000, 3)
    yield Race(
        "All metrics with intervals from arrays, 1,000 rows × 3 classes",
        lambda: heldout.evaluate(task="classification", truth=truth, probabilities=matrix),
        "scikit-learn, no intervals",
        lambda: scikit_learn(truth, matrix),
        1,
        same_values,
    )

    table, truth, matrix = predictions(1_000_000, 2, 400)
    yield Race(
        "AUC, 1,000 draws of 400 units, 1M rows",
        lambda: _auc(table, unit="unit"),
        "1,000 × roc_auc_score",
        lambda: {"roc_auc": sk.roc_auc_score(truth, matrix[:, 1])},
        300,
        same_values,
        peer_calls=1000,
    )

    import scors

    _, truth, matrix = predictions(5_000_000, 2)
    happened, score = truth == 1, np.ascontiguousarray(matrix[:, 1])
    names = ["roc_auc", "average_precision"]
    yield Race(
        "AUC and average precision with intervals, 5M rows",
        lambda: heldout.evaluate(task="classification", truth=happened, score=score, metric=names),
        "scors, no intervals",
        lambda: {name: getattr(scors, name)(happened, score) for name in names},
        2,
        same_values,
    )

    import rapidstats

    def same_interval(result, peer):
        auc = result.metrics["roc_auc"]
        np.testing.assert_allclose(
            [auc.low, auc.value, auc.high], peer, atol=(auc.high - auc.low) / 5
        )

    drawer = rapidstats.Bootstrap(1000, method="percentile", sampling_method="multinomial", seed=0)
    for rows, target in ((100_000, 12), (1000, 1)):
        table, truth, matrix = predictions(rows, 2)
        yield Race(
            f"AUC, 1,000 row draws, {rows:,} rows",
            lambda table=table: _auc(table),
            "rapidstats",
            lambda truth=truth, matrix=matrix: drawer.roc_auc(truth == 1, matrix[:, 1]),
            target,
            same_interval,
        )

    import torch
    from torchmetrics.functional import classification as tm

    table, truth, matrix = predictions(1_000_000, 10)
    given = torch.from_numpy(matrix), torch.from_numpy(truth), 10
    functions = {
        "accuracy": partial(tm.multiclass_accuracy, average="micro"),
        "f1_macro": tm.multiclass_f1_score,
        "mcc": tm.multiclass_matthews_corrcoef,
        "mean_iou": tm.multiclass_jaccard_index,
        "ece": partial(tm.multiclass_calibration_error, n_bins=10),
        "roc_auc": tm.multiclass_auroc,
    }
    yield Race(
        "6 metrics with intervals, 1M single-row units × 10 classes",
        lambda: heldout.evaluate(
            table, "classification", truth="y", probabilities="p_*", metric=list(functions)
        ),
        "torchmetrics, no intervals",
        lambda: {key: float(function(*given)) for key, function in functions.items()},
        2,
        same_values,
    )
