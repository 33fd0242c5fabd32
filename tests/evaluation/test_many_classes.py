"""Very many classes, or folds, cost what the rows do."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics as sk

import heldout
from bundle_edits import checked
from heldout.measure import engine
from heldout.workbench.crosstab import Counts, crosstab_of
from synthetic import in_files


def labelled(rows, classes):
    generator = np.random.default_rng(0)
    truth, other = np.arange(rows) % classes, generator.integers(0, 3, rows)
    guess = np.where(generator.random(rows) < 0.6, truth, other)
    return pd.DataFrame({"y": truth, "guess": guess, "w": 1 + other, "fold": np.arange(rows) // 2})


def classify(table, **options):
    return heldout.evaluate(table, "classification", truth="y", prediction="guess", **options)


@pytest.mark.parametrize("parts", [False, True])
def test_only_the_occupied_cells_of_a_large_confusion_matrix_are_kept(parts, tmp_path):
    table = labelled(3003, 1001)
    source = in_files(table, tmp_path / "parts", 2) if parts else table
    result = heldout.load(
        heldout.save(classify(source, weight="w", metric="accuracy"), tmp_path / "a")
    )
    right = sk.confusion_matrix(table["y"], table["guess"], sample_weight=table["w"])
    cells = result.tables["confusion_cells"]
    assert len(cells) == np.count_nonzero(right) and "confusion_counts" not in result.tables
    places = tuple(cells[x].astype(int) for x in ("true_class", "predicted_class"))
    assert right[places].tolist() == cells["n"].tolist()
    worst = Counts(crosstab_of(result), result).largest_mismatches()[0]
    assert worst.count == (right - np.diag(right.diagonal())).max()
    assert {"Confusion", "Commonest mistakes"} <= set(heldout.figures(result))
    assert checked(tmp_path / "a", strict=True).valid


def test_many_folds_keep_their_values_but_not_those_of_each_class(monkeypatch):
    table = labelled(100, 5)
    every = classify(table, fold="fold", pool_folds=True, weight="w").tables["metrics"]
    monkeypatch.setattr(engine, "_MOST_BY_FOLD", 60)
    fewer = classify(table, fold="fold", pool_folds=True, weight="w").tables["metrics"]
    of_classes = (every["scope"] == "fold") & every["metric"].str.endswith("]")
    assert of_classes.any()
    pd.testing.assert_frame_equal(fewer, every[~of_classes].reset_index(drop=True))
