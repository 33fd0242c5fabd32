"""Each metric is a value for a case and structure, averaged over the cases that have it."""

from collections.abc import Callable
from functools import partial

import attrs
import numpy as np
from attrs import validators as check

from heldout.plugin import Array, Metric, Target, Traits, option

Values = Callable[[Target], Array]
"""Gives cases × structures. Where neither mask has the structure, the value is not used."""


@attrs.frozen
class Tolerance:
    tolerance: float = option("The distance that counts as right.", validator=check.ge(0))


EXAMPLE = Tolerance(1.0)


def present(cases: Target) -> Array:
    return np.asarray(cases["true_size"] + cases["predicted_size"] > 0, float)


def dice(cases: Target) -> Array:
    sizes = cases["true_size"] + cases["predicted_size"]
    return np.asarray(2 * cases["overlap"] / np.where(sizes > 0, sizes, np.nan))


def iou(cases: Target) -> Array:
    union = cases["true_size"] + cases["predicted_size"] - cases["overlap"]
    return np.asarray(cases["overlap"] / np.where(union > 0, union, np.nan))


def _of_structures(values: Values, cases: Target) -> Array:
    return np.where(cases.cached(present) > 0, values(cases), 0)


def of_cases(values: Values, cases: Target) -> Array:
    """Each case's mean over its structures, and 0 where it has none."""
    structures = cases.cached(present).sum(axis=1)
    return np.asarray(_of_structures(values, cases).sum(axis=1) / np.maximum(structures, 1))


def any_present(cases: Target) -> Array:
    return np.asarray(cases.cached(present).max(axis=1))


def _per_case(values: Values, each: bool) -> tuple[Values, Values]:
    """The tallies of a mean: for each structure, or of the cases' own means."""
    if each:
        return partial(_of_structures, values), present
    return partial(of_cases, values), any_present


def _described(about: str, each: bool) -> Traits:
    traits: Traits = {"task": "segmentation", "defined_by": ("scope",)}
    if each:
        traits |= {"per": "classes", "undefined": "no mask has this structure"}
        traits["description"] = f"For each structure, the mean over cases of {about}."
    else:
        traits["undefined"] = "no mask has any structure"
        traits["description"] = (
            f"The mean over each case's structures, then over cases, of {about}."
        )
    return traits


def _share(name: str, values: Values, about: str, needs: str, each: bool) -> Metric:
    missed_case = (0, 1)
    traits: Traits = {"better": "higher", "range": (0, 1), "needs": (needs,)}
    traits |= {"outcomes": [missed_case], **_described(about, each)}
    return Metric.from_totals(name, np.divide, *_per_case(values, each), **traits)


def _mean_distance(total: Array, cases: Array, diagonals: Array, more_missed: Array) -> Array:
    """No real case adds to `more_missed`. An interval does, to ask what one more miss would do."""
    return np.asarray((total + more_missed * diagonals / cases) / (cases + more_missed))


def _distance(name: str, about: str, each: bool) -> Metric:
    total, cases = _per_case(lambda cases: cases[name], each)
    diagonals, _ = _per_case(lambda cases: cases["diagonal"][:, None], each)
    missed_case = (0, 0, 0, 1)
    traits: Traits = {"better": "lower", "range": (0, np.inf), "needs": (name,)}
    traits |= {"outcomes": [missed_case], "rare_failures": True, **_described(about, each)}
    tallies = total, cases, diagonals, lambda rows: 0 * rows.cached(cases)
    return Metric.from_totals(name, _mean_distance, *tallies, **traits)


def _surface_dice(each: bool, chosen: Tolerance) -> Metric:
    def values(cases: Target) -> Array:
        return np.asarray(cases["within"][..., cases["tolerances"].index(chosen.tolerance)])

    about = "the share of both surfaces that lies within the tolerance of the other"
    return _share("surface_dice", values, about, "within", each)


METRICS = [
    metric
    for each in (False, True)
    for metric in (
        _share("dice", dice, "twice the overlap over the sum of the sizes", "overlap", each),
        _share("iou", iou, "the overlap over the union", "overlap", each),
        _distance("hausdorff95", "the 95th percentile of the distances between surfaces", each),
        _distance("surface_distance", "the mean distance between surfaces", each),
        Metric.with_parameters(partial(_surface_dice, each), EXAMPLE),
    )
]
