"""The tta task's tables: agreement against spread, and each view on its own."""

from typing import Any

import numpy as np

from heldout.plugin import Array, Sheet, Target
from heldout_classification import bin_of
from heldout_tta.metrics import wrong

_BINS = 20
_MOST_STD = 0.5  # of any values between 0 and 1


def _weights(target: Target) -> Array:
    return np.ones(target.rows) if target.weight is None else target.weight


def _stability_sums(target: Target) -> list[Array]:
    cells = target["votes"].astype(np.intp) * _BINS + bin_of(target["spread"] / _MOST_STD, _BINS)
    counted = [True, target["flagged"], *([target.cached(wrong)] if "truth" in target else [])]
    size, weight = (len(target["views"]) + 1) * _BINS, _weights(target)
    return [np.bincount(cells, weight * which, size) for which in counted]


def _stability(target: Target, *sums: Array) -> dict[str, Any]:
    filled = np.flatnonzero(sums[0])
    votes, step = np.divmod(filled, _BINS)
    counts = zip(("items", "flagged", "wrong"), sums, strict=False)
    return {
        "agreement": votes / len(target["views"]),
        "std_low": step * _MOST_STD / _BINS,
        "std_high": (step + 1) * _MOST_STD / _BINS,
        **{name: values[filled] for name, values in counts},
    }


def _view_sums(target: Target) -> list[Array]:
    labels, weight = target["view_labels"].T, _weights(target)
    sums = [np.full(len(labels), weight.sum())]
    sums.append(np.array([weight @ (view != labels[0]) for view in labels]))
    if "truth" in target:
        sums.append(np.array([weight @ (view == target["truth"]) for view in labels]))
    return sums


def _views(target: Target, items: Array, *sums: Array) -> dict[str, Any]:
    shares = zip(("differs_from_original", "accuracy"), sums, strict=False)
    return {"view": target["views"], **{name: values / items for name, values in shares}}


SHEETS = (
    Sheet("stability", _stability, _stability_sums, ("flagged",)),
    Sheet("views", _views, _view_sums, ("flagged",)),
)
