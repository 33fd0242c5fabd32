"""Compare two or more models on the same rows."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import combinations
from pathlib import Path
from typing import Any, Literal

import attrs
import numpy as np
from attrs import validators as check

from heldout.evaluation.comparable import Shared, shared_metrics, shared_targets, together
from heldout.evaluation.paired import measure_paired
from heldout.evaluation.result import Evaluation
from heldout.evaluation.source import Source
from heldout.kernel.key import Key
from heldout.kernel.metric import Metric
from heldout.kernel.results import Difference, Estimate
from heldout.measure.contrasts import Pair as Both
from heldout.measure.estimates import Plan
from heldout.measure.formulas import holm
from heldout.measure.intervals.training import with_refits
from heldout.measure.results import plain
from heldout.review.baselines import verdict_on
from heldout.review.case import Refits
from heldout.review.comparison import Comparison, Contrast, Pair
from heldout.review.document import Gate
from heldout.review.gates import Requirement, check_field, find_keys, names_slice, parse_gate
from heldout.review.phrases import RELATION
from heldout.review.sample import FEWEST_UNITS
from heldout.support import limits
from heldout.support.errors import InputError, NeedsAllRowsError, listing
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
    interval: Literal["auto", "classical", "bootstrap"] = option(
        "How to make intervals and tests.", "auto"
    )
    draws: int = option("Bootstrap draws.", 1000, validator=[check.ge(2), check.le(limits.DRAWS)])
    seed: int = option("Seed of the bootstrap.", 0, validator=check.ge(0))


def name_models(models: Sequence[Any], names: Sequence[str] | None) -> dict[str, Model]:
    """By default a bundle is named by its folder, and any other model by its place."""
    if len(models) == 1 and isinstance(models[0], Mapping):
        models, names = list(models[0].values()), names or list(models[0])
    elif len(models) == 1 and isinstance(models[0], list | tuple):
        models = models[0]
    if len(models) < 2 or not all(isinstance(model, Model) for model in models):
        raise InputError(
            "compare needs two or more evaluations or bundles, as in compare(first, second) or "
            'compare({"old": first, "new": second}).'
        )
    if names is None:
        paths = [None if isinstance(model, Evaluation) else Path(model) for model in models]
        short = [(path and path.name) or f"model {at}" for at, path in enumerate(paths, 1)]
        long = [str(path or name) for path, name in zip(paths, short, strict=True)]
        numbered = [f"{name} ({at})" for at, name in enumerate(short, 1)]
        names = next(
            choice for choice in (short, long, numbered) if len(set(choice)) == len(choice)
        )
    if isinstance(names, str) or not len(set(names)) == len(names) == len(models):
        raise InputError(f"names must hold {len(models)} different names, one for each model.")
    return dict(zip(map(str, names), models, strict=True))


def compare_evaluations(models: Mapping[str, Evaluation], given: Mapping[str, Any]) -> Comparison:
    options = structure({k: v for k, v in given.items() if v is not None}, CompareOptions)
    gates = list(map(_parse_gate, options.require))
    if len(tasks := {evaluation.task for evaluation in models.values()}) > 1:
        raise InputError(f"These are results of different tasks: {listing(sorted(tasks))}.")
    sizes = {(model.rows, model.units) for model in models.values()}
    if len(sizes) == 1 and all(model.config.in_parts for model in models.values()):
        # Tables that were divided in different ways can only be matched as wholes.
        with suppress(NeedsAllRowsError):
            return _compare(models, options, gates, in_parts=True)
    return _compare(models, options, gates, in_parts=False)


@np.errstate(all="ignore")
def _compare(
    models: Mapping[str, Evaluation],
    options: CompareOptions,
    gates: Sequence[Requirement],
    in_parts: bool,
) -> Comparison:
    first = next(iter(models.values()))
    level = options.level or first.summary.level
    each, source = together(models, in_parts)
    targets = shared_targets(list(models), each, source)
    chosen = shared_metrics(each, targets, options.metric)
    keys = {text: key for text, (key, _) in chosen.items()}
    metrics = {text: metric for text, (_, metric) in chosen.items()}
    named = [_gated_keys(gate, keys) for gate in gates]
    plan = Plan(level, options.interval, options.draws, options.seed, differences=True)
    gaps = _differences(targets, keys, list(dict.fromkeys(metrics.values())), plan, source)
    if refits := _paired_refits(models):
        for one, other in gaps:
            gaps[one, other] = _of_methods(
                gaps[one, other], refits[one], refits[other], keys, level
            )
    values = {name: _values(evaluation, keys) for name, evaluation in models.items()}
    pairs = tuple(_adjusted(gaps, metrics, values, level))
    with_first = pairs[: len(models) - 1]
    leading = (x.key(name) for x in targets[0].targets for name in each[0].task.leading(x))
    headline = _headline(leading, pairs[0])
    return Comparison(
        task=first.task,
        models=tuple(models),
        rows=first.rows,
        units=first.units,
        aligned_by="id" if targets[0].id_columns else "position",
        level=level,
        headline=headline,
        verdict=" ".join(_sentence(pair, headline, level) for pair in with_first),
        metrics=values,
        differences=pairs[0].differences,
        pairs=pairs,
        adjustment="holm" if len(pairs) > 1 else None,
        gates=tuple(_decide(*gate, with_first) for gate in zip(gates, named, strict=True)),
        notes=tuple(_notes(models, keys, options)),
    )


def _parse_gate(expression: str) -> Requirement:
    gate = parse_gate(expression)
    if gate.source == "vs_baseline":
        raise gate.error("a comparison has no baselines. Give this gate to evaluate.")
    check_field(gate, "difference")
    return gate


def _gated_keys(gate: Requirement, keys: Mapping[str, Key]) -> list[str]:
    if names_slice(gate.subject, keys):
        raise gate.error("a comparison has no slices. Compare evaluations of that slice's rows.")
    return find_keys(gate, gate.subject, keys)


def _decide(gate: Requirement, keys: Sequence[str], pairs: Sequence[Pair]) -> Gate:
    return gate.decide(
        (f"{key} of {pair.first} minus {pair.second}", getattr(gap, gate.field), gap.reason)
        for pair in pairs
        for key in keys
        for gap in [pair.differences[key]]
    )


def _differences(
    targets: Sequence[Shared],
    keys: Mapping[str, Key],
    metrics: Sequence[Metric],
    plan: Plan,
    source: Source,
) -> Gaps:
    gaps: Gaps = {}
    asked, texts = [], {key: text for text, key in keys.items()}
    for shared in targets:
        for one, other in combinations(range(len(shared.models)), 2):
            both = Both.of(shared.targets[one], shared.targets[other])
            later = measure_paired(source, partial(shared.pair, one, other), both, metrics, plan)
            asked.append(((shared.models[one], shared.models[other]), later))
    for models, later in track(asked, "Comparing", len(asked)):
        by_text = {texts[key]: gap for key, gap in later().gaps.items() if key in texts}
        gaps.setdefault(models, {}).update(by_text)
    return gaps


def _paired_refits(models: Mapping[str, Evaluation]) -> dict[str, Refits]:
    """Each model's, if all were refitted on the same halves."""
    fittings = {name: model.config.fitting for name, model in models.items()}
    refits = {name: x.refits for name, x in fittings.items() if x and x.refits}
    alike = len({own.halves for own in refits.values()}) == 1
    return refits if alike and len(refits) == len(models) else {}


