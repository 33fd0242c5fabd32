"""Find the targets and metrics on which several evaluations can be compared."""

from collections.abc import Iterator, Mapping, Sequence

from heldout.evaluation.align import Side, align
from heldout.evaluation.prepare import Prepared
from heldout.kernel.metric import Metric
from heldout.kernel.target import Target
from heldout.support.errors import InputError, suggest


def shared_targets(ready: Mapping[str, Prepared], by_id: bool) -> Iterator[list[Side]]:
    """Each target or variant that all models have, with their rows in one order."""
    owned = [{(t.name, t.variant): t for t in one.targets} for one in ready.values()]
    shared = [name for name in owned[0] if all(name in own for own in owned)]
    if not shared:
        raise InputError("The models have no target in common. Give their targets the same names.")
    for name in shared:
        sides = [
            Side(model, one, one.select(own[name]))
            for (model, one), own in zip(ready.items(), owned, strict=True)
        ]
        if not any(side.test.target.rows for side in sides):
            continue
        try:
            aligned = [align(sides[0], side, by_id) for side in sides[1:]]
        except InputError:
            # A variant may differ where its main target agrees, as under another normalisation.
            if name[1] and (name[0], "") in shared:
                continue
            raise
        yield [sides[0], *aligned]


def shared_metrics(
    ready: Mapping[str, Prepared], targets: Sequence[Sequence[Side]], wanted: Sequence[str]
) -> dict[str, Metric]:
    """By key, the metrics that every model was evaluated with."""
    first, *others = (one.metrics() for one in ready.values())
    shared = {
        key: metric
        for sides in targets
        for metric in first
        if metric.interval
        and all(metric in own for own in others)
        and _means_one_thing(metric, [side.test.target for side in sides])
        for key in metric.keys(sides[0].test.target)
    }
    if not shared:
        raise InputError(
            "The models have no metric in common. Evaluate them with the same options."
        )
    return _chosen(shared, wanted) if wanted else shared


def _means_one_thing(metric: Metric, targets: Sequence[Target]) -> bool:
    """It applies to every model, and settings such as a horizon do not change what it estimates."""
    unlike = metric.defined_by and metric.differing_fact(targets)
    return all(map(metric.applies_to, targets)) and not unlike


def _chosen(shared: Mapping[str, Metric], wanted: Sequence[str]) -> dict[str, Metric]:
    """A metric's name stands for all its values, and a key such as recall[a] for that one."""
    keys = set[str]()
    for name in wanted:
        names = {key: key if "[" in name else metric.name for key, metric in shared.items()}
        found = {key for key, own in names.items() if own.casefold() == name.strip().casefold()}
        if not found:
            choices = suggest(name, sorted(set(names.values())))
            raise InputError(f"Not every model has the metric {name!r}, defined alike. {choices}")
        keys |= found
    return {key: metric for key, metric in shared.items() if key in keys}


def targets_by_key(
    targets: Sequence[Sequence[Side]], metrics: Mapping[str, Metric]
) -> dict[str, Target]:
    return {
        key: target
        for target in (sides[0].test.target for sides in targets)
        for metric in dict.fromkeys(metrics.values())
        if metric.applies_to(target)
        for key in metric.keys(target)
        if key in metrics
    }
