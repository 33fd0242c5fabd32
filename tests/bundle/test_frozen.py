"""What has been written must stay readable."""

import json
from pathlib import Path

import pytest

import heldout
from bundle_edits import checked
from freeze_bundles import FROZEN, PINS, schema_digests
from heldout.bundle.manifest import FORMAT_VERSION
from heldout.kernel.registry import registry

BUNDLES = sorted(FROZEN.glob("*/*"))
SHIPPED = [x for x in registry().all("schema") if isinstance(x.source, Path)]


def test_a_released_schema_file_never_changes():
    assert schema_digests() == json.loads(PINS.read_text()), "Add a version instead of editing."


@pytest.mark.parametrize("schema", [x for x in SHIPPED if x.document], ids=lambda x: x.key)
def test_a_shipped_schema_is_what_its_class_derives(schema):
    assert schema.definition == schema.derive()


def test_every_schema_file_is_registered():
    assert {f"{schema.key}.json" for schema in SHIPPED} == set(schema_digests())


def test_every_task_has_a_frozen_bundle():
    own = [x for x in registry().all("task") if registry().owner(x).distribution == "heldout"]
    assert {path.name for path in FROZEN.glob("*/*/")} == {task.name for task in own}


@pytest.mark.parametrize("folder", BUNDLES, ids=lambda x: f"{x.parent.name}-{x.name}")
def test_a_frozen_bundle_loads_whole_validates_and_recomputes(folder):
    result = heldout.load(folder)
    files = json.loads((folder / "evaluation_manifest.json").read_text())["files"]
    rows = {f"{name}.csv": len(table) for name, table in result.tables.items()}
    rows |= {f"{name}.parquet": len(table) for name, table in result.stored.items()}
    assert rows == {name: entry["rows"] for name, entry in files.items() if entry["columns"]}
    assert checked(folder).problems == ()
    outcome = checked(folder, recompute=True)
    assert outcome.recomputed != "no"
    assert outcome.problems == () or folder.parent.name == str(FORMAT_VERSION)
    # Until the version number moves, new findings and metrics would count as differences.
    about_metrics = [
        problem
        for problem in (*outcome.problems, *outcome.not_recomputed)
        if problem.file == "metrics.csv" or problem.path.startswith("$.metrics")
    ]
    lacking = ("missing, but", "this has nothing")
    if folder.parent.name != str(FORMAT_VERSION):
        lacking += ("its interval, since the method", "revision 1 of it was stored")
    assert [x for x in about_metrics if not x.message.startswith(lacking)] == []
