import os

import numpy as np
import pytest

import heldout
from heldout.support.progress import listener
from training.support import Mortal, SpyLearner, Stranger, features_table, scored, train

GRID = {"grid": {"C": [0.01, 1]}, "splitter": {"folds": 3}, "calibrate": "temperature"}


def assert_same(one, other):
    np.testing.assert_allclose(*(scored(x)["calibrated_a"] for x in (one, other)), rtol=1e-10)
    np.testing.assert_allclose(*(x.tables["tuning"]["score"] for x in (one, other)), rtol=1e-10)


def processes(folder):
    return {int(path.name.partition("-")[0]) for path in folder.glob("*.fit")}


@pytest.fixture
def spy(monkeypatch):
    monkeypatch.setattr(SpyLearner, "fits", [])
    return SpyLearner


@pytest.mark.parametrize(("interrupted_at", "finished"), [(7, 6), (23, 22)])
def test_an_interrupted_run_resumes(spy, monkeypatch, tmp_path, interrupted_at, finished):
    table, keywords = features_table(), {"model": spy(), **GRID}
    whole = train(table, **keywords)
    assert len(spy.fits) == 30
    spy.fits.clear()
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(spy, "fail_after", interrupted_at)
        train(table, resume=tmp_path, **keywords)
    spy.fits.clear()
    assert_same(train(table, resume=tmp_path, **keywords), whole)
    assert len(spy.fits) == 30 - finished


def test_stored_work_serves_only_the_same_data_split_and_settings(spy, tmp_path):
    table = features_table()

    def fits(table=table, **changes):
        spy.fits.clear()
        train(table, **{"model": spy(), "resume": tmp_path, "splitter": {"folds": 2}, **changes})
        return len(spy.fits)

    assert [fits(), fits(), fits(level=0.9, metric="accuracy")] == [2, 0, 0]
    next(tmp_path.iterdir()).write_bytes(b"damaged")
    assert fits() == 1
    assert fits(table.assign(x_3=table["x_3"] + 1e-9)) == 2
    assert fits(table.assign(y=table["y"].to_numpy()[::-1])) == 2
    assert fits(splitter={"folds": 2, "seed": 1}) == 2
    assert fits(model=spy(C=2)) == fits(recipe=["scale"]) == 2


def test_a_config_keeps_its_work_until_the_bundle_is_saved(cli, tmp_path):
    features_table().to_csv(tmp_path / "t.csv", index=False)
    head = 'task = "classification"\ntable = "t.csv"\ntruth = "y"\nout = "out"\nreport = false\n'
    tail = '[training]\nfeatures = "x_*"\nmodel = "logistic"\n'
    (tmp_path / "run.toml").write_text(f'{head}require = "recall[z] > 0"\n{tail}')
    cli("run", tmp_path / "run.toml", status=2)
    assert len(list((tmp_path / ".out.resume").iterdir())) == 5
    (tmp_path / "run.toml").write_text(head + tail)
    cli("run", tmp_path / "run.toml")
    assert not (tmp_path / ".out.resume").exists()


def test_local_processes_give_the_same_result_and_report_progress(tmp_path):
    reports = []
    token = listener.set(lambda *report: reports.append(report))
    try:
        parallel = train(features_table(), model=Mortal(folder=str(tmp_path)), jobs=2, **GRID)
    finally:
        listener.reset(token)
    assert processes(tmp_path) and os.getpid() not in processes(tmp_path)
    assert {("Tuning", 9, 9), ("Fitting", 3, 3)} <= set(reports)
    assert_same(parallel, train(features_table(), **GRID))


def test_a_dask_cluster_gives_the_same_result_also_when_a_worker_dies(tmp_path):
    distributed = pytest.importorskip("distributed")
    table = features_table()
    local = train(table, **GRID)
    with distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as cluster:
        address = cluster.scheduler_address
        for dies in (False, True):
            (folder := tmp_path / str(dies)).mkdir()
            model = Mortal(folder=str(folder), dies=dies)
            assert_same(train(table, model=model, scheduler=address, **GRID), local)
            assert len(processes(folder)) >= 2 and os.getpid() not in processes(folder)
            assert (folder / "died").exists() == dies
        with pytest.raises(
            heldout.InputError, match=r"Training failed in fold \d: logistic raised"
        ):
            train(table, model={"name": "logistic", "C": -1}, scheduler=address)
        with pytest.raises(heldout.InputError, match=r"stranger.*same packages"):
            train(table, model=Stranger(), scheduler=address)
