"""Survey every study of tests/atlas, print what docs/statistics.md states, and draw its picture.

    python tests/benchmarks/atlas_of_coverage.py [RUNS [FOLDER]]

The other methods get a quarter of the runs, and studies with refits a fifth.
The folder gets atlas.png, and atlas.csv with each interval's misses, withheld share and width.
"""

import sys
from functools import partial
from multiprocessing import Pool
from pathlib import Path

import pandas as pd

from heldout import drawing

sys.path.insert(0, str(Path(__file__).parent.parent))
from atlas.false_alarms import false_alarms
from atlas.studies import STUDIES
from atlas.survey import survey
from atlas.trained import REFITTED, TRAINED, survey_trained

METHODS = {"auto": "default", "classical": "classical", "bootstrap": "percentile bootstrap of rows"}


def picture(table):
    names = list(dict.fromkeys(table["study"]))
    size = (2.3, 0.14 * len(names))
    figure, each = drawing.panels(len(METHODS), size=size, left=0.15, right=0.05)
    figure.set_figwidth(figure.get_figwidth() + 3.2)
    for place, (axes, (method, title)) in enumerate(zip(each, METHODS.items(), strict=True)):
        rows, box = table[table["interval"] == method], axes.get_position()
        axes.set_position((0.31 + 0.23 * place, box.y0, 0.21, box.height))
        axes.axvline(95, **drawing.GUIDE)
        colours = [drawing.ORANGE if x < 93 else drawing.BLUE for x in rows["coverage"]]
        places = rows["study"].map(names.index)
        axes.scatter(rows["coverage"].clip(70), places, 7, colours, alpha=0.6, linewidths=0)
        axes.set(xlim=(69, 101), ylim=(len(names), -1), title=title, xlabel="Coverage, %")
        axes.set_yticks(range(len(names)), [""] * len(names) if place else names, size=7)
    return figure


def _print_trained(held, fired, method):
    coverage = held.set_index("metric")["coverage"]
    print(
        f"| {held['study'][0]} | {METHODS[method]} | {coverage.median():.1f}% | "
        f"{coverage.min():.1f}% ({coverage.idxmin()}) | {fired['rate'].median():.1f}% | "
        f"{fired['rate'].max():.1f}% |"
    )


if __name__ == "__main__":
    runs, folder = int([*sys.argv[1:], 1000][0]), Path([*sys.argv[2:], "."][0])
    small = (
        "classification, 30 rows",
        "regression, 30 rows",
        "10 equal units",
        "10 readers",
        "in a row",
    )
    plain = [x for x in STUDIES if x.paired or x.name.endswith(small)]
    with Pool() as pool:
        table = pd.concat(
            part.assign(interval=method)
            for method in METHODS
            for part in pool.map(
                partial(survey, runs=runs // (1 if method == "auto" else 4), interval=method),
                STUDIES,
                1,
            )
        )
        alarms = pd.concat(pool.map(partial(false_alarms, runs=runs), plain, 1))
        for studies, method, count in (
            (TRAINED, "classical", runs),
            (TRAINED, "auto", runs),
            (REFITTED, "auto", runs // 5),
        ):
            surveyed = pool.map(partial(survey_trained, runs=count, interval=method), studies, 1)
            for held, fired in surveyed:
                _print_trained(held, fired, method)
            table = pd.concat([table, *(held.assign(interval=method) for held, _ in surveyed)])
    table.to_csv(folder / "atlas.csv", index=False)
    with drawing.style():
        picture(table).savefig(folder / "atlas.png", dpi=100)
    table = table[table["study"].isin([study.name for study in STUDIES])]
    print("| Intervals | Pairs | Median | Lowest | Under 93% | Under 90% | Most withheld |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for method, rows in table[table["units"] >= 10].groupby("interval", sort=False):
        held = rows["coverage"].dropna()
        print(
            f"| {METHODS[method]} | {len(rows)} | {held.median():.1f}% | {held.min():.1f}% | "
            f"{(held < 93).sum()} | {(held < 90).sum()} | {rows['withheld'].max():.0f}% |"
        )
    print(table.query("interval == 'auto' and (coverage < 93 or withheld > 5)").to_string())
    print(f"{len(alarms)} tests of nothing; the most often fired:")
    print(alarms.nlargest(8, "rate").to_string())
