"""heldout suggest FILE"""

import json
import os
import shlex
from collections.abc import Iterator, Mapping
from typing import Any

import click

from heldout.bundle.folder import new_file
from heldout.cli.flags import json_flag
from heldout.cli.terminal import say, show_table
from heldout.cli.text import printable
from heldout.suggest.options import suggest_options
from heldout.support.paths import user_path
from heldout.tables.parts import find_parts
from heldout.tables.read import read_table


@click.command("suggest", params=[json_flag])
@click.argument("file")
@click.option("--encoding", help="That of a text file which is not in UTF-8.")
@click.option("--out", metavar="FILE", help="Write the options as a new TOML config.")
def command(file: str, encoding: str | None, out: str | None, as_json: bool) -> None:
    """Print the command that FILE seems to call for, with a reason for each choice."""
    show_suggestion(file, encoding, out, as_json)


def show_suggestion(file: str, encoding: str | None, out: str | None, as_json: bool) -> None:
    parts = find_parts(file)
    table = read_table(next(parts[0].pieces()) if parts else file, encoding)
    task, found = suggest_options(table)
    if encoding:
        found.choose("encoding", encoding, "as given")
    if parts:
        found.unsure.append("Only the first part was looked at.")
    words = ["heldout", "evaluate", task, f"./{file}" if file[:1] == "-" != file else file]
    line = shlex.join([*words, *_flags(found.options)])
    if out:
        with new_file(user_path(out)) as path:
            source = os.path.relpath(user_path(file), path.parent).replace(os.sep, "/")
            keys = {"task": task, "table": source, **found.options}
            lines = (f"{key} = {_toml(value)}\n" for key, value in keys.items())
            path.write_text("".join(lines), encoding="utf-8")
    if as_json:
        about = {"options": found.options, "reasons": found.reasons, "unsure": found.unsure}
        click.echo(json.dumps({"command": line, "task": task, **about}, indent=1))
        return
    click.echo(printable(line))
    say()
    rows = [
        (
            name,
            value
            if isinstance(value, str)
            else ", ".join(map(str, value))
            if isinstance(value, list)
            else value,
            found.reasons[name],
        )
        for name, value in found.options.items()
    ]
    show_table(["option", "value", "why"], rows)
    say()
    for doubt in found.unsure:
        say(doubt, "yellow")
    say(f"Nothing was run. Run it with heldout run {out}" if out else "Nothing was run.", "dim")


def _flags(options: Mapping[str, Any]) -> Iterator[str]:
    for name, value in options.items():
        for one in value if isinstance(value, list) else [value]:
            flag = f"--{name.replace('_', '-')}"
            yield from (
                [flag]
                if one is True
                else [f"{flag}={one}"]
                if str(one)[:1] == "-"
                else [flag, str(one)]
            )


def _toml(value: Any) -> str:
    """JSON's texts, numbers and lists are TOML's too."""
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
