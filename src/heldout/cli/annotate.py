"""heldout annotate FIT POOL"""

from typing import Any

import click

from heldout.bundle.folder import new_file
from heldout.cli.flags import json_flag
from heldout.cli.predict import fit_flags, rows_in
from heldout.cli.terminal import say, show_table
from heldout.kernel.documents import to_json
from heldout.support.paths import user_path
from heldout.support.wording import number
from heldout.tables.read import read_table
from heldout.training.annotation import rank_for_annotation
from heldout.training.fit import load_fit


@click.command("annotate", params=[*fit_flags, json_flag])
@click.argument("fit")
@click.argument("pool")
@click.option("--split", help="The saved split of POOL, where FIT is a table of probabilities.")
@click.option("--probabilities", help="Their pattern or column. By default, those named so.")
@click.option("--fold", help="The split's fold whose model gave them, counting from 1.")
@click.option("--budget", default=10, show_default=True, help="How many rows to propose.")
@click.option("--seed", default=0, show_default=True, help="Seed for breaking ties.")
@click.option("--skip-held-out", is_flag=True, help="Pass over held-out rows, and count them.")
@click.option("--out", metavar="FILE", help="Save the ranking as a new JSON file.")
def command(
    fit: str,
    pool: str,
    out: str | None,
    encoding: str | None,
    wavelengths: tuple[float, ...],
    trust: tuple[str, ...],
    as_json: bool,
    **keywords: Any,
) -> None:
    """Rank the rows of POOL by the entropy of a saved fit's predictions. No label is changed."""
    loaded = read_table(fit, encoding) if keywords["split"] else load_fit(fit, trust=trust)
    ranked = rank_for_annotation(
        loaded, rows_in(pool, encoding), wavelengths=wavelengths or None, **keywords
    )
    if out:
        with new_file(user_path(out)) as path:
            path.write_bytes(to_json(ranked).encode())
    if as_json:
        click.echo(to_json(ranked), nl=False)
        return
    rows = ((rank, x.id, number(x.entropy)) for rank, x in enumerate(ranked.proposals, 1))
    show_table(["rank", "id", "entropy"], rows, right=[0, 2])
    say(
        f"{len(ranked.proposals):,} of {ranked.pool_rows:,} rows are proposed for review, and "
        f"{ranked.held_out_skipped:,} held-out rows were passed over. No label was changed."
    )
    if out:
        say(f"Saved to {out}")
