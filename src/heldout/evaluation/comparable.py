"""Bring several evaluations' rows together, and find what they can be compared on."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import attrs
import numpy as np

from heldout.evaluation.align import Side, align
from heldout.evaluation.metrics import suited_to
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
            ids = piece.table.ids(self.id_columns[at]).take(rows)
        return Side(self.models[at], ids, test)

    def pair(self, first: int, second: int, pieces: Sequence[Piece]) -> Selection:
        aligned = self.aligned(pieces)
        return attrs.evolve(
            aligned[0], target=Pair.of(aligned[first].target, aligned[second].target)
        )


def shared_targets(models: Sequence[str], each: Sequence[Prepared], source: Source) -> list[Shared]:
    owned = [{(x.name, x.variant): at for at, x in enumerate(model.targets)} for model in each]
    names = [name for name in owned[0] if all(name in model for model in owned)]
    if not names:
        raise InputError("The models have no target in common. Give their targets the same names.")
    ids = [model.options.id or "" for model in each]
    candidates = {
        name: Shared(
            models,
            numbers := [model[name] for model in owned],
            [model.targets[number] for model, number in zip(each, numbers, strict=True)],
            ids if all(ids) else None,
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


def shared_metrics(
    each: Sequence[Prepared], targets: Sequence[Shared], wanted: Sequence[str]
) -> dict[str, tuple[Key, Metric]]:
    """By the text of its key, each value that every model was evaluated with."""
    every = [target for shared in targets for target in shared.targets]
    first, *others = ([suited_to(model.task, x, every) for x in model.metrics()] for model in each)
    metrics = {
        key: metric
        for shared in targets
        for metric in first
        if metric.interval
        and all(_is_among(metric, model) for model in others)
        and _means_one_thing(metric, shared.targets)
        for key in metric.keys(shared.targets[0])
    }
    if not metrics:
        raise InputError(
            "The models have no metric in common. Evaluate them with the same options."
        )
    keys = spell(metrics)
    chosen = set(_chosen(keys, wanted)) if wanted else keys
    return {text: (key, metrics[key]) for text, key in keys.items() if text in chosen}


def _is_among(metric: Metric, others: Sequence[Metric]) -> bool:
    """A function that is given twice is wrapped twice."""
    alike = (x.function and x.title == metric.title for x in others)
    return metric in others or bool(metric.function and any(alike))


def _means_one_thing(metric: Metric, targets: Sequence[Target]) -> bool:
    """It applies to every model, and settings such as a horizon do not change what it estimates."""
    unlike = metric.defined_by and metric.differing_fact(targets)
    return all(map(metric.applies_to, targets)) and not unlike


def _chosen(keys: Mapping[str, Key], wanted: Sequence[str]) -> Iterator[str]:
    for text in wanted:
        try:
            yield from find(text, keys, whole_metrics=True)
        except InputError:
            choices = suggest(text, [*sorted({key.name for key in keys.values()}), *keys])
            raise InputError(
                f"Not every model has the metric {text!r}, defined alike. {choices}"
            ) from None
