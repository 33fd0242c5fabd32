"""Files as other tools write them: read rightly, or refused with the cause. All are synthetic."""

import decimal
import json
import shlex
import uuid
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pyarrow import parquet
from scipy.special import log_softmax
from sklearn import metrics

import heldout
from heldout import InputError
from synthetic import assert_same_estimates, classifier_table, classify, in_files

CASES = Path(__file__).parent.parent / "cases"
SEPARATED = {"accuracy": 0.75, "roc_auc": 1}
TABLE = classifier_table(60, 2)


def run(cli, line, status=0):
    file, *flags = shlex.split(line)
    task = "survival" if "--event" in flags else "classification"
    return cli("evaluate", task, CASES / file, *flags, "--json", status=status).output


@pytest.mark.parametrize(
    ("line", "right"),
    [
        ("two_logits.csv --truth y --logits logit_*", {"roc_auc": 0.889}),
        (
            "label_and_confidence.csv --truth y --prediction prediction_label --confidence "
            "prediction_score",
            {"roc_auc": 0.9375, "log_loss": 0.319},
        ),
        ("minus_one_truth.csv --truth y --prediction pred --relabel -1=0", {"accuracy": 1}),
        ("weka.csv --truth actual --prediction predicted --ignore 1:?", {"accuracy": 0.75}),
        ("ignore_label.csv --truth y --prediction pred --ignore -100", {"accuracy": 1}),
        ("orange_header.csv --truth y --prediction LR", {"accuracy": 0.75}),
        ("shift_jis.csv --truth y --prediction p --encoding shift_jis", {"accuracy": 0.333}),
        ("bare_class_columns.csv --truth obs --probabilities *", {"log_loss": 0.572}),
        (
            "bare_class_columns.csv --truth obs --probabilities mid --probabilities low "
            "--probabilities high",
            {"log_loss": 0.572},
        ),
        ("matrix.npz --truth y --probabilities p", {"accuracy": 0.75}),
        ("list_cells.csv --truth y --probabilities probs", SEPARATED),
        (
            "label_and_confidence_3class.csv --truth y --prediction pred --confidence confidence",
            {"ece": 0.275},
        ),
        (
            "openml.arff --truth correct --probabilities confidence.* --fold fold",
            {"accuracy": 0.75},
        ),
        ("write_table.txt --truth obs --probabilities prob", SEPARATED),
        ("records.json --truth true --probabilities p", SEPARATED),
        ("percent.csv --truth y --probabilities p", SEPARATED),
        ("stata.dta --truth y --probabilities p", SEPARATED),
        ("bool_vs_01.csv --truth y --prediction pred", {"accuracy": 0.75}),
        (
            "index_truth_named_columns.csv --truth y --probabilities prob_* --relabel 0=neg "
            "--relabel 1=neu --relabel 2=pos",
            {"accuracy": 0.75},
        ),
        ("infinite_time.csv --time t --event e --predicted-time median", {"concordance": 0.889}),
    ],
)
def test_the_right_value_also_when_recomputed(cli, tmp_path, line, right):
    summary = json.loads(run(cli, f"{line} --no-report --out {tmp_path / 'run'}"))
    assert {key: summary["metrics"][key]["value"] for key in right} == pytest.approx(
        right, abs=6e-4
    )
    (outcome,) = heldout.validate(tmp_path / "run", recompute=True)
    assert (outcome.problems, outcome.recomputed) == ((), "fully")


@pytest.mark.parametrize(
    ("line", "remedy"),
    [
        (
            "label_and_confidence.csv --truth y --prediction prediction_label --probabilities "
            "prediction_score",
            "--confidence",
        ),
        ("label_and_confidence.csv --truth y --probabilities prediction_score", "--confidence"),
        ("label_and_confidence.csv --truth y --score prediction_score", "--confidence"),
        (
            "wrong_class_column.csv --truth truth --probabilities p_cat --positive dog",
            "belongs to the class 'cat'",
        ),
        ("minus_one_truth.csv --truth y --prediction pred", "--relabel"),
        ("probabilities_as_prediction.csv --truth y --prediction pred", "--probabilities"),
        ("weka.csv --truth actual --prediction predicted", "--ignore"),
        ("ignore_label.csv --truth y --prediction pred", "--ignore"),
        ("shift_jis.csv --truth y --prediction p", "--encoding"),
        (
            "tidymodels_tuned.csv --truth outcome --probabilities .pred_yes --positive yes --fold "
            "id",
            "--by .config --unit .row",
        ),
        (
            "caret_repeated.csv --truth obs --probabilities yes --positive yes --fold Resample",
            "--id rowIndex",
        ),
        ("percent.csv --truth y --probabilities p --truth p", "given twice"),
    ],
)
def test_refused_with_the_remedy(cli, line, remedy):
    assert remedy in run(cli, line, status=2)


