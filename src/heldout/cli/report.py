"""heldout report BUNDLE"""

from pathlib import Path

import click

from heldout.api import compare
from heldout.bundle.find import bundle_at
from heldout.bundle.load import load
from heldout.cli.text import printable
from heldout.report.api import as_text, format_of, write_new
from heldout.support.paths import user_path


@click.command("report")
@click.argument("bundles", metavar="BUNDLE...", nargs=-1, required=True)
@click.option(
    "--format",
    "kind",
    type=click.Choice(["html", "markdown", "latex", "csv", "methods"], case_sensitive=False),
    help="Default: html, unless --out ends in .md, .tex, .csv or .txt.",
)
@click.option(
    "--out",
    metavar="FILE",
    help="A new file, or - for standard output. By default HTML goes to BUNDLE-report.html in "
    "this folder, and the others are printed.",
)
def command(bundles: tuple[str, ...], kind: str | None, out: str | None) -> None:
    """Write a bundle's report. Given several bundles, write their comparison."""
    kind = kind or format_of(Path(out or ""))
    text = as_text(compare(*bundles) if len(bundles) > 1 else load(bundles[0]), kind)
    if out == "-" or (kind != "html" and not out):
        click.echo(text.encode(), nl=False)
    else:
        path = user_path(out) if out else _default_path(bundles)
        click.echo(f"Wrote {printable(write_new(path, text))}")


def _default_path(bundles: tuple[str, ...]) -> Path:
    paths = [user_path(bundle).resolve() for bundle in bundles[:2]]
    return Path("-".join([*((bundle_at(path) or path).name for path in paths), "report.html"]))
