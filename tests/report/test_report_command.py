from pathlib import Path

import pytest

import heldout
from synthetic import classifier_table, classify


@pytest.fixture
def runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = classifier_table()
    for name, guess in (("a", table["y"]), ("b", table["y"].shift(fill_value="a"))):
        heldout.save(classify(table.assign(guess=guess), prediction="guess", report=False), name)


def test_html_goes_beside_the_bundle_and_is_never_overwritten(cli, runs):
    assert "a-report.html" in cli("report", "a").stdout
    assert "Held-out evaluation" in Path("a-report.html").read_text(encoding="utf-8")
    Path("mine.html").write_text("mine")
    assert "never overwritten" in cli("report", "a", "--out", "mine.html", status=2).stderr
    assert Path("mine.html").read_text() == "mine"


def test_markdown_is_printed_or_chosen_by_the_files_name(cli, runs):
    printed = cli("report", "a", "--format", "markdown").stdout
    assert printed.startswith("# Review")
    cli("report", "a", "--out", "a.md")
    assert Path("a.md").read_text(encoding="utf-8") == printed


def test_several_bundles_give_their_comparison(cli, runs):
    assert "a minus b" in cli("report", "a", "b", "--out", "-").stdout
    assert "## Leaderboard" in cli("report", "a", "b", "--format", "markdown").stdout


def test_bad_paths_are_explained(cli, runs):
    assert "does not exist" in cli("report", "c", status=2).stderr
    assert "lies in a bundle" in cli("report", "a", "--out", "a/new.md", status=2).stderr
    assert "cannot be written" in cli("report", "a", "--out", "no/new.md", status=2).stderr


def test_html_is_not_written_under_another_formats_name(cli, tmp_path):
    bundle = heldout.save(classify(classifier_table(), report=False), tmp_path / "run")
    assert "print as a PDF" in cli("report", bundle, "--out", tmp_path / "a.pdf", status=2).stderr
    assert not (tmp_path / "a.pdf").exists()
