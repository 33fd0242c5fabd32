import json
import os
import shutil
import zipfile

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyarrow import parquet

import heldout
from bundle_edits import MANIFEST, checked, edit_json, edit_text, reseal, said
from freeze_bundles import CASES
from heldout.bundle import archive, contents, files
from synthetic import classifier_table, classify


def test_every_task_validates_and_recomputes_fully(originals):
    outcomes = heldout.validate(originals, recompute=True)
    assert [(x.problems, x.warnings, x.not_recomputed) for x in outcomes] == [((), (), ())] * len(
        CASES
    )
    assert {x.recomputed for x in outcomes} == {"fully"}


@pytest.mark.parametrize("task", CASES)
def test_any_harm_to_any_file_is_named(originals, tmp_path, task):
    folder = shutil.copytree(originals / task, tmp_path / task)
    whole = {path: path.read_bytes() for path in sorted(folder.glob("[!.]*"))}

    def named(path, data):
        path.unlink() if data is None else path.write_bytes(data)
        try:
            assert path.name in {problem.file for problem in checked(folder).problems}
            with pytest.raises(heldout.BundleError, match=path.name):
                heldout.load(folder)
        finally:
            path.write_bytes(whole[path])

    for path, data in whole.items():
        named(path, None)
        named(path, data[:-1])

    @given(st.sampled_from(list(whole)), st.randoms(use_true_random=True), st.integers(0, 255))
    def changed_or_cut(path, random, flip):
        data, at = whole[path], random.randrange(len(whole[path]))
        named(path, data[:at] + (bytes([data[at] ^ flip]) + data[at + 1 :] if flip else b""))

    changed_or_cut()
    assert checked(folder).valid


def test_all_problems_are_listed_with_file_and_path(bundle):
    def spoil(summary):
        summary["rows"] = "many"
        summary["metrics"]["accuracy"]["value"] = "high"

    edit_json(bundle / "summary.json", spoil)
    (bundle / "curves.csv").unlink()
    (bundle / "notes").mkdir()
    (bundle / "notes" / "todo.txt").write_text("x")
    (bundle / ".DS_Store").write_text("x")
    outcome = checked(bundle)
    assert {(x.file, x.path) for x in outcome.problems} == {
        ("summary.json", ""),
        ("summary.json", "$.rows"),
        ("summary.json", "$.metrics.accuracy.value"),
        ("curves.csv", ""),
    }
    assert [x.file for x in outcome.warnings] == [".DS_Store", "notes/todo.txt"]


def test_a_stray_file_does_not_bar_loading(bundle):
    (bundle / "notes.txt").write_text("x")
    assert heldout.load(bundle / MANIFEST).rows == 48


@pytest.mark.parametrize(
    ("name", "change", "expected"),
    [
        ("summary.json", {"task": "regression"}, "$.task: this has 'regression', but config.json"),
        ("summary.json", {"rows": 49}, "cannot come from 48 predictions"),
        ("summary.json", {"headline": "luck"}, "$.headline"),
        ("summary.json", {"metrics": {}, "headline": None}, "$.metrics.accuracy: this has nothing"),
        ("leakage.json", {"status": "failed"}, "$.leakage: this has 'passed', but leakage.json"),
        ("review.json", {"gates": []}, "$.gates[0]"),
        ("config.json", {"columns": ["ghost"]}, "predictions.parquet lacks 'ghost'"),
        ("config.json", {"options": {"bins": 0}}, "config.json: $.options"),
        ("leakage.json", {"schema": "leakage/2"}, "upgrade heldout"),
    ],
)
def test_files_must_agree(bundle, name, change, expected):
    edit_json(bundle / name, lambda data: data.update(change))
    reseal(bundle)
    assert expected in said(checked(bundle).problems)


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (lambda text: text.replace('"truth"', '"other"'), "header: the columns are 'other'"),
        (lambda text: text + '"d",1,2,3\n', "this has 4 rows"),
        (lambda text: text + '"d",1,x,3\n', "invalid value 'x'"),
        (lambda text: text + '"d",1\n', "Expected 4 columns"),
    ],
)
def test_a_sheet_must_be_as_declared(bundle, change, expected):
    path = bundle / "confusion_counts.csv"
    path.write_text(change(path.read_text()))
    reseal(bundle)
    (problem,) = checked(bundle).problems
    assert problem.file == path.name
    assert expected in str(problem)


