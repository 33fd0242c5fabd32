"""Bring several evaluations' rows together, and find what they can be compared on."""

import inspect
from collections.abc import Mapping, Sequence
from functools import cache, partial
from itertools import product
from typing import Any, NamedTuple

import attrs
import numpy as np

from heldout.comparison.matching import Side, align
from heldout.design.units import numbered
from heldout.evaluation.prepare import Prepared, with_prepared
from heldout.evaluation.result import Evaluation
from heldout.evaluation.source import Piece, Source, Whole
from heldout.kernel.key import Key, find, spell
from heldout.kernel.metric import Metric
from heldout.kernel.target import Target
from heldout.measure.contrasts import Pair
from heldout.measure.merging import attempt
from heldout.measure.selection import Selection
from heldout.support.errors import InputError, NeedsAllRowsError, suggest


def together(models: Mapping[str, Evaluation], in_parts: bool) -> tuple[list[Prepared], Source]:
    """A source whose piece is a list, with the same rows of each model."""
    if not in_parts:
        each = [evaluation.prepared() for evaluation in models.values()]
        return each, Whole(each[0].design, [model.source.sample for model in each])

    def settled(prepared: Prepared) -> Prepared:
        prepared.source.add_up(lambda _: None)()  # a pass shows any class that the sample lacks
        return prepared

    jobs = (attrs.evolve(model.job(), leakage=model.leakage) for model in models.values())
    each = [with_prepared(job, settled) for job in jobs]
    first: Any = each[0].source
    return each, attrs.evolve(first, others=[model.source for model in each[1:]])


@attrs.frozen(eq=False)
class Shared:
    """A target or variant that every model has."""

    models: Sequence[str]
    numbers: Sequence[int]
    targets: Sequence[Target]
    """Each model's, for its facts."""
    id_columns: Sequence[str] | None
    observed: Sequence[str]

    def aligned(self, pieces: Sequence[Piece]) -> list[Selection]:
        """Each model's scored rows, in the order of the first's."""
        if self not in pieces[0].kept:
            first, *others = (self._side(at, piece) for at, piece in enumerate(pieces))
            aligned = [first.test, *(align(first, side, self.observed) for side in others)]
            folds: list[Any] = [own.target.fold for own in aligned]
            if pieces[0].entries is not None and not all(
                np.array_equal(folds[0], x) for x in folds
            ):
                raise NeedsAllRowsError("The models have different folds.")
            pieces[0].kept[self] = aligned
        return pieces[0].kept[self]  # type: ignore[no-any-return]

    def _side(self, at: int, piece: Piece) -> Side:
        test, ids = piece.select(self.numbers[at]), None
        if self.id_columns:
            rows = np.arange(piece.design.rows) if test.rows is None else test.rows
            column = self.id_columns[at]
            ids = (piece.table.ids(column) if column else numbered(piece.design.rows)).take(rows)
        return Side(self.models[at], ids, test)

    def own(self, model: str, pieces: Sequence[Piece]) -> Selection:
        aligned = self.aligned(pieces)
        return attrs.evolve(aligned[0], target=aligned[self.models.index(model)].target)

    def pair(self, first: str, second: str, pieces: Sequence[Piece]) -> Selection:
        one, other = (self.own(model, pieces) for model in (first, second))
        return attrs.evolve(one, target=Pair.of(one.target, other.target))

    def target(self, model: str) -> Target:
        return self.targets[self.models.index(model)]


