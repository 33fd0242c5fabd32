"""What a user declares of the values: abundances, their range and their coordinates."""

import numpy as np
import pandas as pd
import pytest

import heldout
from heldout import InputError
from heldout.plugin import registry
from heldout.testing import checks

SIDES = {"truth": "t", "prediction": "p"}
RECIPE = "fitted recipe: scale"


def images(rows=60):
    generator = np.random.default_rng(0)
    truth = generator.uniform(0, 255, (rows, 8))
    noise = generator.normal(size=(2, *truth.shape)) * generator.uniform(2, 9, (rows, 1))
    place = np.arange(rows)
    table = {"t": truth, "p": truth + noise[0], "q": truth + 2 * noise[1]}
    return table | {"unit": place // 3, "site": place % 2, "fold": place // 15, "w": place % 3 + 1}


def evaluate(table, **options):
    result = heldout.evaluate(table, "reconstruction", **SIDES | options)
    assert [one.message for one in result.findings if one.code.endswith("_FAILED")] == []
    return result


def recomputes(result, folder):
    (outcome,) = heldout.validate(heldout.save(result, folder / "run"), recompute=True)
    return (outcome.problems, outcome.recomputed) == ((), "fully")


def shares(second_row, side="p"):
    table = {name: np.array([[0.2, 0.8], [0.5, 0.5], [1, 0]]) for name in "tp"}
    table[side][1] = second_row
    return table


@pytest.mark.parametrize(("side", "name"), [("t", "truth"), ("p", "prediction")])
def test_abundances_are_checked_on_both_sides(side, name):
    with pytest.raises(InputError, match=f"row 2: the {name}'s abundances sum to 0.9,"):
        evaluate(shares([0.5, 0.4], side), abundances=True)
    for constraint in ("sum_to_one", "nonnegative"):
        with pytest.raises(InputError, match=f"row 2: the {name}'s abundance of '2' is -0.1"):
            evaluate(shares([1.1, -0.1], side), abundances=True, abundance_constraint=constraint)


def test_sound_abundances_are_scored_as_given(tmp_path):
    free = evaluate(shares([0.5, 0.2]), abundances=True, abundance_constraint="nonnegative")
    assert free.metrics["mae"].value == pytest.approx(0.05)
    assert free.summary.details["abundances"] == "nonnegative"
    assert recomputes(free, tmp_path)
    single = {name: x.astype(np.float32) for name, x in shares([1 / 3, 2 / 3]).items()}
    assert evaluate(single, abundances=True).metrics["mae"].value == pytest.approx(1 / 18)
    assert evaluate(shares([np.nan, 0.2], "t"), abundances=True).metrics["mae"].value == 0


def test_a_constraint_needs_declared_abundances():
    with pytest.raises(InputError, match="goes with abundances"):
        evaluate(shares([0.5, 0.5]), abundance_constraint="nonnegative")


def test_psnr_follows_its_formula_and_needs_a_range():
    table = images()
    squared = ((table["p"] - table["t"]) ** 2).mean(axis=1)
    metrics = evaluate(table, data_range=255).metrics
    assert metrics["psnr"].value == pytest.approx(10 * np.log10(255**2 / squared.mean()))
    assert metrics["mean_row_psnr"].value == pytest.approx(10 * np.log10(255**2 / squared).mean())
    assert "psnr" not in evaluate(table).metrics
    with pytest.raises(InputError, match="needs data_range"):
        evaluate(table, also="psnr")


def test_an_exact_row_voids_only_the_mean_of_rows():
    table = images()
    table["p"][0] = table["t"][0]
    metrics = evaluate(table, data_range=255).metrics
    assert metrics["psnr"].low is not None
    assert metrics["mean_row_psnr"].value is None
    assert "exact" in metrics["mean_row_psnr"].reason
    exact = evaluate(table | {"p": table["t"].copy()}, data_range=255).metrics["psnr"]
    assert exact.value is None and "exact" in exact.reason


def test_a_range_that_the_truth_contradicts():
    table = images()
    with pytest.raises(InputError, match=r"row 1: the truth spans .* data_range is 1\b"):
        evaluate(table, data_range=1)
    with pytest.raises(InputError, match="data_range"):
        evaluate(table, data_range=0)
    for scale, warned in ((255, True), (1, False)):
        result = evaluate({x: table[x] / scale for x in "tp"}, data_range=255)
        assert ("RANGE_UNUSED" in {x.code for x in result.findings}) == warned


@pytest.mark.parametrize("design", [{"by": "site", "weight": "w"}, {"fold": "fold"}])
def test_psnr_under_every_design(design, tmp_path):
    one, other = (
        evaluate(images(), prediction=x, data_range=255, unit="unit", **design) for x in "pq"
    )
    metrics = one.slice("site", 0) if "by" in design else one.metrics
    for key in ("psnr", "mean_row_psnr"):
        assert metrics[key].low < metrics[key].value < metrics[key].high
        assert heldout.compare(one, other).differences[key].low > 0
    assert "psnr" in one.summary.featured
    assert recomputes(one, tmp_path)


def test_psnr_is_not_compared_across_ranges():
    results = (evaluate(images(), prediction=x, data_range=y) for x, y in (("p", 255), ("q", 999)))
    assert not [key for key in heldout.compare(*results).differences if "psnr" in key]


@pytest.mark.parametrize(
    "check", checks("reconstruction", images(), **SIDES, data_range=255), ids=lambda x: x.__name__
)
def test_conforms(check):
    check()


@pytest.mark.parametrize("task", ["reconstruction", "spectral"])
def test_output_of_a_recipe_is_not_scored_against_native_values(task, tmp_path, cli):
    spectra = np.random.default_rng(0).uniform(1, 2, (40, 3))
    native = pd.DataFrame(spectra, columns=["x_400", "x_500", "x_600"]).assign(id=range(40))
    native.to_csv(source := tmp_path / "native.csv", index=False)
    unit = {"radiometric_unit": "reflectance"} if task == "spectral" else {}
    settings = {"recipe": ["scale"], "model": "pca", "save_fit": tmp_path / "fit"}
    heldout.train(native, task, truth="x_*", id="id", **settings, **unit)
    flags = ["--input-unit", "reflectance"] if unit else []
    cli("predict", tmp_path / "fit", source, "--out", out := tmp_path / "out.csv", *flags)
    options = {"prediction": "rebuilt_*", "id": "id", **unit}
    for declared in ({}, {"truth_space": "snv", "prediction_space": "snv"}):
        with pytest.raises(InputError, match=f"column 'space'.*'{RECIPE}'"):
            heldout.evaluate(out, task, truth="x_*", reference=source, **options, **declared)
    result = heldout.evaluate(out, task, truth="observed_*", truth_space=RECIPE, **options)
    assert result.metrics["rmse"].value < 1e-9
    assert result.summary.details["space"] == RECIPE
    assert recomputes(result, tmp_path)


@pytest.mark.parametrize("other", ["fitted recipe: snv", "native", None])
def test_rows_in_different_spaces_are_refused(other):
    table = shares([0.5, 0.5]) | {"space": [RECIPE, other, RECIPE]}
    with pytest.raises(InputError, match=r"row 2: .*one space"):
        evaluate(table, truth_space=RECIPE, prediction_space=RECIPE)


def test_a_row_without_a_prediction_needs_no_space():
    table = shares([np.nan, np.nan]) | {"space": [RECIPE, None, RECIPE]}
    assert evaluate(table, truth_space=RECIPE, drop_missing=True).metrics["rmse"].value == 0


@pytest.mark.parametrize("column", [["indoor", "outdoor", None], np.ones((3, 2))])
def test_another_column_called_space_is_left_alone(column):
    assert evaluate(shares([0.5, 0.5]) | {"space": column}).summary.details["space"] == "native"


@pytest.mark.parametrize("task", ["reconstruction", "spectral", "survival"])
def test_every_metric_has_a_description_of_one_line(task):
    metrics = registry().all("metric", registry().get("task", task))
    assert metrics
    assert all(x.description.endswith(".") and len(x.description) < 90 for x in metrics)


def test_a_table_in_parts_gives_the_same_psnr_and_the_same_refusal(tmp_path):
    table = images()
    frame = pd.DataFrame({f"{x}_{k}": table[x][:, k] for x in "tp" for k in range(8)})
    for number in range(3):
        frame[number::3].assign(space=RECIPE).to_parquet(tmp_path / f"{number}.parquet")
    options = {"truth": "t_*", "prediction": "p_*", "data_range": 255}
    with pytest.raises(InputError, match=RECIPE):
        evaluate(tmp_path, **options)
    parts, whole = evaluate(tmp_path, **options, truth_space=RECIPE), evaluate(frame, **options)
    assert parts.config.in_parts
    for key in ("psnr", "mean_row_psnr"):
        assert parts.metrics[key].low == pytest.approx(whole.metrics[key].low)
