"""The one definition of a metric, from which the engine derives everything else."""

from __future__ import annotations

import inspect
import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Literal, TypedDict, Unpack

import attrs
import numpy as np

from heldout.kernel.inputs import Input
from heldout.kernel.key import Key
from heldout.kernel.ranking import Ranking
from heldout.kernel.sketch import Sketch
from heldout.kernel.tally import Tally, count
from heldout.kernel.target import Target
from heldout.support.arrays import Array
from heldout.support.errors import PluginError

Direction = Literal["higher", "lower", "zero", "none"]


@attrs.frozen
class Classical:
    """A metric's own interval, used when rows are independent and unweighted.

    Parameters:
        method: Its name in the results.
        bounds: (level, *totals, **given) -> (low, high, standard error). Where `low` is NaN, the
            jackknife takes over. For a paired difference, a p-value may follow.
        revision: Raise it when the formula changes, so that old bundles stay valid.
        tallies: Further ones, whose totals follow the metric's own.
        by_default: False for one that falls short of its level. It then needs interval=classical.

    >>> def wald(level, hits, rows):
    ...     se = np.sqrt(hits * (rows - hits) / rows**3)
    ...     return *clipped(hits / rows, critical_value(level) * se, (0, 1)), se
    >>> Classical("wald", wald).revision
    1
    """

    method: str
    bounds: Callable[..., tuple[Array, ...]]
    revision: int = 1
    tallies: tuple[Tally, ...] = ()
    by_default: bool = True


class Traits(TypedDict, total=False):
    """The keywords that every constructor of a Metric takes. Metric describes them.

    >>> LOSS: Traits = {"task": "regression", "better": "lower", "range": (0, np.inf)}
    >>> Metric.mean_of("quartic", lambda y, p: (p - y) ** 4, **LOSS).better
    'lower'
    """

    task: str
    better: Direction
    range: tuple[float, float]
    needs: Sequence[str]
    when: Sequence[str]
    revision: int
    defined_by: Sequence[str]
    per: str
    undefined: str | Callable[..., str]
    given: Sequence[str]
    outcomes: Sequence[Sequence[int]]
    bias: Callable[..., Array]
    classical: Classical | Literal["binomial", "t"]
    interval: bool
    within_folds: bool
    threads: bool
    in_parts: Sketch
    description: str


@attrs.frozen(eq=False, kw_only=True)
class Metric:
    """One way to score predictions. heldout adds its interval, slices, folds and comparisons.

    Build one with `mean_of`, `share_of`, `from_totals`, `from_ranking` or `from_function`.

    Parameters:
        name: Its key in the results.
        task: The task that it is for. Without one, it is for every task that lists the very
            `Input` objects that are its `needs`.
        better: "higher", "lower", "zero" or "none".
        range: Sets the scale of the interval: logit between two bounds, log beside one.
        needs: The arrays and facts without which it does not apply.
        when: Facts that must be true for it to apply.
        revision: Raise it when the formula changes, so that old bundles stay valid.
        defined_by: Facts that change what is estimated. Models are compared only where they agree.
        per: A fact that lists labels, for one value per class or horizon.
        undefined: The reason for a NaN: text, or a function of the target and the totals.
        interval: False for counts, which describe the table and estimate nothing.
        description: One sentence.

    >>> worst = Metric.from_function(
    ...     "worst", lambda y, p: abs(p - y).max(), task="regression", better="lower"
    ... )
    >>> worst.needs
    ('truth', 'prediction')
    """

    name: str = attrs.field(validator=attrs.validators.matches_re(r"[A-Za-z_]\w*"))
    task: str | None = None
    better: Direction = attrs.field(
        validator=attrs.validators.in_(("higher", "lower", "zero", "none"))
    )
    range: tuple[float, float] = (-math.inf, math.inf)
    needs: Sequence[str] = ()
    when: Sequence[str] = ()
    revision: int = 1
    defined_by: Sequence[str] = ()
    per: str | None = None
    undefined: str | Callable[..., str] = "its formula has no finite value for these rows"
    interval: bool = True
    description: str = ""

    tallies: tuple[Tally, ...] = ()
    finish: Callable[..., Any] | None = None
    given: Sequence[str] = ()
    """Facts that `finish` gets as keywords."""
    outcomes: Sequence[Sequence[int]] = ()
    """For counts: what each kind of row adds to each tally, in its class's slot."""
    bias: Callable[..., Array] | None = None
    """(the first tally's sums of squares by unit, *totals) -> how far noise may have raised it."""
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
        defaults: Traits = {"range": (0, 1), "classical": "binomial", "outcomes": [(1, 1), (0, 1)]}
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
        if not (self.task or (self.needs and all(isinstance(x, Input) for x in self.needs))):
            raise PluginError(f"Give metric {self.name!r} a task, or Input objects as its needs.")

    @property
    def reads(self) -> list[str]:
        """Every input that it names."""
        names = (*self.needs, *self.when, self.per, *self.given, *self.defined_by)
        return [name for name in names if name]

    def applies_to(self, target: Target) -> bool:
        return target.offers(self.needs, self.when) and (not self.per or self.per in target)

    def differing_fact(self, targets: Sequence[Target]) -> str | None:
        """A setting, such as the positive class, that makes this a different thing for each."""
        for name in filter(None, (*self.needs, self.per, *self.defined_by)):
            first, *others = (target.facts.get(name, ()) for target in targets)
            if not all(np.array_equal(first, other) for other in others):
                return name
        return None

    def keys(self, target: Target) -> list[Key]:
        """One for each of this metric's values."""
        labels = target[self.per] if self.per else [""]
        return [Key(self.name, (), target.name, str(label), target.variant) for label in labels]


class _PlainFunction(Ranking):
    threads = smooth = False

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
