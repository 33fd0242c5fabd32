import json
import pickle
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_predict, cross_val_score

import heldout
from heldout import BundleError, InputError
from heldout.plugin import Assignment, Splitter


@pytest.fixture
def table():
    generator = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "id": [f"{row:03}" for row in range(60)],
            "subject": np.arange(60) // 3,
            "day": np.arange(60) // 6,
            "y": np.arange(60) % 2,
            "x": generator.normal(size=60),
        }
    )


def units_of(table, **options):
    units = heldout.split(table, folds=2, **options).units
    return sorted(list(np.flatnonzero(units.codes == code)) for code in range(len(units)))


def everything(split):
    return [[x.label, list(x.train), list(x.test)] for y in split.folds for x in (y, *y.inner)]


def test_serves_as_scikit_learns_cv(table):
    cv, model, x = (
        heldout.split(table, unit="subject", stratify="y"),
        LogisticRegression(),
        table[["x"]],
    )
    assert list(cross_val_score(model, x, table.y, cv=cv)) == list(
        cross_val_score(model, x, table.y, cv=list(cv))
    )
    assert len(cross_val_predict(model, x, table.y, cv=cv)) == 60
    assert GridSearchCV(model, {"C": [1, 2]}, cv=cv).fit(x, table.y).n_splits_ == 5
    assert everything(pickle.loads(pickle.dumps(cv))) == everything(cv)
    with pytest.raises(InputError, match="made for 60 rows"):
        cross_val_score(model, x[:50], table.y[:50], cv=cv)


def test_identities_link_transitively():
    table = {"patient": list("aabcd"), "scan": [1, 2, 2, 3, 4]}
    assert units_of(table, unit=["patient", "scan"]) == [[0, 1, 2], [3], [4]]


def test_windows():
    table = {"s": list("aaaabb"), "from": [10, 0, 5, 20, 0, 1], "to": [12, 5, 8, 25, 9, 2]}
    assert units_of(table, source="s") == [[0, 1, 2, 3], [4, 5]]
    assert units_of(table, source="s", window=["from", "to"]) == [[0], [1, 2], [3], [4, 5]]
    with pytest.raises(InputError, match="after its end"):
        heldout.split(table, source="s", window=["to", "from"])


def test_augmented_and_equal_files_stay_together(tmp_path):
    names = ["a.png", "a_rot90.png", "b.png", "c.png", "d.png"]
    for name, text in zip(names, "12334", strict=True):
        (tmp_path / name).write_text(text)
    table = {"path": names}
    assert units_of(table, id="path") == [[0, 1], [2], [3], [4]]
    assert units_of(table, id="path", content="path", root=tmp_path) == [[0, 1], [2, 3], [4]]


def test_units_come_from_file_names():
    table = {"path": ["p1_A01_1.png", "p1_A01_2.png", "p2_A01_1.png"]}
    options = {"id": "path", "identities": "{plate}_{well}_{field}", "unit": "well"}
    assert units_of(table, **options) == [[0, 1], [2]]


@pytest.mark.parametrize(
    "options", [{"repeats": 2, "stratify": "y"}, {"time": "day", "folds": 2}, {"test_size": 0.3}]
)
def test_saved_split_comes_back_from_a_file(table, tmp_path, options):
    split = heldout.split(table, id="id", unit="subject", inner_folds=2, **options)
    split.save(tmp_path / "s")
    table.assign(x=0).to_csv(tmp_path / "t.csv", index=False)
    assert everything(heldout.load_split(tmp_path / "s", tmp_path / "t.csv")) == everything(split)
    assert len(split.leakage.splits) == 1 + 3 * len(split)
    with pytest.raises(InputError, match="never overwritten"):
        split.save(tmp_path / "s")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: t.assign(id=t.id.str.lstrip("0").replace("", "0")), "The ids"),
        (lambda t: t[::-1], "The ids"),
        (lambda t: t.assign(subject=t.subject.replace(3, 4)), "The units"),
        (lambda t: t.assign(day=t.day + 0.5), "The times"),
        (lambda t: t[1:], "made for 60 rows"),
    ],
)
def test_changed_table_is_refused(table, tmp_path, change, message):
    heldout.split(table, id="id", unit="subject", time="day", cutoff=7).save(tmp_path / "s")
    with pytest.raises(BundleError, match=message):
        heldout.load_split(tmp_path / "s", change(table))


@pytest.mark.parametrize(
    "edit",
    [
        lambda d: d["options"].update(time=None),
        lambda d: d["options"].update(embargo="1"),
        lambda d: d["repeats"][0]["outer"].update(values=[" ".join("10" * 30)]),
        lambda d: d.pop("bound_to"),
    ],
)
def test_edited_document_is_refused(cli, table, tmp_path, edit):
    path = heldout.split(table, time="day", cutoff=7).save(tmp_path / "s") / "split.json"
    document = json.loads(path.read_text())
    path.write_text(json.dumps(document, indent=4))
    heldout.load_split(path, table)
    cli("validate", path)
    edit(document)
    path.write_text(json.dumps(document))
    cli("validate", path, status=1)
    with pytest.raises(BundleError):
        heldout.load_split(path, table)


def test_frames_list_the_same_folds(table):
    split = heldout.split(table, id="id", unit="subject", folds=3, inner_folds=2)
    outer, inner = split.frame(), split.frame(inner=True)
    for fold in split.folds:
        assert list(outer.id[outer.fold == fold.name]) == list(table.id[fold.test])
        own = inner[(inner.fold == fold.name) & (inner.inner_fold == "2")]
        assert list(own.row - 1) == list(fold.inner[1].test)


def test_a_plugins_splitter_is_nested_and_checked(table):
    def by_unit(population, options, generator):
        return Assignment(population.units.codes % options.fold_count)

    splitters = [
        Splitter("by_unit", by_unit),
        Splitter("by_row", lambda population, *_: Assignment(population.rows % 2)),
        Splitter("short", lambda *_: Assignment(np.array([0, 1]))),
    ]
    with heldout.using(SimpleNamespace(heldout_splitters=heldout.hookimpl(lambda: splitters))):
        split = heldout.split(table, unit="subject", method="by_unit", inner_folds=4)
        assert [len(fold.test) for fold in split.folds[0].inner] == [12] * 4
        with pytest.raises(heldout.LeakageError):
            heldout.split(table, unit="subject", method="by_row")
        with pytest.raises(heldout.PluginError, match="each row"):
            heldout.split(table, method="short")


def test_commands(cli, table, tmp_path):
    table.to_csv(path := tmp_path / "t.csv", index=False)
    flags = ["--id", "id", "--unit", "subject"]
    out = tmp_path / "s"
    made = cli("split", path, *flags, "--repeats", 2, "--inner-folds", 2, "--out", out)
    assert "leakage check: passed" in made.output
    assert json.loads(cli("split", path, "--json").stdout)["schema"] == "split/2"
    cli("audit", out / "folds.csv", *flags, "--fold", "fold", "--repeat", "repeat")
    stored = json.loads(cli("audit", path, "--stored", out, "--json").stdout)
    assert stored == json.loads((out / "leakage.json").read_text())
    assert "repeat 2, fold 5, inner fold 2" in [split["name"] for split in stored["splits"]]
    table.assign(subject=table.day).to_csv(path, index=False)
    assert "The units" in cli("audit", path, "--stored", out, status=1).output
