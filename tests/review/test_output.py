import attrs
import numpy as np
from markdown_it import MarkdownIt

import heldout
from heldout.report.markdown import to_markdown
from synthetic import classifier_table, classify

AWKWARD = ["<b>a|b</b>", "[link](b) *c* _d_ `e`\n# f", "[red]\x1b[2J"]


def test_the_bundle_holds_the_review_as_data_and_as_markdown(tmp_path):
    table = classifier_table().assign(part=lambda x: np.where(x["fold"], "train", "test"))
    options = {"grid": "C=1,2,3:3", "require": "accuracy > 0.1", "predictors": 9}
    result = classify(table, split="part", unit="unit", report=False, **options)
    heldout.save(result, tmp_path / "a")
    assert heldout.load(tmp_path / "a").review == result.review
    text = (tmp_path / "a" / "review.md").read_text()
    assert text == to_markdown(result)
    headings = [line[3:] for line in text.splitlines() if line.startswith("## ")]
    assert " ".join(headings) == (
        "Gates Results Sample Performance Baselines Tuning Findings Limitations Methods"
    )
    assert all(finding.code in text for finding in result.findings)


def test_labels_stay_text_in_markdown():
    result = classify({"y": AWKWARD * 4, "label": AWKWARD[:2] * 6}, prediction="label")
    html = MarkdownIt().enable("table").render(to_markdown(result))
    assert "<td>&lt;b&gt;a|b&lt;/b&gt;</td>" in html
    assert "<td>[link](b) *c* _d_ `e` # f</td>" in html
    assert not any(markup in html for markup in ("<b>", "<a ", "<code>", "\x1b"))


def test_the_terminal_shows_baselines_findings_and_the_verdict(cli, tmp_path):
    (tmp_path / "t.csv").write_text("y,label\n" + f"{AWKWARD[2]},z\nz,z\n" * 6)
    words = ["--truth", "y", "--prediction", "label"]
    output = cli("evaluate", "classification", tmp_path / "t.csv", *words, "--verbose").output
    assert "[red]" in output and "\x1b" not in output
    assert all(
        x in output
        for x in ("Warning CONSTANT_PREDICTIONS", "not clearly better", "Metrics cannot show")
    )


def test_row_order_does_not_change_the_review():
    table = classifier_table(classes=2)
    one, other = (classify(x, unit="unit", by="site").review for x in (table, table[::-1]))
    assert attrs.evolve(one, baselines=(), performance=()) == attrs.evolve(
        other, baselines=(), performance=()
    )
