"""The report's tables of metrics."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from heldout.evaluation.documents import Summary
from heldout.kernel.key import Key
from heldout.kernel.results import Estimate
from heldout.report.blocks import MOST_ROWS, Block, Cell, Grid, Stacked, Text, rest
from heldout.support.errors import listing
from heldout.support.wording import chance, number, span

_MOST_COLUMNS = 6
_MOST_TABLES = 8
_MOST_UNFOLDED = 25
_MOST_REASONS = 10
ByLabel = dict[Key, dict[str, Estimate]]


def interval_name(level: float) -> str:
    return f"{level * 100:g}% interval"


def metric_blocks(summary: Summary) -> Iterator[Block]:
    by_label: ByLabel = defaultdict(dict)
    for text, key in summary.keys.items():
        of = Key("", (), key.target, key.label, key.variant)
        by_label[of][str(Key(key.name, key.parameters))] = summary.metrics[text]
    if plain := by_label.pop(Key(""), None):
        yield _plain(plain, summary.level)
    grids = list(_labelled(by_label, summary.level, first=not plain))
    yield from grids[:_MOST_TABLES]
    if note := rest(_MOST_TABLES, len(grids), "tables", "metrics.csv"):
        yield Text(note, "soft")
    yield from _reasons({x: summary.metrics[x] for x, key in summary.keys.items() if key.qualifier})
    if summary.differences:
        yield _differences(summary)
    if summary.interval != "none":
        yield Text(summary.interval_note, "soft")


def _plain(estimates: Mapping[str, Estimate], level: float) -> Grid:
    rows = [
        [
            name,
            _value(x),
            span(x.low, x.high),
            x.reason or x.method or "",
            f"±{x.error_bound:.1g}" if x.error_bound else "",
        ]
        for name, x in list(estimates.items())[:MOST_ROWS]
    ]
    header = ["Metric", "Value", interval_name(level), "Method", "Computed in parts, to"]
    note = rest(len(rows), len(estimates), "metrics", "metrics.csv")
    return Grid(header, rows, [1, 2, 4], note=note).without_empty_columns()


def _labelled(by_label: ByLabel, level: float, *, first: bool) -> Iterator[Grid]:
    """Values per class, target, horizon or variant. Labels with the same metrics share a table."""
    alike = defaultdict[tuple[tuple[str, ...], str], list[Key]](list)
    for label, estimates in by_label.items():
        alike[tuple(estimates), label.variant].append(label)
    for (names, variant), labels in alike.items():
        title = _title(labels, variant)
        if len(labels) <= _MOST_COLUMNS < len(names):
            rows = [[name, *(_cell(by_label[x][name]) for x in labels)] for name in names]
            header, numbers = ["Metric", *(x.qualifier for x in labels)], range(1, len(labels) + 1)
            yield Grid(header, rows, numbers, title, _beneath(level), folded=not first)
        else:
            for start in range(0, len(names), _MOST_COLUMNS):
                some = names[start : start + _MOST_COLUMNS]
                rows = [
                    [x.qualifier, *(_cell(by_label[x][n]) for n in some)]
                    for x in labels[:MOST_ROWS]
                ]
                yield Grid(
                    ["", *some],
                    rows,
                    range(1, len(some) + 1),
                    title if some == names else f"{title}: {', '.join(some)}",
                    f"{_beneath(level)} {rest(len(rows), len(labels), 'rows', 'metrics.csv')}",
                    folded=bool(variant) or start > 0 or len(rows) > _MOST_UNFOLDED,
                )
        first = False


def _title(labels: list[Key], variant: str) -> str:
    if not any(named := [label._replace(variant="").qualifier for label in labels[:4]]):
        return f"The variant {variant}"
    separator = "; " if any("," in name for name in named) else ", "
    more = f" and {len(labels) - 4:,} more" * (len(labels) > 4)
    return f"For {separator.join(named)}{more}" + f" ({variant})" * bool(variant)


def _value(estimate: Estimate) -> str:
    if estimate.value is None:
        return "undefined"
    counted = not (estimate.method or estimate.reason) and estimate.value == round(estimate.value)
    return (
        f"{estimate.value:,.0f}"
        if counted and abs(estimate.value) < 1e15
        else number(estimate.value)
    )


def _beneath(level: float) -> str:
    return f"Beneath each value is its {interval_name(level)}, where it has one."


def _cell(estimate: Estimate) -> Cell:
    if estimate.value is None:
        return "undefined"
    return Stacked(_value(estimate), span(estimate.low, estimate.high))


def _reasons(estimates: Mapping[str, Estimate]) -> Iterator[Grid]:
    keys = defaultdict[str, list[str]](list)
    for key, estimate in estimates.items():
        if estimate.reason:
            keys[estimate.reason].append(key)
    if rows := [[listing(keys[reason], 4), reason] for reason in list(keys)[:_MOST_REASONS]]:
        note = rest(len(rows), len(keys), "reasons", "metrics.csv")
        title = "Why some values or intervals are undefined"
        yield Grid(["Metrics", "Reason"], rows, title=title, note=note, folded=True)


def _differences(summary: Summary) -> Grid:
    same = [key for key, x in summary.differences.items() if x.value == 0 and not (x.low or x.high)]
    changed = [(key, x) for key, x in summary.differences.items() if key not in same]
    rows = [
        [
            key,
            number(summary.metrics[key].value) if key in summary.metrics else "",
            number(x.value),
            span(x.low, x.high),
            chance(x.p_value),
            x.reason or x.method or "",
        ]
        for key, x in changed[:MOST_ROWS]
    ]
    return Grid(
        ["Variant", "Its value", "Main − variant", interval_name(summary.level), "p", "Method"],
        rows,
        [1, 2, 3, 4],
        "Paired differences from each variant",
        f"No difference at all: {listing(same, 12)}. " * bool(same)
        + rest(len(rows), len(changed), "differences", "summary.json"),
        folded=len(rows) > _MOST_UNFOLDED,
    ).without_empty_columns()
