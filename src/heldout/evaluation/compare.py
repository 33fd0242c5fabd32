"""Compare two or more models on the same rows."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations
from pathlib import Path
from typing import Any, Literal

import attrs
import numpy as np
from attrs import validators as check

from heldout.evaluation.align import Side
from heldout.evaluation.comparable import shared_metrics, shared_targets, targets_by_key
from heldout.evaluation.result import Evaluation
from heldout.kernel.metric import Metric
from heldout.kernel.results import Difference
from heldout.kernel.target import Target
from heldout.measure.differences import differences
from heldout.measure.intervals import holm
from heldout.review.baselines import verdict_on
from heldout.review.comparison import Comparison, Contrast, Pair
from heldout.review.document import Gate
from heldout.review.gates import Requirement, check_field, find_keys, names_slice, parse_gate
from heldout.review.measures import plain
from heldout.review.phrases import RELATION
from heldout.review.sample import FEWEST_UNITS
from heldout.support import limits
from heldout.support.errors import InputError, listing
from heldout.support.option import POSITIVE_SHARE, option
from heldout.support.progress import track
from heldout.support.structuring import structure
from heldout.support.wording import chance, number, span

Model = Evaluation | str | Path
Gaps = dict[tuple[str, str], dict[str, Difference]]


@attrs.frozen(kw_only=True)
class CompareOptions:
    metric: tuple[str, ...] = option("Compare only this metric, or one value: recall[a].", ())
    require: tuple[str, ...] = option(
        "A gate on the first model minus each other, such as 'accuracy.low > -0.02'.", ()
    )
    level: float | None = option(
        "Confidence level. By default, the first model's.",
        None,
        validator=check.optional(POSITIVE_SHARE),
    )
    interval: Literal["auto", "bootstrap"] = option("How to make intervals and tests.", "auto")
    draws: int = option("Bootstrap draws.", 1000, validator=[check.ge(2), check.le(limits.DRAWS)])
    seed: int = option("Seed of the bootstrap.", 0, validator=check.ge(0))


def name_models(models: Sequence[Model], names: Sequence[str] | None) -> dict[str, Model]:
    """By default a bundle is named by its folder, and any other model by its place."""
    if len(models) < 2 or not all(isinstance(model, Model) for model in models):
        raise InputError("compare needs two or more evaluations or bundles, each as an argument.")
    if names is None:
        paths = [None if isinstance(model, Evaluation) else Path(model) for model in models]
        short = [(path and path.name) or f"model {at}" for at, path in enumerate(paths, 1)]
        long = [str(path or name) for path, name in zip(paths, short, strict=True)]
        numbered = [f"{name} ({at})" for at, name in enumerate(short, 1)]
        names = next(own for own in (short, long, numbered) if len(set(own)) == len(own))
    if isinstance(names, str) or not len(set(names)) == len(names) == len(models):
        raise InputError(f"names must hold {len(models)} different names, one for each model.")
    return dict(zip(map(str, names), models, strict=True))


def compare_evaluations(models: Mapping[str, Evaluation], given: Mapping[str, Any]) -> Comparison:
    options = structure({k: v for k, v in given.items() if v is not None}, CompareOptions)
    gates = list(map(_parse_gate, options.require))
    if len(tasks := {evaluation.task for evaluation in models.values()}) > 1:
        raise InputError(f"These are results of different tasks: {listing(sorted(tasks))}.")
    if in_parts := [name for name, one in models.items() if one.config.in_parts]:
        raise InputError(
            f"A comparison needs all rows at once, and {listing(in_parts)} came from a table in "
            "parts. Evaluate the predictions from a single file or a frame, and compare that."
        )
    first = next(iter(models.values()))
    level = options.level or first.summary.level
    ready = {name: evaluation.prepared() for name, evaluation in models.items()}
    by_id = all(one.design.ids is not None for one in ready.values())
    with np.errstate(all="ignore"):
        targets = list(shared_targets(ready, by_id))
        metrics = shared_metrics(ready, targets, options.metric)
        owners = targets_by_key(targets, metrics)
        named = [_gated_keys(gate, owners) for gate in gates]
        gaps = _differences(targets, metrics, attrs.evolve(options, level=level))
    pairs = tuple(_adjusted(gaps, metrics, models, level))
    with_first, headline = pairs[: len(models) - 1], _headline(targets[0][0], pairs[0])
    return Comparison(
        task=first.task,
        models=tuple(models),
        rows=first.rows,
        units=first.units,
        aligned_by="id" if by_id else "position",
        level=level,
        headline=headline,
        verdict=" ".join(_sentence(pair, headline, level) for pair in with_first),
        metrics={
            name: {key: one.metrics[key] for key in metrics if key in one.metrics}
            for name, one in models.items()
        },
        differences=pairs[0].differences,
        pairs=pairs,
        adjustment="holm" if len(pairs) > 1 else None,
        gates=tuple(_decide(*gate, with_first) for gate in zip(gates, named, strict=True)),
        notes=tuple(_notes(models, metrics, options)),
    )


def _parse_gate(expression: str) -> Requirement:
    gate = parse_gate(expression)
    if gate.source == "vs_baseline":
        raise gate.error("a comparison has no baselines. Give this gate to evaluate.")
    check_field(gate, "difference")
    return gate


def _gated_keys(gate: Requirement, owners: Mapping[str, Target]) -> list[str]:
    if names_slice(gate.subject, owners):
        raise gate.error("a comparison has no slices. Compare evaluations of that slice's rows.")
    return find_keys(gate, gate.subject, owners)


def _decide(gate: Requirement, keys: Sequence[str], pairs: Sequence[Pair]) -> Gate:
    return gate.decide(
        (f"{key} of {pair.first} minus {pair.second}", getattr(gap, gate.field), gap.reason)
        for pair in pairs
        for key in keys
        for gap in [pair.differences[key]]
    )


def _differences(
    targets: Sequence[Sequence[Side]], metrics: Mapping[str, Metric], options: CompareOptions
) -> Gaps:
    gaps: Gaps = {}
    settings = {name: getattr(options, name) for name in ("level", "interval", "draws", "seed")}
    wanted = list(dict.fromkeys(metrics.values()))
    for sides in track(targets, "Comparing", len(targets)):
        plan = attrs.evolve(sides[0].test.plan(sides[0].ready.options), **settings)
        for one, other in combinations(sides, 2):
            folds = one.ranking_folds, other.ranking_folds
            found = differences(one.test.target, other.test.target, wanted, plan, folds)
            gaps.setdefault((one.model, other.model), {}).update(found)
        for side in sides:
            side.test.target.forget()
    return gaps


def _adjusted(
    gaps: Gaps, metrics: Mapping[str, Metric], models: Mapping[str, Evaluation], level: float
) -> Iterator[Pair]:
    """Holm's adjustment takes each metric's pairs as one family."""
    contrasts: list[dict[str, Contrast]] = [{} for _ in gaps]
    lacking = Difference(None, reason="one of the two has no such value")
    for key, metric in metrics.items():
        found = [own.get(key, lacking) for own in gaps.values()]
        adjusted = holm(np.array([gap.p_value for gap in found], float))
        for (first, _), gap, p_value, own in zip(gaps, found, adjusted, contrasts, strict=True):
            final = attrs.evolve(gap, p_value=plain(p_value))
            own[key] = Contrast(
                **attrs.asdict(final),
                unadjusted_p_value=gap.p_value,
                verdict=verdict_on(
                    metric, final, level, models[first].metrics.get(key, gap).value or 0
                ),
            )
    for (first, second), own in zip(gaps, contrasts, strict=True):
        yield Pair(first=first, second=second, differences=own)


def _headline(side: Side, pair: Pair) -> str:
    preferred = map(side.test.target.key, side.ready.task.headline)
    keys = [key for key in preferred if key in pair.differences] or list(pair.differences)
    return next((key for key in keys if pair.differences[key].verdict), keys[0])


def _sentence(pair: Pair, key: str, level: float) -> str:
    gap = pair.differences[key]
    if gap.verdict is None:
        why = gap.reason or "it has no better direction"
        return f"No verdict on {pair.first} against {pair.second} by {key} ({why})."
    return (
        f"{pair.first} is {RELATION[gap.verdict]} {pair.second} on {key}: the difference is "
        f"{number(gap.value)} ({level * 100:g}% CI {span(gap.low, gap.high)}, "
        f"p {chance(gap.p_value)})."
    )


def _notes(
    models: Mapping[str, Evaluation],
    metrics: Mapping[str, Metric],
    options: CompareOptions,
) -> Iterator[str]:
    first = next(iter(models.values()))
    yield (
        "The tests compare these fixed predictions, not the methods that made them: "
        "they leave out the variation from training."
    )
    if len(models) > 2:
        yield "For each metric, p-values are Holm-adjusted over all pairs. Intervals are not."
    if first.units < FEWEST_UNITS:
        yield f"There are only {first.units} independent units, too few to bear a claim."
    for name, one in models.items():
        if one.leakage.status == "allowed":
            yield f"{name} was evaluated with leakage allowed, so its values are likely too good."
    if not options.metric and (left := _left_out(models, metrics)):
        yield f"Not compared, as counts or as not defined alike for every model: {listing(left)}."


def _left_out(models: Mapping[str, Evaluation], metrics: Mapping[str, Metric]) -> list[str]:
    """Whole metrics by name, and then the single values that every model has."""
    compared = {metric.name for metric in metrics.values()}
    names = {key: key.partition("[")[0] for one in models.values() for key in one.metrics}
    whole = [name for name in dict.fromkeys(names.values()) if name not in compared]
    return whole + [
        key
        for key, name in names.items()
        if name in compared and key not in metrics
        if all(key in one.metrics for one in models.values())
    ]
