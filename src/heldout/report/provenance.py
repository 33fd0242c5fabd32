"""The report's record of where a result came from."""

import json
from collections.abc import Iterator
from typing import Any

import attrs

from heldout.evaluation.result import Evaluation
from heldout.kernel.registry import registry
from heldout.report.blocks import Block, Grid
from heldout.support.errors import InputError
from heldout.support.structuring import unstructure

_MOST_LETTERS = 400


def provenance_blocks(evaluation: Evaluation) -> Iterator[Block]:
    versions = dict.fromkeys(f"{x.distribution} {x.version}" for x in evaluation.plugins)
    rows = [[f"Input {x.name}", f"SHA-256 {x.sha256}"] for x in evaluation.inputs[:20]]
    rows += [
        ["Software", ", ".join(versions)],
        ["Plugins", ", ".join(plugin.name for plugin in evaluation.plugins)],
        ["Model", evaluation.review.algorithm or ""],
        ["Further records", ", ".join(f"{name}.json" for name in evaluation.documents)],
    ]
    yield Grid(["Record", "Value"], [row for row in rows if row[1]])
    options, defaults = evaluation.config.options, _defaults(evaluation.task)
    chosen = {k: x for k, x in options.items() if _words(x) != _words(defaults.get(k))}
    others = {k: x for k, x in options.items() if k not in chosen}
    details = {k: x for k, x in evaluation.summary.details.items() if k != "crosstab"}
    for title, header, values in (
        ("Options", "Option", chosen),
        ("Options left at their defaults", "Option", others),
        ("Details of the task", "Detail", details),
    ):
        if rows := [[name, words] for name, x in values.items() if (words := _words(x))]:
            yield Grid([header, "Value"], rows, title=title, folded=values is not chosen)


def _defaults(task: str) -> dict[str, Any]:
    try:
        fields = attrs.fields(registry().get("task", task).options)
    except InputError:  # a bundle is shown also without its plugin
        return {}
    return {x.name: unstructure(x.default) for x in fields if x.default is not attrs.NOTHING}


def _words(value: Any) -> str:
    if value is None or isinstance(value, str):
        text = value or ""
    elif isinstance(value, list | tuple):
        text = ", ".join(map(_words, value[:_MOST_LETTERS]))
    else:
        text = json.dumps(value, ensure_ascii=False, default=str)
    return text if len(text) <= _MOST_LETTERS else f"{text[:_MOST_LETTERS]}…"