def test_stacked_tables_once_declared(cli):
    tuned = classify(
        CASES / "tidymodels_tuned.csv",
        truth="outcome",
        probabilities=".pred_*",
        fold="id",
        by=".config",
        unit=".row",
    )
    each = [tuned.slice(".config", f"Preprocessor1_Model{k}")["accuracy"].value for k in (1, 2, 3)]
    assert (tuned.units, each) == (30, pytest.approx([0.9, 0.733, 0.733], abs=1e-3))
    assert "STACKED_MODELS" in [x.code for x in tuned.findings]
    repeated = classify(
        CASES / "caret_repeated.csv", truth="obs", probabilities="*", fold="Resample", id="rowIndex"
    )
    assert repeated.units == 30


def stacked(column, **more):
    return pd.concat([TABLE.assign(**{column: k}, **more) for k in range(3)], ignore_index=True)


@pytest.mark.parametrize("column", ["model", "Algorithm", "seed", "repeat"])
@pytest.mark.parametrize("options", [{}, {"id": "id"}, {"unit": "unit"}])
def test_a_column_that_is_named_so_must_be_declared(column, options, tmp_path):
    table = stacked(column).sample(frac=1, random_state=0)
    with pytest.raises(InputError, match=f"column '{column}': the same cases recur"):
        classify(table, **options)
    with pytest.raises(InputError, match=r"the same cases recur|duplicate ids"):
        classify(in_files(table, tmp_path / "parts"), **options)


def test_without_ids_the_truth_tells():
    with pytest.raises(InputError, match="the same cases recur"):
        classify(stacked("model")[["model", "y", "p_a", "p_b"]])
    codes = [x.code for x in classify(stacked("mtry")[["mtry", "y", "p_a", "p_b"]]).findings]
    assert "POSSIBLY_STACKED" in codes


def test_repeated_visits_and_different_cases_still_run():
    assert classify(stacked("visit").drop(columns="id"), unit="unit").units == 12
    assert classify(TABLE.assign(method=TABLE.index % 2), id="id", unit="unit").rows == 60


@pytest.mark.parametrize(
    ("truth", "guess", "relabel"),
    [
        ([1, 2, 2, 1], [0, 1, 1, 1], {1: 0, 2: 1}),
        ([1, 2, 2, 1], [1, 2, 2, 2], {1: 0, 2: 1}),
        (["no", "yes", "yes", "no"], [0, 1, 1, 1], {0: "no", 1: "yes"}),
    ],
)
def test_relabel(truth, guess, relabel):
    assert (
        classify({"y": truth, "g": guess}, prediction="g", relabel=relabel)
        .metrics["accuracy"]
        .value
        == 0.75
    )


def test_classes_counted_from_0_and_from_1():
    truth = np.arange(200) % 10
    with pytest.raises(InputError, match="coded differently"):
        classify({"y": truth, "g": truth + 1}, prediction="g")
    assert (
        classify({"y": truth, "g": truth + 1}, prediction="g", classes=range(11))
        .metrics["accuracy"]
        .value
        == 0
    )


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("scale", [1, 60, 3000])
def test_logits_are_ranked_and_scored_on_the_log_scale(classes, scale):
    generator = np.random.default_rng(0)
    logits, truth = generator.normal(size=(80, classes)) * scale, np.arange(80) % classes
    found = heldout.evaluate(task="classification", truth=truth, logits=logits).metrics
    rest = [np.logaddexp.reduce(np.delete(logits, k, axis=1), axis=1) for k in range(classes)]
    aucs = [metrics.roc_auc_score(truth == k, logits[:, k] - rest[k]) for k in range(classes)]
    assert found["roc_auc"].value == pytest.approx(np.mean(aucs))
    assert found["log_loss"].value == pytest.approx(
        -log_softmax(logits, 1)[np.arange(80), truth].mean()
    )


def test_units_that_went_through_floats(cli):
    assert (
        "are one number"
        in cli("audit", CASES / "float_units.csv", "--unit", "u", "--fold", "fold", status=2).output
    )


def test_series_with_other_indexes_are_not_paired():
    with pytest.raises(InputError, match="different indexes"):
        classify({"y": TABLE["y"], "guess": TABLE["y"][::-1]}, prediction="guess")


def test_every_parquet_file_of_a_folder_is_read_once(tmp_path):
    folder, other = (
        in_files(TABLE[:40], tmp_path / "parts", 4),
        in_files(TABLE[40:], tmp_path / "other", 2),
    )
    (folder / "part-0.parquet").rename(folder / "000000_0")
    (folder / "linked").symlink_to(other)
    (folder / "loop").symlink_to(folder)
    for number in range(2):
        result = classify(folder, report=False)
        assert result.rows == 60
        heldout.save(result, folder / f"run{number}")
    TABLE.to_csv(folder / "more.csv")
    with pytest.raises(InputError, match=r"more\.csv is not Parquet"):
        classify(folder)
    (other / "_delta_log").mkdir()
    with pytest.raises(InputError, match="Delta table"):
        classify(other)


def test_a_dask_frame_that_changes_is_refused():
    frame = pytest.importorskip("dask.dataframe").from_pandas(TABLE, 3)
    noisy = frame.map_partitions(lambda x: x.assign(s=np.random.default_rng().random(len(x))))
    with pytest.raises(InputError, match="other values of 's' each time"):
        classify(noisy, score="s", positive="b")


