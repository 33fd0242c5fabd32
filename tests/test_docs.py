"""Run the examples in the docs.

A page's blocks run in order, in a scratch folder that holds a copy of docs/examples:
`python` blocks in one namespace, and `sh` blocks in bash. A block whose info string has
title="NAME" is first saved as that file. Blocks in other languages are only shown.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import heldout
from write_reference import PAGE, reference

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r'^```(\w+)(?: title="(.+?)")?\n(.*?)^```$', re.MULTILINE | re.DOTALL)


def runnable(page):
    return [b for b in BLOCK.findall(page.read_text()) if b[1] or b[0] in ("python", "sh")]


@pytest.mark.parametrize("page", list(filter(runnable, PAGES)), ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "docs" / "examples", tmp_path / "docs" / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    namespace = {"__name__": "example"}
    for language, title, code in runnable(page):
        if title:
            Path(title).write_text(code)
        elif language == "python":
            exec(compile(code, page.name, "exec"), namespace)
        else:
            done = subprocess.run(["bash", "-ec", code], capture_output=True, text=True)
            assert done.returncode == 0, f"{code}\n{done.stdout}\n{done.stderr}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = BLOCK.sub("", page.read_text())
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / name if name else page
        assert target.exists(), name
        headings = re.findall(r"(?m)^#+ (.*)", target.read_text()) if anchor else []
        assert not anchor or anchor in [
            re.sub(r"[^\w -]", "", x).lower().replace(" ", "-") for x in headings
        ], (name, anchor)


@pytest.mark.parametrize("unit", [None, "speaker"])
def test_the_readmes_table_is_what_its_command_gives(unit):
    options = {"truth": "vowel", "prediction": "guess", "unit": unit, "fold": unit and "fold"}
    x = heldout.evaluate(ROOT / "docs/examples/vowels.csv", "classification", **options).metrics[
        "accuracy"
    ]
    assert f"| {x.value:.3f} | {x.low:.2f} to {x.high:.2f} |" in PAGES[0].read_text()


def test_the_reference_is_current():
    assert PAGE.read_text() == reference(), "Run python tests/write_reference.py"


def test_the_contents_list_every_page():
    listed = set(re.findall(r"\]\(docs/([\w-]+\.md)", (ROOT / "README.md").read_text()))
    assert listed == {page.name for page in PAGES[1:]}
