import json
import os
import signal

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster

import heldout
from heldout import InputError, Metric, hookimpl
from heldout.evaluation.parts import binding
from heldout.tables import parts as reading
from synthetic import assert_same_estimates, classifier_table, classify, in_files

TABLE = classifier_table(4000, units=90).assign(
    rare=lambda t: np.where(t.index % 50, "usual", "rare")
)


@pytest.fixture(autouse=True)
def small_sample(monkeypatch):
    monkeypatch.setattr(binding, "SAMPLE_ROWS", 50)
    monkeypatch.setattr(reading, "ROWS_AT_ONCE", 500)


def assert_equal_results(divided, whole):
    """Tallies agree to rounding. Rankings lie within their bound, with similar intervals."""
    assert (divided.rows, divided.units) == (whole.rows, whole.units)
    assert divided.summary.counts == whole.summary.counts
    one, other = (x.tables["metrics"].query("split == 'test'") for x in (divided, whole))
    exact = one["error_bound"].isna()
    pd.testing.assert_frame_equal(one[exact], other[exact], rtol=1e-6, atol=1e-9)
    one, other = one[~exact], other[~exact]
    assert ((one["value"] - other["value"]).abs() <= one["error_bound"] + 1e-12).all()
    large = (one["rows"] > 1000) & (other["method"] != "bootstrap")
    np.testing.assert_allclose(one["se"][large], other["se"][large], rtol=0.2)
    for name in set(divided.tables) & {"confusion_counts", "confusion_normalized", "calibration"}:
        pd.testing.assert_frame_equal(divided.tables[name], whole.tables[name])


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"by": ["site", "rare"], "positive": "b"},
        {"weight": "w", "by": "rare", "fold": "fold"},
        {"unit": "unit", "by": "site", "fold": "fold", "weight": "w"},
        {"unit": ["unit+site", "id"], "by": "rare"},
        {"unit": "unit", "interval": "bootstrap", "draws": 30, "by": "site"},
        {"interval": "none", "id": "id"},
    ],
    ids=str,
)
def test_parts_equal_the_whole(options, tmp_path):
    divided = classify(in_files(TABLE, tmp_path / "t"), **options)
    assert_equal_results(divided, classify(TABLE, **options))
    assert 0 < divided.metrics["roc_auc"].error_bound < 1e-3


