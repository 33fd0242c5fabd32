"""Classification's tables: confusion, reliability, coverage-risk and curves."""

from typing import Any

import numpy as np
import scipy

from heldout.plugin import Array, Sheet, Target, in_threads, running_total
from heldout_classification.decisions import bin_of
from heldout_classification.label_metrics import correct
from heldout_classification.probability_metrics import likeliest
from heldout_classification.ranking_metrics import contests

_EXACT_THRESHOLD_ROWS = 10_000
_STEPS = 1000
_NEAR_ONE = 1 - 10.0 ** -np.arange(4, 10)
_CURVE_POINTS = 200
_CURVE_CLASSES = 20


def _weighted(target: Target, values: Array) -> Array:
    return values if target.weight is None else np.asarray(values * target.weight)


def confusion(target: Target) -> list[Array]:
    size = len(target["classes"])
    cells = target["truth"] * size + target["prediction"]
    return [np.bincount(cells, target.weight, size * size).reshape(size, size)]


def _occupied_cells(target: Target) -> list[Any]:
    places, size = (target["truth"], target["prediction"]), len(target["classes"])
    weight = np.ones(target.rows, int) if target.weight is None else target.weight
    return [scipy.sparse.csr_array((weight, places), (size, size))]


def _as_cells(target: Target, matrix: Any) -> dict[str, Any]:
    cells, classes = matrix.sorted_indices().tocoo(), np.array(target["classes"])
    return {
        "true_class": classes[cells.row],
        "predicted_class": classes[cells.col],
        "n": cells.data,
    }


def _as_grid(target: Target, matrix: Array) -> dict[str, Any]:
    """True classes run down, predicted ones across."""
    corner = "truth"
    while corner in target["classes"]:
        corner += "_"
    return {corner: target["classes"], **dict(zip(target["classes"], matrix.T, strict=True))}


def _as_shares(target: Target, matrix: Array) -> dict[str, Any]:
    return _as_grid(target, matrix / matrix.sum(axis=1, keepdims=True))


def _edges(target: Target) -> Array:
    """A row of edges for the likeliest class, and then one for each class."""
    kinds = 1 + len(target["classes"]) * ("probabilities" in target)
    shares = np.arange(target["bins"] + 1) / target["bins"]
    if target["bin_edges"] or target["binning"] == "width":
        edges = np.union1d(target["bin_edges"], [0, 1]) if target["bin_edges"] else shares
        return np.tile(edges, (kinds, 1))
    rows = target.shared
    each = [rows.cached(likeliest)[0], *(rows["probabilities"].T if kinds > 1 else ())]
    return np.array([[0, *np.quantile(chances, shares[1:-1]), 1] for chances in each])


def _reliability_sums(target: Target) -> list[Array]:
    """Rows, predicted and observed totals per bin: for the predicted class, then for each class."""
    edges, truth = target.cached(_edges), target["truth"]
    bins, plain = edges.shape[1] - 1, target["binning"] == "width" and not target["bin_edges"]
    probabilities = target["probabilities"] if "probabilities" in target else np.empty((0, 0))

    def binned(kind: int, chance: Array) -> Array:
        """Rows and predicted totals. Of many classes, most chances lie in the first bin."""
        low = chance <= edges[kind, 1]
        weight, weighed = target.weight, _weighted(target, chance)
        rest = np.flatnonzero(~low)
        index = place(kind, others := chance.take(rest))
        totals = np.array(
            [
                np.bincount(index, None if weight is None else weight[rest], bins),
                np.bincount(index, others if weight is None else weighed[rest], bins),
            ],
            float,
        )
        first = np.count_nonzero(low) if weight is None else np.einsum("n,n", weight, low)
        totals[:, 0] += first, np.einsum("n,n", weighed, low)
        return totals

    def place(kind: int, chance: Array) -> Array:
        return bin_of(chance, bins) if plain else edges[kind, 1:-1].searchsorted(chance)

    def sums(kind: int, chance: Array, happened: Array) -> Array:
        events = np.flatnonzero(happened)
        weight = None if target.weight is None else target.weight[events]
        observed = np.bincount(place(kind, chance[events]), weight, bins)
        return np.vstack([binned(kind, chance), observed])

    def of_kind(kind: int) -> Array:
        return sums(kind, *((probabilities[:, kind - 1], truth == kind - 1) if kind else top))

    top = target.cached(likeliest)
    return list(np.hstack(list(in_threads(of_kind, range(len(edges)), target.rows))))


