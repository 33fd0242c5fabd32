"""Validating bundles of synthetic predictions."""

import hashlib
import json
import shutil
import tempfile
from pathlib import Path

import jsonschema
from bench_classification import predictions
from harness import Race

import heldout
from heldout.kernel.registry import registry

_SAMPLED = 50
"""The peer checks this many of the equal bundles, and its time is scaled up."""


def _saved(folder, rows, classes):
    table = predictions(rows, classes, min(400, rows // 5))[0]
    options = {"truth": "y", "probabilities": "p_*", "unit": "unit", "report": False}
    return heldout.save(heldout.evaluate(table, "classification", **options), folder)


def _plain_loop(folders, schemas):
    for folder in folders:
        for path in folder.glob("*.json"):
            document = json.loads(path.read_bytes())
            jsonschema.validate(document, schemas[document["schema"]])


def _hashed(folder):
    for path in folder.iterdir():
        with path.open("rb") as file:
            hashlib.file_digest(file, "sha256")


def _all_valid(count):
    def agree(outcomes, _):
        assert [outcome.problems for outcome in outcomes] == [()] * count

    return agree


def races(bundles=1000, rows=1_000_000):
    schemas = {schema.key: schema.definition for schema in registry().all("schema")}
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        small = _saved(root / "small", 1000, 3)
        yield Race(
            "Validate one bundle of 1,000 rows",
            lambda: heldout.validate(small),
            "jsonschema.validate, JSON files only",
            lambda: _plain_loop([small], schemas),
            1,
            _all_valid(1),
        )
        copies = [shutil.copytree(small, root / "many" / str(n)) for n in range(bundles)]
        yield Race(
            f"Validate {bundles:,} small bundles",
            lambda: heldout.validate(root / "many"),
            "jsonschema.validate, JSON files only",
            lambda: _plain_loop(copies[:_SAMPLED], schemas),
            2,
            _all_valid(bundles),
            peer_calls=max(bundles // _SAMPLED, 1),
        )
        for classes in (10, 2):
            large = _saved(root / f"large{classes}", rows, classes)
            yield Race(
                f"Validate a bundle of {rows:,} rows × {classes} classes",
                lambda large=large: heldout.validate(large),
                "SHA-256 of its files",
                lambda large=large: _hashed(large),
                0.5,
                _all_valid(1),
            )