def test_units_link_across_parts_and_leakage_is_found(tmp_path):
    chain = TABLE.assign(family=TABLE.index // 1000, unit=(TABLE.index + 500) // 1000 % 4)
    assert classify(in_files(chain, tmp_path / "chain"), unit=["unit", "family"]).units == 1
    folded = classify(in_files(TABLE, tmp_path / "t"), unit="unit", fold="fold").leakage
    sizes = [
        (x.training_rows, x.test_rows)
        for x in classify(TABLE, unit="unit", fold="fold").leakage.splits
    ]
    assert (folded.status, [(x.training_rows, x.test_rows) for x in folded.splits]) == (
        "passed",
        sizes,
    )
    leaky = TABLE.assign(fold=TABLE.index // 800)
    with pytest.raises(heldout.LeakageError, match="u0"):
        classify(in_files(leaky, tmp_path / "leaky"), unit="unit", fold="fold")


def test_classes_and_roles_that_only_later_parts_have(tmp_path):
    table = TABLE.assign(guess=TABLE["y"].where(TABLE.index % 4 > 0, "a"))
    table = table.assign(split=np.where(table["fold"] == 0, "train", "test"))
    table = table.sort_values(["split", "y"], ascending=[False, True])
    table.loc[table.index[-7:], "y"] = None
    options = {"prediction": "guess", "split": "split", "unit": "unit"}
    assert_equal_results(
        classify(in_files(table, tmp_path / "t"), **options), classify(table, **options)
    )


@pytest.mark.parametrize(
    ("column", "first", "options"),
    [
        ("w", 0.0, {"weight": "w"}),
        ("split", "excluded", {"split": "split"}),
        ("y", None, {"prediction": "y", "probabilities": None}),
        ("y", "a", {"prediction": "y", "probabilities": None, "positive": "c"}),
    ],
)
def test_a_first_part_that_is_unlike_the_rest(column, first, options, tmp_path):
    table = TABLE.assign(split="test")
    table.loc[:999, column] = first
    options = options | {"metric": ["accuracy", "mcc"], "unit": "unit"}
    assert_equal_results(
        classify(in_files(table, tmp_path / "t"), **options), classify(table, **options)
    )


def test_slices_spelt_otherwise_in_two_later_parts_are_refused(tmp_path):
    table = TABLE.assign(site=np.repeat(["a", "a", "b", "a", "B"], 800))
    with pytest.raises(InputError, match="differ only by letter case"):
        classify(in_files(table, tmp_path / "t"), by="site")


def test_a_folder_of_missing_values_is_not_a_name(tmp_path):
    table = TABLE.assign(site=TABLE["site"].where(TABLE["site"] == "north"))
    table.to_parquet(tmp_path / "t", partition_cols=["site"])
    assert_equal_results(classify(tmp_path / "t", by="site"), classify(table, by="site"))
    with pytest.raises(InputError, match="the value is missing"):
        classify(tmp_path / "t", unit="site")


def test_regression_in_parts(tmp_path):
    generator = np.random.default_rng(0)
    truth, noise = generator.normal(size=(2, 4000))
    table = pd.DataFrame(
        {"y": 1e6 + truth, "mu": 1e6 + truth + noise, "sd": 1 + abs(truth), "site": TABLE["site"]}
    )
    options = {"truth": "y", "prediction": "mu", "uncertainty": "sd", "by": "site"}
    divided, whole = (
        heldout.evaluate(x, "regression", **options)
        for x in (in_files(table, tmp_path / "t"), table)
    )
    assert_equal_results(divided, whole)
    assert divided.metrics["robust_scatter"].error_bound < 1e-3


def test_folder_names_are_columns_and_stay_text(tmp_path):
    table = TABLE.assign(site=TABLE["site"].map({"north": "007", "south": "7"}))
    table.to_parquet(tmp_path / "t", partition_cols=["site"])
    assert_equal_results(classify(tmp_path / "t", by="site"), classify(table, by="site"))


class Plugin:
    @hookimpl
    def heldout_metrics(self):
        traits = {"task": "classification", "better": "higher"}
        return [
            Metric.mean_of("called_a", lambda y, p: p == "a", **traits),
            Metric.from_function("distinct", lambda y, p: len(set(p)), **traits),
            Metric.mean_of("faulty", lambda y, p: 1 / 0, **traits),
        ]


def test_plugins_tallies_work_and_the_rest_says_so(tmp_path):
    options = {"truth": "y", "probabilities": "p_*", "draws": 2}
    with heldout.using(Plugin()):
        divided, whole = (
            heldout.evaluate(x, "classification", **options).metrics
            for x in (in_files(TABLE, tmp_path / "t"), TABLE)
        )
    assert_same_estimates({"": divided["called_a"]}, {"": whole["called_a"]})
    assert "needs all rows" in divided["distinct"].reason
    assert "ZeroDivisionError" in divided["faulty"].reason


@pytest.mark.parametrize(
    "options", [{"features": "p_*", "fold": "fold"}, {"interval": "bootstrap"}]
)
def test_what_needs_all_rows_is_refused(options, tmp_path):
    with pytest.raises(InputError, match="cannot be done in parts"):
        classify(in_files(TABLE, tmp_path / "t"), **options)


def test_a_bad_part_is_named(tmp_path):
    folder = in_files(TABLE, tmp_path / "t")
    TABLE[:9].assign(p_a=2.0).to_parquet(folder / "part-7.parquet")
    with pytest.raises(InputError, match=r"part-7\.parquet, column 'p_a', row 1"):
        classify(folder)
    TABLE[:9].drop(columns="y").to_parquet(folder / "part-7.parquet")
    with pytest.raises(InputError, match=r"part-7\.parquet lacks the column 'y'"):
        classify(folder)


def test_its_bundle_validates_and_recomputes(cli, tmp_path):
    flags = ["--truth=y", "--probabilities=p_*", "--unit=unit", "--id=id", "--by=site", "--json"]
    folder, out = in_files(TABLE, tmp_path / "t"), tmp_path / "bundle"
    summary = json.loads(cli("evaluate", "classification", folder, *flags, "--out", out).stdout)
    assert summary["rows"] == 4000
    [checked] = heldout.validate(out, recompute=True)
    assert (checked.valid, checked.recomputed) == (True, "fully")
    loaded = heldout.load(out)
    assert loaded.predictions["id"].tolist() == TABLE["id"].tolist()
    assert heldout.validate(heldout.save(loaded, tmp_path / "again"), recompute=True)[0].valid


def test_a_dask_frame_needs_no_cluster():
    options = {"unit": "unit", "by": "site"}
    assert_equal_results(
        classify(dd.from_pandas(TABLE, npartitions=3), **options), classify(TABLE, **options)
    )


def test_a_cluster_gives_the_same_result_even_when_a_worker_is_killed(tmp_path):
    options, marker = {"unit": "unit", "by": "site", "fold": "fold"}, tmp_path / "killed"
    whole = classify(TABLE, **options)

    def kill_once(frame):
        if len(frame) and frame.index[0] >= 2000 and not marker.exists():
            marker.write_text(str(os.getpid()))
            os.kill(os.getpid(), signal.SIGKILL)
        return frame

    about = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **about) as cluster,
        Client(cluster) as client,
    ):
        address = cluster.scheduler_address
        assert_equal_results(
            classify(in_files(TABLE, tmp_path / "t"), scheduler=address, **options), whole
        )
        assert all(
            client.run(
                lambda: "heldout.evaluation.parts.binding" in __import__("sys").modules
            ).values()
        )
        frame = dd.from_pandas(TABLE, npartitions=8).map_partitions(kill_once, meta=TABLE[:0])
        assert_equal_results(classify(frame, scheduler=address, **options), whole)
    assert int(marker.read_text()) != os.getpid()
