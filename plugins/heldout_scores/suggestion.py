"""Recognise a table of scores by the names of common metrics."""

import re

from heldout.plugin import Suggestion, Table, listing, named_as, numbers_in

_NAMES = {
    "higher": re.compile(
        r"(?i)(.*_)?(acc|accuracy|(is_)?correct|exact_match|em|f1|pass(ed)?|success|resolved|"
        r"dice|iou|bleu|rouge\w*|chrf|psnr|ssim|reward)(_.*)?"
    ),
    "lower": re.compile(r"(?i)(.*_)?(loss|wer|cer|perplexity|hd95|hausdorff\d*|latency)(_.*)?"),
}


def suggest(table: Table) -> Suggestion | None:
    numbers = numbers_in(table)
    named = {way: list(filter(pattern.fullmatch, numbers)) for way, pattern in _NAMES.items()}
    better, other = sorted(named, key=lambda way: not named[way])
    if not (columns := named[better]):
        return None
    rest = [name for name in table.names if name not in columns]
    outputs = any(named_as(kind, name) for kind in ("prediction", "score") for name in rest)
    # A table that also holds predictions is better scored by the task that they are for.
    found = Suggestion(3 if "filtered_resps" in table else 0.4 if outputs else 1.8)
    found.choose("score", columns if columns[1:] else columns[0], "named as a metric")
    found.choose("better", better, "as is usual for a metric of that name")
    if named[other]:
        found.unsure.append(f"Score {listing(named[other])} apart, with --better {other}.")
    return found
