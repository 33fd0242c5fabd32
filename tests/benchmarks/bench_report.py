"""The report and the workbench's search, on synthetic predictions."""

import numpy as np
import pandas as pd
from bench_classification import predictions
from harness import Race

import heldout
from heldout.report.page import render
from heldout.workbench.rows import Rows


def screen(rows):
    """An image screen: every row has a file name of its own, in a well of a plate."""
    table = predictions(rows, 3, 400)[0]
    plate, well = "Plate" + (table["unit"] // 40).astype(str), table["unit"] % 40
    well = plate + "_B" + well.astype(str).str.zfill(2)
    name = well + "_" + pd.Series(np.arange(rows)).astype(str) + ".png"
    table = table.assign(plate=plate, well=well, name=name, fold=table["unit"] % 5)
    options = {"id": "name", "unit": "well", "by": "plate", "fold": "fold"}
    return heldout.evaluate(table, "classification", truth="y", probabilities="p_*", **options)


def stars(rows):
    generator = np.random.default_rng(0)
    truth = generator.normal(size=rows)
    table = {"y": truth, "mu": truth + generator.normal(size=rows), "sd": np.ones(rows)}
    return heldout.evaluate(table, "regression", truth="y", prediction="mu", uncertainty="sd")


def whole_and_small(page, _):
    assert "could not be drawn" not in page
    assert len(page.encode()) < 2_000_000


def _report(large, small):
    return Race(
        f"Report of {large.rows:,} rows, {large.task}, in under 2 MB",
        lambda: render(large),
        "the report of 1,000 rows",
        lambda: render(small),
        0.5,
        whole_and_small,
    )


def _searches(evaluation, terms):
    rows = Rows(evaluation.stored["predictions"])
    texts = [evaluation.predictions[name].astype(str) for name in rows.texts]
    for term in terms:
        yield Race(
            f"Search of {rows.count:,} predictions for {term}",
            lambda term=term: rows.search(term),
            "pandas str.contains",
            lambda term=term: np.logical_or.reduce(
                [column.str.contains(term, case=False, regex=False) for column in texts]
            ),
            1,
            np.testing.assert_array_equal,
        )


def races(rows=1_000_000):
    large, small = screen(rows), screen(1000)
    yield _report(large, small)
    yield _report(stars(rows), stars(1000))
    yield from _searches(large, ("plate3_b07", ".png"))
