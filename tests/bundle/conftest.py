import shutil

import pytest

import heldout
from freeze_bundles import CASES, evaluate_case


@pytest.fixture(scope="session")
def originals(tmp_path_factory):
    """A folder with a bundle for each task. Tests must not change it."""
    root = tmp_path_factory.mktemp("originals")
    for task in CASES:
        heldout.save(evaluate_case(task), root / task)
    return root


@pytest.fixture
def bundle(originals, tmp_path):
    return shutil.copytree(originals / "classification", tmp_path / "bundle")
