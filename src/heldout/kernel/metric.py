"""The one definition of a metric, from which the engine derives everything else."""

from __future__ import annotations

import inspect
import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Literal, TypedDict, Unpack

import attrs
import numpy as np

from heldout.kernel.ranking import Ranking
from heldout.kernel.sketch import Sketch
from heldout.kernel.tally import Tally, count
from heldout.kernel.target import Target
from heldout.support.arrays import Array
from heldout.support.errors import PluginError

Direction = Literal["higher", "lower", "zero", "none"]


@attrs.frozen
class Classical:
    """A metric's own interval, used when rows are independent and unweighted."""

    method: str
    bounds: Callable[..., tuple[Array, Array, Array]]
    """(level, *totals, **given) -> (low, high, standard error)."""


class Traits(TypedDict, total=False):
    """The keywords that every constructor of a Metric takes."""

    task: str
    better: Direction
    range: tuple[float, float]
    needs: Sequence[str]
    defined_by: Sequence[str]
    per: str
    undefined: str | Callable[..., str]
    given: Sequence[str]
    classical: Classical | Literal["binomial", "t"]
    interval: bool
    within_folds: bool
    threads: bool
    in_parts: Sketch
    description: str


@attrs.frozen(eq=False, kw_only=True)
class Metric:
    """Build one with `mean_of`, `share_of`, `from_totals`, `from_ranking` or `from_function`."""

    name: str = attrs.field(validator=attrs.validators.matches_re(r"[A-Za-z_]\w*"))
    task: str
    better: Direction = attrs.field(
        validator=attrs.validators.in_(("higher", "lower", "zero", "none"))
    )
    range: tuple[float, float] = (-math.inf, math.inf)
    """Sets the scale of the interval: logit between two bounds, log above one."""
    needs: Sequence[str] = ()
    """The arrays and facts without which the metric does not apply."""
    defined_by: Sequence[str] = ()
    """Facts that change what is estimated. Models are compared only where these agree."""
    per: str | None = None
    """A fact that lists labels, for a metric with one value per class or horizon."""
    undefined: str | Callable[..., str] = "its formula has no finite value for these rows"
    """The reason for a NaN; a function gets the target and the totals."""
    interval: bool = True
    """False for counts, which describe the table and estimate nothing."""
    description: str = ""

    tallies: tuple[Tally, ...] = ()
    finish: Callable[..., Any] | None = None
    given: Sequence[str] = ()
    """Facts that `finish` gets as keywords."""
    classical: Classical | Literal["binomial", "t"] | None = None
    then: Callable[[Array], Array] | None = None
    """The rising function that `mean_of` applies to the mean and its bounds."""

    ranking: Callable[[Target], Ranking] | None = None
    within_folds: bool = False
    """Average over folds, since scores of different fitted models must not be ranked together."""
    threads: bool = True
    """Whether several targets may be measured at once."""
    in_parts: Sketch | None = None
    """Without one, a ranking is undefined for a table that is evaluated in parts."""

    @classmethod
    def from_totals(
        cls, name: str, finish: Callable[..., Any], *tallies: Tally, **traits: Unpack[Traits]
    ) -> Metric:
        """`finish` gets one total per tally, and must broadcast over leading axes."""
        return cls(name=name, finish=finish, tallies=tallies, **traits)

    @classmethod
    def share_of(cls, name: str, part: Tally, whole: Tally, **traits: Unpack[Traits]) -> Metric:
        """A proportion: each row adds 0 or 1 to both tallies, and to `part` only if to `whole`."""
        defaults: Traits = {"range": (0, 1), "classical": "binomial"}
        return cls.from_totals(name, np.divide, part, whole, **(defaults | traits))

    @classmethod
    def mean_of(
        cls,
        name: str,
        loss: Callable[..., Array],
        *,
        then: Callable[[Array], Array] | None = None,
        **traits: Unpack[Traits],
    ) -> Metric:
        """The mean of `loss(truth, prediction)`, or of `loss` of the arrays that `needs` names."""
        needs = traits.setdefault("needs", ("truth", "prediction"))
        return cls.mean_of_tally(
            name, lambda target: loss(*map(target.plain, needs)), then=then, **traits
        )

    @classmethod
    def mean_of_tally(
        cls,
        name: str,
        tally: Tally,
        *,
        then: Callable[[Array], Array] | None = None,
        **traits: Unpack[Traits],
    ) -> Metric:
        """As `mean_of`, for a tally that other metrics may share."""

        def finish(total: Array, rows: Array) -> Array:
            mean: Array = (total.T / rows.T).T
            return mean if then is None else then(mean)

        traits.setdefault("classical", "t")
        return cls(name=name, finish=finish, tallies=(tally, count), then=then, **traits)

    @classmethod
    def from_ranking(
        cls, name: str, ranking: Callable[[Target], Ranking], **traits: Unpack[Traits]
    ) -> Metric:
        """`ranking` prepares the statistic for one set of rows."""
        return cls(name=name, ranking=ranking, **traits)

    @classmethod
    def from_function(
        cls, name: str, function: Callable[..., Any], **traits: Unpack[Traits]
    ) -> Metric:
        """Any `function(truth, prediction)`, or function of the arrays that `needs` names.

        Weights reach it as `sample_weight`; without that parameter, whole weights repeat rows.
        """
        needs = traits.setdefault("needs", ("truth", "prediction"))
        try:
            weighs = "sample_weight" in inspect.signature(function).parameters
        except (TypeError, ValueError):  # some compiled functions have no signature
            weighs = False
        traits.setdefault("threads", False)
        ranking = partial(_PlainFunction, function=function, needs=needs, weighs=weighs)
        return cls(name=name, ranking=ranking, **traits)

    def __attrs_post_init__(self) -> None:
        if (self.finish is None) == (self.ranking is None):
            raise PluginError(f"Build metric {self.name!r} with one of Metric's constructors.")

    def applies_to(self, target: Target) -> bool:
        return all(name in target for name in self.needs) and (not self.per or self.per in target)

    def differing_fact(self, targets: Sequence[Target]) -> str | None:
        """A setting, such as the positive class, that makes this a different thing for each."""
        for name in filter(None, (*self.needs, self.per, *self.defined_by)):
            first, *others = (target.facts.get(name, ()) for target in targets)
            if not all(np.array_equal(first, other) for other in others):
                return name
        return None

    def keys(self, target: Target) -> list[str]:
        """The names of this metric's values for a target."""
        labels = target[self.per] if self.per else [""]
        return [target.key(self.name, str(label)) for label in labels]


