"""The aggregation in pandas. It stands apart so that a script can use it without heldout."""

import numpy as np
import pandas as pd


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