def _reliability(target: Target, rows: Array, chance: Array, observed: Array) -> dict[str, Any]:
    edges, classes = target.cached(_edges), target["classes"] if "probabilities" in target else []
    bins = edges.shape[1] - 1
    position = np.arange(len(rows)) % bins
    return {
        "kind": np.repeat(["top_label", "class"], [bins, bins * len(classes)]),
        "class": np.repeat(np.array([None, *classes], object), bins),
        "bin": position + 1,
        "low": edges[:, :-1].ravel(),
        "high": edges[:, 1:].ravel(),
        "n": rows,
        "confidence": chance / rows,
        "observed": observed / rows,
    }


def _thresholds(target: Target) -> Array:
    """Every confidence or, for a large table, a grid that grows finer towards 1."""
    if target.rows <= _EXACT_THRESHOLD_ROWS and "in_parts" not in target:
        return np.unique(np.concatenate([[0, 1], np.minimum(target["confidence"], 1)]))
    return np.concatenate([np.arange(_STEPS) / _STEPS, _NEAR_ONE, [1]])


def _coverage_sums(target: Target) -> list[Array]:
    thresholds, confidence = target.cached(_thresholds), target["confidence"]
    if target.rows <= _EXACT_THRESHOLD_ROWS:
        index = thresholds.searchsorted(confidence, "right") - 1
    else:  # arithmetic finds the step far faster than a search
        index = np.minimum((confidence * _STEPS + 1e-9).astype(np.intp), _STEPS - 1)
        last = np.flatnonzero(index == _STEPS - 1)
        index[last] += thresholds[_STEPS:].searchsorted(confidence[last], "right")
    wrong = _weighted(target, ~target.cached(correct))
    return [np.bincount(index, weight, len(thresholds)) for weight in (target.weight, wrong)]


def _coverage_risk(target: Target, rows: Array, wrong: Array) -> dict[str, Any]:
    kept, errors = rows[::-1].cumsum()[::-1], wrong[::-1].cumsum()[::-1]
    shown = rows > 0
    shown[[0, -1]] = True
    columns = {
        "threshold": target.cached(_thresholds),
        "coverage": kept / kept[0],
        "risk": errors / kept,
    }
    return {name: values[shown] for name, values in columns.items()}


def _curves(target: Target) -> dict[str, Any]:
    """Points of the ROC and precision-recall curves, over all folds together."""
    names, points = [], [np.empty((4, 0))]
    few = len(target["classes"]) <= _CURVE_CLASSES
    for position, contest in target.cached(contests).items() if few else ():
        if not (contest.positives and contest.negatives):
            continue
        scores = contest.positive_scores
        picked = np.linspace(0, len(scores) - 1, min(len(scores), _CURVE_POINTS)).astype(int)
        first = np.unique(scores.searchsorted(scores[picked]))[::-1]
        # Each score gives two corners: just above it, and at it.
        lower = (
            np.column_stack([scores.searchsorted(scores[first], "right"), first]).ravel(),
            np.column_stack([contest.reached[first], contest.beaten[first]]).ravel(),
        )
        if target.weight is None:
            totals = [contest.positives, contest.negatives]
            true, false = totals[0] - lower[0], totals[1] - lower[1]
        else:
            running = [running_total(target.weight[rows]) for rows in contest.rows]
            totals = [side[-1] for side in running]
            true, false = (side[-1] - side[at] for side, at in zip(running, lower, strict=True))
        threshold = np.column_stack([np.nextafter(scores[first], np.inf), scores[first]]).ravel()
        points.append(
            np.array([threshold, false / totals[1], true / totals[0], true / (true + false)])
        )
        names += [target["classes"][position]] * len(threshold)
    columns = ("threshold", "false_positive_rate", "recall", "precision")
    return {"class": np.array(names, str), **dict(zip(columns, np.hstack(points), strict=True))}


_LABELS, _CONFIDENCE = ("truth", "prediction"), ("truth", "confidence")
SHEETS = (
    Sheet("confusion_counts", _as_grid, confusion, _LABELS, when=("few_classes",)),
    Sheet("confusion_normalized", _as_shares, confusion, _LABELS, when=("few_classes",)),
    Sheet("confusion_cells", _as_cells, _occupied_cells, _LABELS, when=("many_classes",)),
    Sheet("calibration", _reliability, _reliability_sums, _CONFIDENCE, variants=True, revision=2),
    Sheet("coverage_risk", _coverage_risk, _coverage_sums, _CONFIDENCE, variants=True),
    Sheet("curves", _curves, needs=("truth",), when=("scores",), revision=2),
)