class _PlainFunction(Ranking):
    threads = False

    def __init__(
        self, target: Target, function: Callable[..., Any], needs: Sequence[str], weighs: bool
    ) -> None:
        super().__init__(target)
        self._function, self._weighs = function, weighs
        self._arguments = [(target.plain(name), name in target.arrays) for name in needs]
        if weighs or target.weight is None or not (target.weight % 1).any():
            self.value = self._call(None)
        else:
            self.value, self.reason = np.nan, "its function takes no sample_weight"

    def _call(self, rows: Array | None) -> Array:
        weight, keywords = self.target.weight, {}
        if weight is not None:
            rows = np.arange(len(weight)) if rows is None else rows
            if self._weighs:
                keywords["sample_weight"] = weight[rows]
            else:
                rows = np.repeat(rows, weight[rows].astype(np.intp))
        arguments = [
            value[rows] if aligned and rows is not None else value
            for value, aligned in self._arguments
        ]
        return np.asarray(self._function(*arguments, **keywords), dtype=float)

    def under(self, counts: Array) -> Array:
        try:
            return self._call(np.repeat(np.arange(len(counts)), counts))
        except Exception:  # a draw on which a stranger's function fails is an invalid draw
            return np.full(np.shape(self.value), np.nan)

    def deviations(self) -> None:
        return None  # the function may not be smooth, so the jackknife could mislead
