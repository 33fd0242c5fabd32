"""Transforms chain, add arrays, and are never fitted on the rows that they treat."""

from types import SimpleNamespace

import numpy as np
import pytest

import heldout
from heldout import Metric, hookimpl
from heldout.plugin import Input, Transform
from heldout_regression import Regression
from regression_tables import simple
from synthetic import in_files

TABLE = simple(90).drop(columns="unit").assign(sd=np.linspace(0.2, 0.6, 90), fold=np.arange(90) % 3)
OPTIONS = {"truth": "y", "prediction": "mu", "uncertainty": "sd", "report": False}
REACH = Transform(
    "reach",
    "banded",
    "uncertainty",
    lambda rows: {"z": np.median(abs(rows["prediction"] - rows["truth"]) / rows["uncertainty"])},
    lambda state, rows: {"reach": state["z"] * rows["uncertainty"]},
)


class Banded(Regression):
    name, extends = "banded", "regression"
    inputs = (Input("reach", "rows", "Half the width of a band that holds half the rows."),)

    def transforms(self, options):
        return [REACH]


@pytest.fixture(autouse=True)
def banded():
    width = Metric.mean_of("reach", np.asarray, task="banded", better="lower", needs=["reach"])
    hooks = {"heldout_tasks": lambda: [Banded()], "heldout_metrics": lambda: [width]}
    with heldout.using(SimpleNamespace(**{name: hookimpl(x) for name, x in hooks.items()})):
        yield


def median_z(rows):
    return ((rows["mu"] - rows["y"]).abs() / rows["sd"]).median()


@pytest.mark.parametrize("calibrate", [None, "scale"])
@pytest.mark.parametrize("in_parts", [False, True])
def test_each_fold_is_treated_by_the_others(calibrate, in_parts, tmp_path):
    table = in_files(TABLE, tmp_path / "t") if in_parts else TABLE
    result = heldout.evaluate(table, "banded", fold="fold", calibrate=calibrate, **OPTIONS)
    # The second step is fitted on what the first gave, so a factor on the uncertainty cancels.
    z = TABLE["fold"].map({k: median_z(TABLE[TABLE["fold"] != k]) for k in range(3)})
    assert result.metrics["reach"].value == pytest.approx((z * TABLE["sd"]).mean())
    (outcome,) = heldout.validate(heldout.save(result, tmp_path / "b"), recompute=True)
    assert (outcome.problems, outcome.not_recomputed) == ((), ())


def test_a_frozen_chain_treats_new_rows(tmp_path):
    result = heldout.evaluate(TABLE[:60], "banded", fold="fold", calibrate="scale", **OPTIONS)
    frozen = str(heldout.save(result, tmp_path / "b") / "calibration.json")
    new = heldout.evaluate(TABLE[60:], "banded", calibrate=frozen, **OPTIONS)
    assert new.metrics["reach"].value == pytest.approx(
        median_z(TABLE[:60]) * TABLE["sd"][60:].mean()
    )


def test_without_other_rows_nothing_is_fitted():
    with pytest.raises(heldout.InputError, match="needs fold, or a split"):
        heldout.evaluate(TABLE, "banded", **OPTIONS)