def test_predictions_must_have_the_declared_types(bundle):
    table = parquet.read_table(path := bundle / "predictions.parquet")
    at = table.column_names.index("p_a")
    parquet.write_table(table.set_column(at, "p_a", table["p_a"].cast(pa.string())), path)
    reseal(bundle)
    assert said(checked(bundle).problems) == f"{path.name}: column 'p_a': text, not number."


@pytest.mark.parametrize("change", [{"format_version": 4}, {"schema": "manifest/2", "more": 1}])
def test_a_newer_format_asks_for_an_upgrade(bundle, change):
    edit_json(bundle / MANIFEST, lambda data: data.update(change))
    assert "upgrade heldout" in said(checked(bundle).problems)
    with pytest.raises(heldout.BundleError, match="upgrade heldout"):
        heldout.load(bundle)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("NaN", "not strict JSON"),
        ("1e999", "not strict JSON"),
        ('48, "rows": 48', "a key twice"),
        ("[" * 70 + "]" * 70, "deeper than 64"),
        ("[" * 100_000, "not strict JSON"),
    ],
    ids=lambda text: text[:20],
)
def test_json_is_strict_and_shallow(bundle, text, expected):
    edit_text(bundle / "summary.json", '\n "rows": 48', f'\n "rows": {text}')
    reseal(bundle)
    assert expected in said(checked(bundle).problems)


def test_sizes_past_the_limits_are_refused(bundle, monkeypatch):
    monkeypatch.setattr(contents, "VALUES", 100)
    with pytest.raises(heldout.BundleError, match="too many to open whole"):
        heldout.load(bundle).stored["predictions"]
    monkeypatch.setattr(files, "FILES", 3)
    assert "over 3 files" in said(checked(bundle).problems)
    monkeypatch.setattr(files, "DOCUMENT_BYTES", 100)
    assert "over 100 bytes" in said(checked(bundle).problems)


@pytest.mark.parametrize("name", ["../outside.txt", "a/../../outside.txt", "..\\outside.txt", ""])
def test_no_name_leads_outside(bundle, name):
    outside = bundle.parent / "outside.txt"
    shutil.copy(bundle / "curves.csv", outside)
    name = name or str(outside)
    reseal(bundle, lambda data: data["files"].update({name: data["files"]["curves.csv"]}))
    assert "could lead outside" in said(checked(bundle).problems)
    with pytest.raises(heldout.BundleError, match="could lead outside"):
        heldout.load(bundle)


@pytest.mark.parametrize("name", ["summary.json", "predictions.parquet", MANIFEST])
def test_no_link_is_followed(bundle, name):
    (bundle / name).symlink_to((bundle / name).rename(bundle.parent / name))
    assert [x.file for x in checked(bundle).problems if "link" in x.message] == [name]
    with pytest.raises(heldout.BundleError, match="link"):
        heldout.load(bundle)


def test_a_pipe_is_not_waited_on(bundle):
    (bundle / "metrics.csv").unlink()
    os.mkfifo(bundle / "metrics.csv")
    assert "special file" in said(checked(bundle).problems)


def test_a_tree_is_scanned_past_a_bad_bundle(originals, tmp_path, cli):
    for name in ("2019/a", "2019/b", "2020/deep/c", ".heldout-partial-1"):
        shutil.copytree(originals / "regression", tmp_path / name)
    (tmp_path / "2019/a" / MANIFEST).write_text("{")
    (tmp_path / "2019/b" / MANIFEST).unlink()
    (tmp_path / "loop").symlink_to(tmp_path)
    found = [str(path) for path in heldout.find_bundles(tmp_path)]
    assert found == [str(tmp_path / name) for name in ("2019/a", "2019/b", "2020/deep/c")]
    printed = json.loads(cli("validate", tmp_path, found[2], "--json", status=1).stdout)
    assert printed["valid"] is False
    assert [x["path"] for x in printed["results"]] == found
    assert [x["valid"] for x in printed["results"]] == [False, False, True]
    assert f"{MANIFEST}: this file is missing" in cli("validate", tmp_path, status=1).stdout
    assert "1 checked, 0 invalid" in cli("validate", found[2]).stdout