def shared_targets(models: Sequence[str], each: Sequence[Prepared], source: Source) -> list[Shared]:
    owned = [{(x.name, x.variant): at for at, x in enumerate(model.targets)} for model in each]
    names = [name for name in owned[0] if all(name in model for model in owned)]
    if not names:
        raise InputError("The models have no target in common. Give their targets the same names.")
    # Without a truth that must agree, nothing but the units' names would show rows out of step.
    blind = not each[0].task.observed and not all(model.options.id for model in each)
    ids = [("+".join(x.options.unit) if blind else x.options.id) or "" for x in each]
    # A training run without id numbers the rows of its table, which another model may list as is.
    numbered_ = (
        x.options.id in ("row", "heldout_row") and x.options.split for x in each if x.options.id
    )
    numbers_rows = source.whole and any(ids) and all(numbered_)
    candidates = {
        name: Shared(
            models,
            numbers := [model[name] for model in owned],
            [model.targets[number] for model, number in zip(each, numbers, strict=True)],
            ids if all(ids) or numbers_rows else None,
            each[0].task.observed,
        )
        for name in names
    }
    rows = {name: source.add_up(partial(_rows, model)) for name, model in candidates.items()}
    for (target, variant), later in rows.items():
        # A variant may differ where its main target agrees, as under another normalisation.
        excused = variant and (target, "") in names and type(later()) is InputError
        if isinstance(later(), InputError) and not source.whole:
            raise NeedsAllRowsError("The parts do not hold the same rows.")
        if isinstance(error := later(), Exception) and not excused:
            raise error
    return [model for name, model in candidates.items() if isinstance(n := rows[name](), int) and n]


def _rows(shared: Shared, pieces: Sequence[Piece]) -> Any:
    return attempt(lambda: shared.aligned(pieces)[0].target.rows)


class Compared(NamedTuple):
    """One value, and the models that have it."""

    key: Key
    metric: Metric
    shared: Shared
    models: Sequence[str]


def shared_metrics(
    each: Sequence[Prepared], targets: Sequence[Shared], source: Source
) -> dict[str, Compared]:
    """By the text of its key, each value that two or more models were evaluated with."""
    owners: dict[tuple[str, str | None], tuple[Metric, list[str]]] = {}
    every = [target for shared in targets for target in shared.targets]
    for name, model in zip(targets[0].models, each, strict=True):
        forms = (model.task.form_of(metric, every) for metric in model.metrics())
        for metric in (metric for metric in forms if metric.interval):
            first, names = owners.setdefault((metric.title, metric.per), (metric, []))
            names += [name] * (metric is first or _same_function(metric.function, first.function))
    values: dict[Key, Compared] = {}
    pooled = {
        name: model.options.pool_folds if model.design.models else None
        for name, model in zip(targets[0].models, each, strict=True)
    }
    unlike = cache(lambda *about: source.add_up(partial(_unlike_arrays, *about))())
    for shared, (metric, names) in product(targets, owners.values()):
        models = [name for name in names if metric.applies_to(shared.target(name))]
        own = list(map(shared.target, models))
        # Settings such as a horizon may change what it estimates.
        if len(models) < 2 or (metric.defined_by and metric.differing_fact(own)):
            continue
        if metric.within_folds and len({pooled[name] for name in models} - {None}) > 1:
            continue
        arrays = tuple(x for x in metric.defined_by if any(x in target.arrays for target in own))
        if not (arrays and unlike(shared, tuple(models), arrays)):
            values |= {key: Compared(key, metric, shared, models) for key in metric.keys(own[0])}
    if not values:
        raise InputError(
            "The models have no metric in common. Evaluate them with the same options, "
            "such as positive and pool_folds."
        )
    return {text: values[key] for text, key in spell(values).items()}


def _unlike_arrays(
    shared: Shared, models: Sequence[str], names: Sequence[str], pieces: Sequence[Piece]
) -> int:
    first, *others = (shared.own(model, pieces).target.arrays for model in models)
    return sum(
        name not in first
        or name not in other
        or not np.allclose(first[name], other[name], 1e-9, 0, True)
        for name, other in product(names, others)
    )


def _same_function(one: Any, other: Any) -> bool:
    """A function that is given twice is wrapped twice."""

    def bare(function: Any) -> tuple[Any, str]:
        fixed = getattr(function, "args", ()), sorted(getattr(function, "keywords", {}).items())
        return inspect.unwrap(getattr(function, "func", function)), repr(fixed)

    return one is not None and bare(one) == bare(other)


def keys_named(text: str, keys: Mapping[str, Key]) -> list[str]:
    try:
        return find(text, keys, whole_metrics=True)
    except InputError:
        choices = suggest(text, [*sorted({key.name for key in keys.values()}), *keys])
        raise InputError(
            f"No two models have the metric {text!r}, defined alike. {choices} One that is not a "
            "default is added to an evaluation with also."
        ) from None
