"""Aggregating synthetic views."""

import numpy as np
import pandas as pd
from harness import Race
from scipy.special import softmax

import heldout_tta

VIEWS = 8


def view_table(items, classes):
    generator = np.random.default_rng(0)
    logits = generator.normal(size=(items, 1, classes))
    logits = logits + 0.5 * generator.normal(size=(items, VIEWS, classes))
    table = pd.DataFrame(softmax(logits, axis=2).reshape(-1, classes)).add_prefix("p_")
    return table.assign(item=np.arange(items).repeat(VIEWS), view=np.tile(np.arange(VIEWS), items))


def with_pandas(table, rule):
    """The same columns for three or more classes, with no check of the input."""
    names = [name for name in table if name.startswith("p_")]
    groups = table.groupby("item")
    mean, std = groups[names].mean().to_numpy(), groups[names].std(ddof=0).to_numpy()
    original = table[table["view"] == 0].set_index("item")[names].sort_index().to_numpy()
    labels = pd.Series(table[names].to_numpy().argmax(axis=1))
    if rule == "majority_vote":
        votes = pd.get_dummies(labels).groupby(table["item"]).sum().to_numpy()
        chosen = np.where(votes == votes.max(axis=1, keepdims=True), mean, -1).argmax(axis=1)
    else:
        chosen = mean.argmax(axis=1)
    agrees = labels == chosen[groups.ngroup()]
    agreement, rows = agrees.groupby(table["item"]).mean(), np.arange(len(mean))
    columns = {
        **dict.fromkeys(["pred", "prediction_mean"], mean[rows, chosen]),
        **dict.fromkeys(["predicted_label", "cv_predictions"], chosen),
        "original_pred": original.max(axis=1),
        "original_predicted_label": original.argmax(axis=1),
        "prediction_std": std[rows, chosen],
        "transform_agreement": agreement,
        "review_flag": (agreement < 0.75) | (std[rows, chosen] > 0.15),
        "tta_views": groups.size(),
    }
    for k in range(len(names)):
        columns[f"prob_class_{k}"], columns[f"prob_class_{k}_std"] = mean[:, k], std[:, k]
        columns[f"original_prob_class_{k}"] = original[:, k]
    return pd.DataFrame(columns)


def same_columns(ours, theirs):
    for name in theirs:
        np.testing.assert_allclose(ours[name], theirs[name], atol=1e-9, err_msg=name)


def race(items, classes, rule, target):
    table = view_table(items, classes)
    return Race(
        f"Aggregate {items:,} items × {VIEWS} views × {classes} classes, {rule}",
        lambda: heldout_tta.aggregate(table, id="item", probabilities="p_*", aggregation=rule),
        "pandas groupby",
        lambda: with_pandas(table, rule),
        target,
        same_columns,
    )


def races():
    yield race(1_000_000, 3, "probability_mean", 3)
    yield race(1_000_000, 3, "majority_vote", 3)
    yield race(1000, 3, "probability_mean", 1)