def test_finding_none_is_an_error(tmp_path, cli):
    assert "No bundle was found" in cli("validate", tmp_path, status=2).stderr
    assert "no file or folder" in cli("validate", tmp_path / "absent", status=2).stderr


def test_a_barren_path_does_not_stop_the_rest(bundle, tmp_path):
    (tmp_path / "notes.txt").write_text("x")
    assert [x.valid for x in heldout.validate(tmp_path / "notes.txt", bundle)] == [True, False]


def test_names_cannot_act_on_the_terminal(bundle, cli):
    (bundle / "\x1b[2Jx").write_text("")
    assert "\\x1b[2Jx" in cli("validate", bundle).stdout


def test_zip_archives(bundle, originals, tmp_path):
    shutil.make_archive(tmp_path / "zips" / "many", "zip", originals)
    edit_text(bundle / "curves.csv", '"a"', '"b"')
    shutil.make_archive(tmp_path / "zips" / "one", "zip", bundle)
    with zipfile.ZipFile(tmp_path / "zips" / "photos.zip", "w") as unrelated:
        unrelated.writestr("a.png", "")
    (tmp_path / "zips" / "torn.zip").write_bytes((tmp_path / "zips/one.zip").read_bytes()[:-40])
    *many, one, torn = heldout.validate(tmp_path / "zips")
    assert [x.valid for x in many] == [True] * len(CASES)
    assert many[0].path == str(tmp_path / "zips" / "many.zip" / "classification")
    assert [x.file for x in one.problems] == ["curves.csv"]
    assert "damaged" in said(torn.problems)


def test_a_zip_archive_cannot_write_outside_or_fill_the_disk(bundle, tmp_path, monkeypatch):
    path = shutil.make_archive(tmp_path / "one", "zip", bundle)
    with zipfile.ZipFile(path, "a") as zipped:
        zipped.writestr("../escaped.txt", "x")
        link = zipfile.ZipInfo("link")
        link.external_attr = 0o120777 << 16
        zipped.writestr(link, "../bundle")
    whole, inside = heldout.validate(path)
    assert [x.file for x in whole.problems] == ["../escaped.txt", "link"]
    assert inside.valid
    monkeypatch.setattr(archive, "FREE_BYTES", 1000)
    monkeypatch.setattr(archive, "GROWTH", 1)
    assert "unpacks to over" in said(checked(path).problems)


def test_single_documents(bundle, tmp_path):
    split = heldout.split(classifier_table(), unit="unit", folds=3)
    split.save(tmp_path / "folds")
    for path in (tmp_path / "folds" / "split.json", *bundle.glob("c*.json")):
        assert checked(path).valid
        edit_json(path, lambda data: data.update(colour="red"))
        assert "colour" in said(checked(path).problems)
    (tmp_path / "other.json").write_text("{}")
    assert "names no schema" in said(checked(tmp_path / "other.json").problems)


def test_toml_configs(tmp_path):
    path, head = tmp_path / "run.toml", 'task = "classification"\ntable = "absent.csv"\n'
    path.write_text(head + 'truth = "y"\n[training]\nmodel = "logistic"\n')
    assert checked(path).problems == ()
    path.write_text(head + 'bins = 2.5\nlevel = "x"\n[training]\nmodel = "x"\nfinal = "best"\n')
    problems = checked(path).problems
    assert len(problems) == 3
    assert all(word in said(problems) for word in ("bins", "level", "training: final"))


def test_training_rows_alone_and_odd_class_names_agree(tmp_path):
    table = classifier_table().assign(side="train")
    table = table.rename(columns={"p_a": "p_=a"}).replace({"y": {"a": "=a"}})
    heldout.save(classify(table, split="side", report=False), tmp_path / "a")
    assert checked(tmp_path / "a", recompute=True).problems == ()