@pytest.mark.parametrize("column", ["y", "p_a"])
def test_a_workbooks_error_cells(column, tmp_path):
    TABLE.astype({column: object}).assign(
        **{column: lambda x: x[column].mask(x.index == 3, "#DIV/0!")}
    ).to_excel(tmp_path / "t.xlsx")
    with pytest.raises(InputError, match=rf"'{column}', row 4: '?#DIV/0!"):
        classify(tmp_path / "t.xlsx")


def test_nanoseconds_that_a_float_cannot_tell_apart():
    with pytest.raises(InputError, match="more digits than a float"):
        classify(TABLE.assign(t=1_700_000_000 * 10**9 + TABLE.index), timestamp="t")
    assert (
        classify(
            TABLE.assign(t=1_700_000_000 * 10**9 + 1 + TABLE.index * 10**6), timestamp="t"
        ).rows
        == 60
    )


def test_a_slice_that_is_called_missing():
    table = classify(TABLE.assign(site=["(missing)", None, "a"] * 20), by="site").tables["metrics"]
    assert table["group"].nunique() == 3


def test_the_folder_audit_follows_links_and_passes_over_litter(tmp_path):
    for side in ("train", "test"):
        (tmp_path / side / "dog").mkdir(parents=True)
        (tmp_path / side / "dog" / f"{side}.png").write_text(side)
        (tmp_path / side / "dog" / "desktop.ini").write_text("alike")
    assert heldout.check_leakage(tmp_path).status != "failed"
    (tmp_path / "test" / "linked").symlink_to(tmp_path / "train" / "dog")
    with pytest.raises(heldout.LeakageError):
        heldout.check_leakage(tmp_path)


def saved(kind, table, path):
    import pyreadstat

    if kind == "spss":
        pyreadstat.write_sav(table, path)
    elif kind == "sas":
        pyreadstat.write_xport(table, path)
    elif kind == "stata":
        table.astype({"y": "category"}).to_stata(path, version=118)
    elif kind == "savetxt":
        np.savetxt(path, table[["y", "p_a", "p_b"]], "%s", header="y p_a p_b")
    else:
        table.to_json(path, orient=kind, double_precision=15)
    return path


@pytest.mark.parametrize("kind", ["spss", "sas", "stata", "savetxt", "records", "columns", "split"])
def test_other_formats(kind, tmp_path):
    assert_same_estimates(
        classify(saved(kind, TABLE, tmp_path / "t")).metrics, classify(TABLE).metrics
    )


@pytest.mark.parametrize("kind", ["spss", "sas", "stata", "records"])
@given(st.data())
@settings(max_examples=15)
def test_no_damaged_file_gives_a_traceback(kind, tmp_path_factory, data):
    path = saved(kind, TABLE, tmp_path_factory.mktemp("damaged") / "t")
    path.write_bytes(path.read_bytes()[: data.draw(st.integers(1, path.stat().st_size // 4))])
    try:
        assert classify(path).rows < 60
    except InputError as error:
        assert str(path) in str(error)


@pytest.mark.parametrize("stored", [False, True])
def test_columns_of_unusual_types(stored, tmp_path):
    table = TABLE.assign(
        band=pd.cut(TABLE["w"], [0, 1, 3]),
        month=pd.period_range("2024-01", periods=3, freq="M").repeat(20),
        key=[uuid.UUID(int=k // 2) for k in range(60)],
        w=[decimal.Decimal("1.5")] * 60,
    ).rename_axis("row")
    if stored:
        table.astype({"band": "interval"}).to_parquet(tmp_path / "t.parquet")
    else:
        table["unused"] = [{1: 2}, object(), 1j] * 20
    result = classify(
        tmp_path / "t.parquet" if stored else table,
        by=["band", "month"],
        unit="key",
        weight="w",
        id="row",
    )
    assert set(result.tables["metrics"]["group"].dropna()) == {
        "(0, 1]",
        "(1, 3]",
        "2024-01",
        "2024-02",
        "2024-03",
    }
    assert result.units == 30


def test_a_tensor_column(tmp_path):
    tensor = pa.FixedShapeTensorArray.from_numpy_ndarray(
        np.ascontiguousarray(TABLE[["p_a", "p_b"]])
    )
    parquet.write_table(pa.table({"y": TABLE["y"], "p": tensor}), tmp_path / "t.parquet")
    assert_same_estimates(
        classify(tmp_path / "t.parquet", probabilities="p").metrics, classify(TABLE).metrics
    )


def test_a_tilde_is_the_home_folder(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(in_files(TABLE, tmp_path / "parts"))
    heldout.save(classify("~/parts", report=False), "~/run")
    heldout.split(TABLE, unit="unit").save("~/split")
    heldout.load_split("~/split", TABLE)
    heldout.migrate("~/run", "~/copy")
    cli("report", "~/copy", "--out", "~/report.md")
    assert {x.name for x in tmp_path.iterdir()} >= {"run", "split", "copy", "report.md"}
    assert not Path("~").exists()
