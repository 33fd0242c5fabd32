"""The headline metric in each slice and fold, as forest plots and tables."""

from collections.abc import Iterator

import attrs
import pandas as pd
from matplotlib.figure import Figure

from heldout import drawing
from heldout.evaluation.result import Evaluation
from heldout.kernel.key import Key
from heldout.kernel.registry import registry
from heldout.report.blocks import MOST_ROWS, Block, Cell, Grid, Stacked, Text, pictures, rest
from heldout.support.errors import InputError

_MOST_COLUMNS = 8
_MOST_DRAWN = 30
_MOST_METRICS = 4


@attrs.frozen(eq=False)
class Breakdown:
    by: str
    rows: pd.DataFrame
    """Of the tidy metrics, for the few metrics that are shown."""
    keys: list[str]
    """Those metrics. The first is drawn."""
    overall: float | None

    def figure(self) -> dict[str, Figure]:
        key = self.keys[0]
        rows = every = self.rows[self.rows["metric"] == key]
        if len(every) > _MOST_DRAWN:
            rows = every.dropna(subset="value").sort_values("value", kind="stable")
            if len(rows) > _MOST_DRAWN:
                rows = pd.concat([rows.head(_MOST_DRAWN // 2), rows.tail(_MOST_DRAWN // 2)])
            rows = rows if len(rows) else every.head(_MOST_DRAWN)
        sizes = zip(rows["rows"], rows["units"], strict=True)
        notes = [f"{n:,} rows" + f", {units:,} units" * (units != n) for n, units in sizes]
        caption = "The dashed line is the overall value." * (self.overall is not None)
        caption += drawing.shown(len(rows), len(every), "groups, the lowest and the highest")
        rows = rows.assign(label=rows["group"], note=notes)
        return {f"{key} by {self.by}": drawing.forest(rows, key, caption, self.overall)}

    def table(self) -> Grid:
        groups = self.rows["group"].unique()
        shown = self.rows[self.rows["group"].isin(groups[:MOST_ROWS])]
        rows: dict[str, list[Cell]] = {}
        for x in shown.to_dict("records"):
            start: list[Cell] = [x["group"], f"{x['rows']:,}", f"{x['units']:,}"]
            row = rows.setdefault(x["group"], start + ["–"] * len(self.keys))
            row[3 + self.keys.index(x["metric"])] = Stacked.estimate(
                x["value"], x["low"], x["high"]
            )
        return Grid(
            [self.by, "Rows", "Units", *self.keys],
            list(rows.values()),
            range(1, 3 + len(self.keys)),
            f"Table by {self.by}",
            rest(len(rows), len(groups), "groups", "metrics.csv"),
            folded=True,
        )


def breakdowns(evaluation: Evaluation) -> list[Breakdown]:
    """One for each `by` column, and one for the folds."""
    table = evaluation.tables.get("metrics")
    if table is None or not len(table):
        return []
    keys = _leading_metrics(evaluation)
    scored = table["split"] == table["split"].iloc[0]
    table = table[scored & (table["scope"] != "overall") & table["metric"].isin(keys)]
    tables = []
    for (scope, by), rows in table.groupby(["scope", "by"], sort=False, dropna=False):
        defined = rows.dropna(subset="value")["metric"].value_counts()
        # Slices of one class have no balanced accuracy, for one: draw what most of them do have.
        enough = [key for key in keys if defined.get(key, 0) * 2 >= max(defined, default=0)]
        ordered = list(dict.fromkeys([*enough, *keys]))
        name = "fold" if scope == "fold" else str(by)
        tables.append(Breakdown(name, rows, ordered, evaluation.metrics[ordered[0]].value))
    return tables


def _leading_metrics(evaluation: Evaluation) -> list[str]:
    try:
        preferred = list(registry().get("task", evaluation.task).headline)
    except InputError:  # a bundle is shown also without its plugin
        preferred = []
    keys, headline = evaluation.summary.keys, evaluation.summary.headline or ""
    first = keys.get(headline, Key(""))
    others = [text for text, key in keys.items() if key.name == first.name and first.qualifier]
    wanted = [headline, *others, *(str(first._replace(name=x)) for x in preferred), *keys]
    return [key for key in dict.fromkeys(wanted) if key in evaluation.metrics][:_MOST_METRICS]


def slice_blocks(evaluation: Evaluation) -> Iterator[Block]:
    every = breakdowns(evaluation)
    for breakdown in every[:_MOST_COLUMNS]:
        yield from pictures(breakdown.figure)
        yield breakdown.table()
    if note := rest(_MOST_COLUMNS, len(every), "breakdowns", "metrics.csv"):
        yield Text(note, "soft")
