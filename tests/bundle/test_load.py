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


def test_a_large_bundle_is_read_on_demand_and_checked_again(bundle, monkeypatch):
    monkeypatch.setattr(contents, "_HELD_BYTES", 0)
    assert checked(bundle, recompute=True).problems == ()
    result = heldout.load(bundle)
    edit_text(bundle / "curves.csv", '"a"', '"b"')
    assert len(result.predictions) == 48
    with pytest.raises(heldout.BundleError, match=r"curves\.csv: this has changed"):
        result.tables["curves"]


def test_predictions_may_be_stored_in_parts(bundle):
    table = parquet.read_table(path := bundle / "predictions.parquet")
    path.unlink()
    path.mkdir()
    names = [f"{path.name}/part-{number}.parquet" for number in range(2)]
    for name, part in zip(names, (table[:24], table[24:]), strict=True):
        parquet.write_table(part, bundle / name)

    def in_parts(manifest):
        entry = manifest["files"].pop(path.name)
        manifest["files"] |= {name: {**entry, "rows": 24} for name in names}

    reseal(bundle, in_parts)
    reseal(bundle)
    assert checked(bundle, recompute=True).problems == ()
    assert heldout.load(bundle).stored["predictions"].to_pydict() == table.to_pydict()
    (bundle / names[1]).unlink()
    assert names[1] in {problem.file for problem in checked(bundle).problems}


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
            repr(loaded), dict(loaded.tables), loaded.predictions
        assert loaded is not None or not valid

    damaged()
