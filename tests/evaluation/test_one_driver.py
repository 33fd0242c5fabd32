"""The same rows give the same answers in memory and in parts."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import heldout
from synthetic import assert_same_estimates, classifier_table, classify, in_files

TABLE = classifier_table(600, units=60)


def both(table, folder, task="classification", parts=4, **options):
    """In memory, and then in parts."""
    defaults = {"probabilities": "p_*"} if task == "classification" else {"prediction": "mu"}
    return [
        heldout.evaluate(source, task, **{"truth": "y", **defaults, **options})
        for source in (table, in_files(table, folder / "parts", parts))
    ]


def codes(result):
    return [finding.code for finding in result.findings]


def assert_alike(whole, divided):
    assert divided.config.in_parts
    assert (divided.rows, divided.units, codes(divided)) == (whole.rows, whole.units, codes(whole))
    assert divided.summary.counts == whole.summary.counts
    assert divided.leakage.status == whole.leakage.status
    assert divided.review.samples == whole.review.samples
    assert [x.status for x in divided.summary.gates] == [x.status for x in whole.summary.gates]
    for one, other in zip(whole.baselines, divided.baselines, strict=True):
        assert (one.metric, one.reference, one.verdict) == (
            other.metric,
            other.reference,
            other.verdict,
        )
        assert one.baseline == pytest.approx(other.baseline, rel=1e-6)
    one, other = (result.tables["metrics"] for result in (whole, divided))
    exact = other["error_bound"].isna()
    pd.testing.assert_frame_equal(one[exact], other[exact], rtol=1e-5, atol=1e-8)
    one, other = one[~exact], other[~exact]
    assert ((one["value"] - other["value"]).abs() <= other["error_bound"] + 1e-12).all()
    for column in ("method", "reason"):
        assert one[column].astype(object).equals(other[column].astype(object))
    # The bound that docs/large.md states.
    slack = 2 * other["error_bound"] + 0.05 * (one["high"] - one["low"]) + 1e-9
    for end in ("low", "high"):
        assert not ((one[end] - other[end]).abs() > slack).any()


def regression_table(rows, units, seed):
    truth, noise = np.random.default_rng(seed).normal(size=(2, rows))
    table = classifier_table(rows, units=units, seed=seed).drop(columns=["p_a", "p_b", "p_c"])
    return table.assign(y=truth, mu=truth + noise / 2, sd=0.2 + abs(truth) / 4)


DESIGNS = st.fixed_dictionaries(
    {},
    optional={
        "unit": st.just("unit"),
        "id": st.just("id"),
        "fold": st.just("fold"),
        "split": st.just("side"),
        "weight": st.just("w"),
        "by": st.just("site"),
    },
)


@settings(max_examples=60)
@given(
    task=st.sampled_from(["binary", "classification", "regression"]),
    design=DESIGNS,
    units=st.sampled_from([6, 40, 200]),
    order=st.sampled_from(["id", "y", "unit", "fold"]),
    parts=st.integers(1, 5),
    calibrated=st.booleans(),
    leaky=st.booleans(),
    seed=st.integers(0, 99),
)
def test_any_design_in_any_parts(task, design, units, order, parts, calibrated, leaky, seed):
    if task == "regression":
        table, options = regression_table(400, units, seed), {"uncertainty": "sd"}
    else:
        table = classifier_table(400, 2 + (task != "binary"), units, seed)
        task, options = "classification", {"positive": "b"} if task == "binary" else {}
    number = table["unit"].str[1:].astype(int)
    table["side"] = np.where(table.index % 4 if leaky else number // 3 % 2, "test", "train")
    table.loc[table.index % 37 == 5, "y"] = None
    if calibrated and "fold" in design and "split" not in design:
        options["calibrate"] = "scale" if task == "regression" else "temperature"
    with tempfile.TemporaryDirectory() as folder:
        rows = table.sort_values(order, kind="stable")
        assert_alike(
            *both(rows, Path(folder), task, parts, allow_leakage=True, **design, **options)
        )


def test_one_positive_patient_gets_no_interval(tmp_path):
    patient = np.arange(2000) // 20
    table = pd.DataFrame({"patient": patient, "y": (patient == 0).astype(int)})
    table["s"] = np.random.default_rng(0).normal(size=2000) + 1.6 * table["y"]
    options = {"score": "s", "probabilities": None, "require": "roc_auc.low > 0.7"}
    whole, divided = both(table, tmp_path, unit="patient", **options)
    assert_alike(whole, divided)
    assert divided.metrics["roc_auc"].low is None and not divided.passed


@pytest.mark.parametrize("suffix", ["", "_rot90"])
def test_an_id_or_its_copy_in_two_folds_is_leakage(suffix, tmp_path):
    table = pd.concat([TABLE.assign(fold=0), TABLE.assign(fold=1, id=TABLE["id"] + suffix)])
    for source in (table, in_files(table, tmp_path / "parts")):
        with pytest.raises(heldout.LeakageError, match="r00000"):
            classify(source, id="id", fold="fold")


def test_a_repeated_id_is_refused(tmp_path):
    with pytest.raises(heldout.InputError, match="r00000"):
        classify(in_files(pd.concat([TABLE, TABLE[:1]]), tmp_path / "parts"), id="id")


def test_findings_and_fitted_baselines_are_kept(tmp_path):
    table = regression_table(600, 60, 0).assign(mu=0.5).rename(columns={"unit": "patient_id"})
    whole, divided = both(table, tmp_path, "regression", fold="fold")
    assert_alike(whole, divided)
    assert {"UNDECLARED_UNIT", "CONSTANT_PREDICTIONS"} <= set(codes(divided))
    assert [x.message for x in divided.findings] == [x.message for x in whole.findings]
    assert divided.baselines[0].folds_compared == 3


@pytest.mark.parametrize("calibrator", ["temperature", "sigmoid", "isotonic"])
def test_calibration_in_parts(calibrator, tmp_path):
    options = {"id": "id", "unit": "unit", "fold": "fold", "calibrate": calibrator}
    whole, divided = both(TABLE, tmp_path, **options, report=False)
    assert_alike(whole, divided)
    gaps = [{"": x.summary.differences["log_loss[raw]"]} for x in (whole, divided)]
    assert_same_estimates(*gaps, rtol=1e-5)
    folder = heldout.save(divided, tmp_path / "b")
    assert heldout.validate(folder, recompute=True)[0].recomputed == "fully"
    with pytest.raises(heldout.LeakageError, match="was fitted on"):
        classify(
            tmp_path / "parts", id="id", unit="unit", calibrate=str(folder / "calibration.json")
        )


@pytest.mark.parametrize("parts", [4, 3], ids=["divided alike", "divided otherwise"])
def test_comparison_in_parts(parts, tmp_path):
    other = TABLE.assign(p_a=TABLE["p_b"], p_b=TABLE["p_a"])
    options = {"id": "id", "unit": "unit", "fold": "fold", "weight": "w"}
    whole = heldout.compare(classify(TABLE, **options), classify(other, **options)).differences
    divided = heldout.compare(
        classify(in_files(TABLE, tmp_path / "one", 4), **options),
        classify(in_files(other, tmp_path / "other", parts), **options),
    ).differences
    assert whole.keys() == divided.keys()
    for key, gap in whole.items():
        ends = [(x.value, x.low, x.high) for x in (gap, divided[key])]
        assert ends[1] == pytest.approx(ends[0], abs=2e-3 if "roc_auc" in key else 1e-9), key
        assert divided[key].verdict == gap.verdict


def test_parts_with_other_truth_are_not_compared(tmp_path):
    tables = {"one": TABLE, "other": TABLE.assign(y=np.roll(TABLE["y"], 1))}
    results = [classify(in_files(x, tmp_path / name), id="id") for name, x in tables.items()]
    with pytest.raises(heldout.InputError, match="truth"):
        heldout.compare(*results)


def test_export_of_parts(tmp_path):
    options = {"id": "id", "unit": "unit", "fold": "fold"}
    for name, result in zip("ab", both(TABLE, tmp_path, **options), strict=True):
        heldout.export(result, tmp_path / name, format="spacr")
    one, other = ((tmp_path / name / "oof_predictions.csv").read_text() for name in "ab")
    assert one == other


def test_a_thousand_classes(tmp_path):
    generator = np.random.default_rng(0)
    chances = pd.DataFrame(generator.dirichlet(np.ones(1000), 3000)).add_prefix("p_")
    assert_alike(
        *both(chances.assign(y=np.arange(3000) % 1000), tmp_path, metric=["accuracy", "f1_macro"])
    )


def test_many_classes_in_many_units_and_slices(tmp_path):
    generator = np.random.default_rng(0)
    truth = np.arange(30_000) % 300
    guess = np.where(generator.random(30_000) < 0.7, truth, generator.permutation(truth))
    table = pd.DataFrame({"y": truth, "guess": guess, "unit": generator.integers(0, 1500, 30_000)})
    options = {"prediction": "guess", "probabilities": None, "unit": "unit", "by": "site"}
    whole, divided = both(table.assign(site=table["unit"] % 2), tmp_path, **options)
    assert_alike(whole, divided)
    own = (
        table[table["y"] == 7].eval("hit = y == guess").groupby("unit")["hit"].agg(["sum", "size"])
    )
    shifts = (own["sum"].sum() - own["sum"]) / (100 - own["size"]) - own["sum"].sum() / 100
    # Units with under slots / 30,000 of a class are left out to first order.
    assert whole.metrics["recall[7]"].se == pytest.approx(np.sqrt((shifts**2).sum()), rel=0.02)


def test_nothing_is_fitted_on_one_part(tmp_path):
    table = regression_table(600, 60, 0).round().assign(split=["train", "test"] * 300)
    options = {"truth": "y", "prediction": "mu", "split": "split", "normalize": "linear"}
    with pytest.raises(heldout.InputError, match="read in parts"):
        heldout.evaluate(in_files(table, tmp_path / "parts"), "regression", **options)


def test_tied_scores_cost_no_precision(tmp_path):
    table = classifier_table(2000, 2).assign(p=lambda x: x["p_b"].round(1))
    whole, divided = both(table, tmp_path, probabilities="p", positive="b")
    assert divided.metrics["average_precision"].error_bound == 0
    assert_same_estimates(whole.metrics, divided.metrics)


def test_percentiles_under_fractional_weights(tmp_path):
    table = regression_table(200, 60, 0).assign(w=np.linspace(0.1, 2, 200))
    whole, divided = both(table, tmp_path, "regression", weight="w", uncertainty="sd")
    assert_alike(whole, divided)
    assert divided.metrics["z_robust_scatter"].error_bound < 2e-3


def test_an_id_that_recurs_in_repeats_is_no_undeclared_unit(tmp_path):
    table = pd.concat([TABLE.assign(again=0), TABLE.assign(again=1)]).drop(columns="unit")
    assert_alike(*both(table, tmp_path, id="id", fold="fold", repeat="again"))