def _of_methods(
    gaps: Mapping[str, Difference],
    first: Refits,
    second: Refits,
    keys: Mapping[str, Key],
    level: float,
) -> dict[str, Difference]:
    widened = {}
    for text, gap in gaps.items():
        each = zip(*(x.gaps.get(keys[text].explicit(), ()) for x in (first, second)), strict=False)
        halves = [None if one is None or other is None else one - other for one, other in each]
        changes = with_refits(attrs.asdict(gap), halves, (-np.inf, np.inf), level)
        widened[text] = attrs.evolve(gap, **changes)
    return widened


def _values(evaluation: Evaluation, keys: Mapping[str, Key]) -> dict[str, Estimate]:
    by_key = {key: evaluation.metrics[text] for text, key in evaluation.summary.keys.items()}
    return {text: by_key[key] for text, key in keys.items() if key in by_key}


def _adjusted(
    gaps: Gaps,
    metrics: Mapping[str, Metric],
    values: Mapping[str, Mapping[str, Estimate]],
    level: float,
) -> Iterator[Pair]:
    """Holm's adjustment takes each metric's pairs as one family."""
    adjusted_gaps: list[dict[str, Contrast]] = [{} for _ in gaps]
    lacking = Difference(None, reason="one of the two has no such value")
    for key, metric in metrics.items():
        of_pairs = [of_pair.get(key, lacking) for of_pair in gaps.values()]
        adjusted = holm(np.array([gap.p_value for gap in of_pairs], float))
        for (first, _), gap, p_value, of_pair in zip(
            gaps, of_pairs, adjusted, adjusted_gaps, strict=True
        ):
            final = attrs.evolve(gap, p_value=plain(p_value))
            of_pair[key] = Contrast(
                **attrs.asdict(final),
                unadjusted_p_value=gap.p_value,
                verdict=verdict_on(metric, final, level, values[first].get(key, gap).value or 0),
            )
    for (first, second), of_pair in zip(gaps, adjusted_gaps, strict=True):
        yield Pair(first=first, second=second, differences=of_pair)


def _headline(preferred: Iterable[str], pair: Pair) -> str:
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
    keys: Mapping[str, Key],
    options: CompareOptions,
) -> Iterator[str]:
    first = next(iter(models.values()))
    if _paired_refits(models):
        yield "The tests marked +refits compare the methods, with the variation from training."
    else:
        yield (
            "The tests compare these predictions. To compare the methods that made them, train "
            "each with the same folds, seed and number of refits."
        )
    if len(models) > 2:
        yield "For each metric, p-values are Holm-adjusted over all pairs. Intervals are not."
    if first.units < FEWEST_UNITS:
        yield f"There are only {first.units} independent units, too few to bear a claim."
    for name, evaluation in models.items():
        if evaluation.leakage.status == "allowed":
            yield f"{name} was evaluated with leakage allowed, so its values are likely too good."
    if not options.metric and (left := _left_out(models, set(keys.values()))):
        yield f"Not compared, as counts or as not defined alike for every model: {listing(left)}."


def _left_out(models: Mapping[str, Evaluation], compared: set[Key]) -> list[str]:
    """Whole metrics by name, and then the single values that every model has."""
    names = {key.name for key in compared}
    keys = {text: key for model in models.values() for text, key in model.summary.keys.items()}
    whole = dict.fromkeys(key.name for key in keys.values() if key.name not in names)
    return [*whole] + [
        text
        for text, key in keys.items()
        if key.name in names and key not in compared
        if all(text in model.metrics for model in models.values())
    ]
