"""The page and the figures of a comparison."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from heldout import drawing
from heldout.kernel.key import Key
from heldout.report.blocks import (
    MOST_ROWS,
    Block,
    Bullets,
    Cell,
    Grid,
    Page,
    Stacked,
    State,
    Tile,
    pictures,
    rest,
)
from heldout.report.metrics import interval_name
from heldout.report.review import gate_blocks
from heldout.review.comparison import Comparison, Contrast, Pair
from heldout.support.wording import chance, number, span

_MOST_DRAWN = 24
_MOST_PAIRS = 10


def comparison_page(comparison: Comparison) -> Page:
    tiles = []
    if (key := comparison.headline) is not None:
        for model in comparison.models[:4]:
            estimate = comparison.metrics[model][key]
            tiles.append(
                Tile(f"{model}: {key}", number(estimate.value), span(estimate.low, estimate.high))
            )
    tiles.append(Tile("Rows", f"{comparison.rows:,}", f"in {comparison.units:,} units"))
    adjusted = " p-values are Holm-adjusted over the pairs." * bool(comparison.adjustment)
    return Page(
        title=f"Comparison of {len(comparison.models)} {comparison.task} models",
        subtitle=f"On the same rows, aligned by {comparison.aligned_by}.{adjusted}",
        verdict=comparison.verdict,
        tiles=tiles,
        sections={
            "Gates": list(gate_blocks(comparison.gates)),
            "Figures": list(pictures(partial(comparison_figures, comparison))),
            "Differences": list(_tables(comparison)),
            "Notes": [Bullets(comparison.notes)] if comparison.notes else [],
        },
    )


def _tables(comparison: Comparison) -> Iterator[Block]:
    for position, pair in enumerate(comparison.pairs[:_MOST_PAIRS]):
        title = f"{pair.first} minus {pair.second}"
        plain = _leading(pair)
        others = [key for key in pair.differences if key not in plain]
        yield _table(comparison, pair, plain, title, folded=position > 2)
        if others:
            yield _table(comparison, pair, others, f"{title}: further values", folded=True)
    if note := rest(_MOST_PAIRS, len(comparison.pairs), "pairs", "heldout compare --json"):
        yield Bullets([note])


def _leading(pair: Pair) -> list[str]:
    """Values per class or variant come second, unless they are all there is."""
    return [key for key in pair.differences if not Key.parse(key).qualifier] or list(
        pair.differences
    )


def _table(comparison: Comparison, pair: Pair, keys: list[str], title: str, folded: bool) -> Grid:
    rows: list[list[Cell]] = []
    for key in keys[:MOST_ROWS]:
        x = pair.differences[key]
        estimates = (comparison.metrics[model].get(key) for model in (pair.first, pair.second))
        rows.append(
            [
                key,
                *(number(estimate.value if estimate else None) for estimate in estimates),
                Stacked.estimate(x.value, x.low, x.high),
                chance(x.p_value),
                State(x.verdict) if x.verdict else "",
                x.reason or x.method or "",
            ]
        )
    return Grid(
        ["Metric", pair.first, pair.second, "Difference", "p", "The first is", "Method"],
        rows,
        [1, 2, 3, 4],
        title,
        f"Beneath each difference is its {interval_name(comparison.level)}. "
        + rest(len(rows), len(keys), "metrics", "heldout compare --json"),
        folded,
    ).without_empty_columns()


def comparison_figures(comparison: Comparison) -> dict[str, Figure]:
    drawn, key = {}, comparison.headline
    caption = f"Each line is a {interval_name(comparison.level)} of a paired difference."
    caption += " Better and worse describe the first model."
    if len(comparison.pairs) > 1 and key is not None:
        gaps = {f"{x.first} − {x.second}": x.differences[key] for x in comparison.pairs}
        drawn[f"Differences in {key}"] = drawing.forest(
            _frame(gaps), "First − second", caption + _cut(gaps, "pairs"), guide=0
        )
    pair = comparison.pairs[0]
    gaps = {k: x for k in _leading(pair) if (x := pair.differences[k]).value is not None}
    if len(gaps) > _MOST_DRAWN:  # metrics that did not move must not crowd out those that did
        gaps = dict(sorted(gaps.items(), key=lambda item: item[1].value == 0))
    if gaps:
        rows = _frame(gaps)
        reach = rows[["value", "low", "high"]].abs().max(axis=1).to_numpy()
        # Metrics in different units cannot share an axis: the largest would flatten the others.
        unlike = reach.max() > 10 * np.median(reach)
        measure = f"{pair.first} − {pair.second}"
        if unlike:
            measure, rows["scale"] = (
                "First − second, each on its own scale",
                np.where(reach, reach, 1),
            )
            caption += f" The first is {pair.first}, and the second {pair.second}."
        drawn["Paired differences"] = drawing.forest(
            rows, measure, caption + _cut(gaps, "metrics"), guide=0
        )
    return drawn


def _cut(gaps: dict[str, Contrast], what: str) -> str:
    return drawing.shown(_MOST_DRAWN, len(gaps), what)


def _frame(gaps: dict[str, Contrast]) -> pd.DataFrame:
    rows = [
        (name, x.value, x.low, x.high, x.verdict if x.verdict in ("better", "worse") else "")
        for name, x in list(gaps.items())[:_MOST_DRAWN]
    ]
    frame = pd.DataFrame(rows, columns=["label", "value", "low", "high", "note"])
    return frame.astype(dict.fromkeys(("value", "low", "high"), float))
