"""Work out which columns belong to which target."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

import attrs

from heldout.plugin import Array, InputError, Table, listing, suggest
from heldout_regression.options import RegressionOptions

_ROLES = ("truth", "prediction", "uncertainty", "mask", "lower", "upper", "baseline", "label_error")
_HEAD = "{head}"
Reader = Callable[[str], Array]
"""Reads a column as rows × values."""


@attrs.frozen
class Columns:
    """One parameter, as one label source gives it."""

    head: str
    parameter: str
    truth: str
    prediction: str
    uncertainty: str | None = None
    mask: str | None = None
    lower: str | None = None
    upper: str | None = None
    baseline: str | None = None
    label_error: str | None = None
    position: int | None = None
    """Which column of each matrix, where the columns hold matrices."""
    lacks: str | None = None
    """A role whose pattern has no column for this target."""

    @property
    def name(self) -> str:
        return "_".join(filter(None, (self.head, self.parameter)))

    @property
    def aliases(self) -> tuple[str, ...]:
        """What an option may call it, the most specific name first."""
        return tuple(name.casefold() for name in (self.name, self.parameter, self.head) if name)


def find_columns(table: Table, options: RegressionOptions) -> list[Columns]:
    if not (options.truth and options.prediction):
        raise InputError("Name the true and the predicted values with truth and prediction.")
    if (_HEAD in options.truth) != bool(options.head):
        raise InputError(
            "head lists the label sources, and {head} in truth shows where their names go, as in "
            "'{head}_*'. Give both or neither."
        )
    heads = dict.fromkeys(options.head or [""])
    column_sets = [columns for head in heads for columns in _of_head(table, options, head)]
    _refuse_unknown("target", options.target, column_sets)
    if chosen := {name.casefold() for name in options.target}:
        column_sets = [columns for columns in column_sets if chosen.intersection(columns.aliases)]
    for columns in column_sets:
        if columns.lacks:
            raise table.error(
                f"the target {columns.name!r} has no {columns.lacks}: there is no column "
                f"{getattr(columns, columns.lacks)!r}. Add it, or choose targets with target."
            )
    if len({columns.name for columns in column_sets}) < len(column_sets):
        raise table.error("two heads and parameters join into one name. Rename a head.")
    return column_sets


def per_target(
    option: str, entries: Sequence[str], column_sets: Sequence[Columns]
) -> list[str | None]:
    """For each target, the most specific of an option's [TARGET=]SETTING entries."""
    by_name: dict[str, str] = {}
    for entry in entries:
        name = entry.rpartition("=")[0].strip().casefold()
        if by_name.setdefault(name, entry) != entry:
            raise InputError(f"{option} has both {by_name[name]!r} and {entry!r}. Keep one.")
    _refuse_unknown(option, filter(None, by_name), column_sets)
    return [next((by_name[a] for a in (*c.aliases, "") if a in by_name), None) for c in column_sets]


def _refuse_unknown(option: str, names: Iterable[str], column_sets: Sequence[Columns]) -> None:
    known = dict.fromkeys(alias for columns in column_sets for alias in columns.aliases)
    for name in names:
        if name.casefold() not in known:
            hint = suggest(name, known) if known else "Only the * of a pattern names targets."
            raise InputError(f"{option} names {name!r}, which is no target. {hint}")


def _of_head(table: Table, options: RegressionOptions, head: str) -> Iterator[Columns]:
    given = {role: getattr(options, role) for role in _ROLES}
    specs = {role: spec.replace(_HEAD, head) for role, spec in given.items() if spec}
    patterns = {role: spec for role, spec in specs.items() if "*" in spec and spec not in table}
    plain = {role: table.find(spec) for role, spec in specs.items() if role not in patterns}
    if not patterns:
        yield from _of_plain_columns(table, head, plain)
        return
    if lacking := [role for role in plain if role in ("truth", "prediction")]:
        raise InputError(
            f"{next(iter(patterns))} is a pattern, but {lacking[0]} names one column. "
            "Give both as patterns, or both as columns."
        )
    matched = _match(table, patterns, plain.values())
    # A bare * fits every column, and predictions that all heads share may outnumber one's labels.
    leading = [role for role in ("truth", "prediction") if patterns[role].strip() != "*"]
    if head and _HEAD not in given["prediction"]:
        leading = ["truth"]
    parameters = {key: star for role in leading[::-1] for key, (star, _) in matched[role].items()}
    if not parameters:
        raise InputError("The patterns of truth and prediction name no target. Make them differ.")
    for key, parameter in parameters.items():
        names = plain | {
            role: matched[role][key][1] if key in matched[role] else pattern.replace("*", parameter)
            for role, pattern in patterns.items()
        }
        lacks = next((role for role in patterns if key not in matched[role]), None)
        yield Columns(head, parameter, position=None, lacks=lacks, **names)


def _match(
    table: Table, patterns: Mapping[str, str], taken: Iterable[str]
) -> dict[str, dict[str, tuple[str, str]]]:
    """Per role and folded target, its spelling and column. The longer pattern wins a column."""
    owner = dict.fromkeys(taken, "")
    matched: dict[str, dict[str, tuple[str, str]]] = {}
    for role, pattern in sorted(patterns.items(), key=lambda pair: -len(pair[1])):
        matched[role] = {}
        for star, column in table.match(pattern).items():
            if owner.setdefault(column, pattern) != pattern:
                continue
            if (first := matched[role].setdefault(star.casefold(), (star, column))[1]) != column:
                raise table.error(f"{listing([first, column])} name one target. Rename one.")
    return matched


def _of_plain_columns(table: Table, head: str, names: Mapping[str, str]) -> list[Columns]:
    widths = {name: table.width(name) for role, name in names.items() if role != "mask"}
    if len(set(widths.values())) > 1:
        sizes = ", ".join(f"{name!r} has {width}" for name, width in widths.items())
        raise table.error(f"the numbers of values per row differ: {sizes}. Give one per target.")
    width = widths[names["truth"]]
    return [Columns(head, str(k) if width > 1 else "", position=k, **names) for k in range(width)]
