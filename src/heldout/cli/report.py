"""heldout report BUNDLE"""

from pathlib import Path

import click

from heldout.api import compare
from heldout.bundle.find import bundle_at
from heldout.bundle.load import load
from heldout.cli.text import printable
from heldout.report.api import write_new
from heldout.report.markdown import to_markdown
from heldout.report.page import render
from heldout.support.errors import InputError
from heldout.support.paths import user_path


@click.command("report")
@click.argument("bundles", metavar="BUNDLE...", nargs=-1, required=True)
@click.option(
    "--format",
    "kind",
    type=click.Choice(["html", "markdown"], case_sensitive=False),
    help="Default: html, unless --out ends in .md.",
)
@click.option(
    "--out",
    metavar="FILE",
    help="A new file, or - for standard output. By default HTML goes to BUNDLE-report.html in "
    "this folder, and Markdown is printed.",
)
def command(bundles: tuple[str, ...], kind: str | None, out: str | None) -> None:
    """Write a bundle's report. Given several bundles, write their comparison."""
    markdown = kind == "markdown" if kind else (out or "").lower().endswith(".md")
    if not markdown:
        text = render(compare(*bundles) if len(bundles) > 1 else load(bundles[0]))
    elif len(bundles) == 1:
        evaluation = load(bundles[0])
        text = to_markdown(evaluation.summary, evaluation.review)
    else:
        raise InputError("A comparison is written only as HTML. Name one bundle, or an .html file.")
    if out == "-" or (markdown and not out):
        click.echo(text.encode(), nl=False)
    else:
        path = user_path(out) if out else _default_path(bundles)
        click.echo(f"Wrote {printable(write_new(path, text))}")


def _default_path(bundles: tuple[str, ...]) -> Path:
    folders = [bundle_at(user_path(bundle).resolve()) for bundle in bundles[:2]]
    return Path("-".join([*(folder.name for folder in folders if folder), "report.html"]))
