import contextlib
import json
import shutil

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pyarrow import parquet

import heldout
from bundle_edits import MANIFEST, checked, edit_text, reseal
from freeze_bundles import CASES, evaluate_case
from heldout.bundle import contents
from synthetic import classifier_table, classify

JUNK = [None, True, -1, 10**30, 0.5, "", "x", "../x", "\ud800", "summary/1", "time", [], [[]], {}]


@pytest.mark.parametrize("task", CASES)
def test_a_bundle_comes_back_and_saves_again_alike(originals, tmp_path, task):
    loaded, result = heldout.load(originals / task), evaluate_case(task)
    assert (loaded.metrics, loaded.review) == (result.metrics, result.review)
    assert heldout.read_summary(originals / task) == loaded.summary
    again = heldout.load(heldout.save(loaded, tmp_path / "a"))
    assert (again.summary, again.config) == (loaded.summary, loaded.config)
    assert again.predictions.equals(result.predictions)
    assert all(again.tables[name].equals(table) for name, table in loaded.tables.items())


def test_a_summary_is_read_without_the_tables_but_checked(bundle):
    (bundle / "predictions.parquet").unlink()
    assert heldout.read_summary(bundle).rows == 48
    edit_text(bundle / "summary.json", '"rows": 48', '"rows": 47')
    with pytest.raises(heldout.BundleError, match="has changed"):
        heldout.read_summary(bundle)


def test_what_is_no_bundle_is_bad_input(tmp_path):
    for path, cause in ((tmp_path, "holds no"), (tmp_path / "absent", "does not exist")):
        with pytest.raises(heldout.InputError, match=cause):
            heldout.load(path)


def test_a_small_bundle_outlives_its_folder(bundle):
    result = heldout.load(bundle)
    shutil.rmtree(bundle)
    assert (len(result.predictions), len(result.tables["confusion_counts"])) == (48, 3)


def test_a_large_bundle_is_read_on_demand_and_checked_again(bundle, monkeypatch):
    monkeypatch.setattr(contents, "HELD_BYTES", 0)
    assert checked(bundle, recompute=True).problems == ()
    result = heldout.load(bundle)
    edit_text(bundle / "curves.csv", '"a"', '"b"')
    assert len(result.predictions) == 48
    with pytest.raises(heldout.BundleError, match=r"curves\.csv: this has changed"):
        result.tables["curves"]


def test_a_table_in_parts_is_stored_validated_and_recomputed_in_parts(tmp_path):
    table = classifier_table(300)
    for fold, part in table.groupby("fold"):
        (tmp_path / "table" / f"fold={fold}").mkdir(parents=True)
        part.drop(columns="fold").to_parquet(tmp_path / "table" / f"fold={fold}" / "0.parquet")
    result = classify(tmp_path / "table", unit="unit", fold="fold", by="site", report=False)
    folder = heldout.save(result, tmp_path / "a")
    shutil.rmtree(tmp_path / "table")
    again = heldout.save(heldout.load(folder), tmp_path / "b")
    for outcome in heldout.validate(folder, again, recompute=True):
        assert (outcome.problems, outcome.recomputed) == ((), "fully")
    assert sorted(heldout.load(again).predictions["p_a"]) == sorted(table["p_a"])
    first, second, _ = sorted((folder / "predictions.parquet").iterdir())
    rows = parquet.read_table(second)
    parquet.write_table(rows.set_column(rows.column_names.index("y"), "y", rows["y"][::-1]), second)
    reseal(folder)
    assert "$.metrics.accuracy.value" in {x.path for x in checked(folder, recompute=True).problems}
    first.unlink()
    assert f"predictions.parquet/{first.name}" in {x.file for x in checked(folder).problems}


def _with_junk(text, random):
    """The document with one value, at any depth, replaced or removed."""
    node = data = json.loads(text)
    while True:
        keys = [x for x in node if x != "schemas"] if isinstance(node, dict) else range(len(node))
        key = random.choice(keys)
        if not (node[key] and isinstance(node[key], dict | list) and random.random() < 0.85):
            break
        node = node[key]
    if random.random() < 0.2:
        del node[key]
    else:
        node[key] = random.choice(JUNK)
    return data


def _with_noise(data, random):
    at = random.randrange(len(data))
    return data[:at] + random.randbytes(random.randrange(3)) + data[at + random.randrange(3) :]


def test_the_loader_ends_in_a_result_or_a_heldout_error(originals, tmp_path):
    """Checksums are repaired, so that the damage reaches every parser."""

    @settings(max_examples=150)
    @given(st.sampled_from(list(CASES)), st.randoms(use_true_random=True))
    def damaged(task, random):
        shutil.rmtree(folder := tmp_path / "a", ignore_errors=True)
        shutil.copytree(originals / task, folder)
        often = [folder / name for name in (MANIFEST, "config.json", "predictions.parquet")]
        path = random.choice(sorted(folder.iterdir()) + often * 3)
        if path.name == MANIFEST:
            junk = _with_junk(path.read_text(), random)
            reseal(folder, lambda manifest: (manifest.clear(), manifest.update(junk)))
        elif path.suffix == ".json":
            path.write_text(json.dumps(_with_junk(path.read_text(), random)))
            reseal(folder)
        else:
            path.write_bytes(_with_noise(path.read_bytes(), random))
            reseal(folder)
        valid = checked(folder, recompute=random.random() < 0.3).valid
        loaded = None
        with contextlib.suppress(heldout.HeldoutError):
            loaded = heldout.load(folder)
            repr(loaded), dict(loaded.tables), loaded.predictions, loaded.job()
        assert loaded is not None or not valid

    damaged()
