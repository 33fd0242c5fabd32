"""What the engine is asked to do, and the arrays in which it answers."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Literal

import attrs
import numpy as np

from heldout.kernel.key import Key
from heldout.kernel.metric import Metric
from heldout.kernel.registry import registry
from heldout.kernel.results import Estimate
from heldout.support.arrays import Array
from heldout.support.errors import HeldoutError
from heldout.support.paths import without_paths

NUMBERS = ("value", "low", "high", "se", "p_value", "invalid_draws", "error_bound", "carriers")
TEXTS = ("method", "reason")
_ESTIMATE = attrs.fields_dict(Estimate)


@attrs.frozen
class Plan:
    level: float = 0.95
    interval: Literal["auto", "classical", "bootstrap", "none"] = "auto"
    draws: int = 1000
    seed: int = 0
    differences: bool = False
    """Whether values are paired differences, to be tested against zero."""
    design_effect: float = 1.0
    """What multiplies each variance, for dependence that the units do not show."""
    unit_ranks: Callable[[], Array] | None = None
    """Each unit's place by name, so that draws do not depend on the order of the rows."""

    @property
    def by_formula(self) -> bool:
        return self.interval in ("auto", "classical")

    @property
    def jackknife(self) -> str:
        """The name of the method that turns deviations into bounds."""
        return "adjusted_jackknife" if self.interval == "auto" else "jackknife"


class Estimates:
    """One metric of one target. Every array is groups × the metric's values; NaN is undefined."""

    value: Array
    low: Array
    high: Array
    se: Array
    p_value: Array
    invalid_draws: Array
    error_bound: Array
    carriers: Array
    """How many units of equal influence would make up the variance."""

    def __init__(self, metric: Metric, keys: list[Key], groups: int) -> None:
        self.metric, self.keys = metric, keys
        shape = (groups, len(keys))
        self._numbers = np.full((len(NUMBERS), *shape), np.nan)
        vars(self).update(zip(NUMBERS, self._numbers, strict=True))
        self.method, self.reason = self._texts = np.empty((2, *shape), object)
        self.failure: str | None = None
        self.listed = True
        self.by_fold: Array | None = None
        """The within-fold values behind a mean over folds."""
        self.drawn: Array | None = None
        """Values × draws of the bootstrap, where there is one group."""
        self.totals: list[Array] = []
        """Groups × slots for each tally, and then for those of its classical interval."""

    def omitted(self, groups: int) -> "Estimates":
        """For groups in which it was not measured. It takes no memory, and cannot be written."""
        blank = Estimates(self.metric, self.keys, 1)
        for name in (*NUMBERS, *TEXTS):
            setattr(blank, name, np.broadcast_to(getattr(blank, name), (groups, len(self.keys))))
        blank.listed = False
        return blank

    def placed(self, at: Array, groups: int, reason: str) -> "Estimates":
        """These groups among more, of which the others are undefined."""
        wider = Estimates(self.metric, self.keys, groups)
        wider.reason.fill(reason)
        wider._numbers[:, at], wider._texts[:, at] = self._numbers, self._texts
        return wider

    def round_to_ends(self) -> None:
        """A perfect score that rounding has moved would lose the bound that belongs to it."""
        for end in self.metric.range:
            if 0 < abs(end) < np.inf:
                self.value[np.abs(self.value - end) < 1e-13 * abs(end)] = end

    def set_interval(self, where: Any, method: Any, low: Any, high: Any, se: Any) -> None:
        where = where & ~np.isnan(self.value)
        for array, new in (
            (self.low, low),
            (self.high, high),
            (self.se, se),
            (self.method, method),
        ):
            np.copyto(array, new, where=where)

    def void_interval(self, where: Array, reason: Any) -> None:
        where = where & ~np.isnan(self.value) & np.equal(self.reason, None)  # type: ignore[call-overload]
        if where.any():
            self.set_interval(where, None, np.nan, np.nan, np.nan)
            np.copyto(self.reason, reason, where=where)

    @contextmanager
    def guarded(self) -> Iterator[None]:
        """A metric that raises is reported under its plugin's name, and voids only itself."""
        try:
            yield
        except Exception as error:
            self.fail(error)

    def fail(self, error: Exception) -> None:
        if isinstance(error, HeldoutError | MemoryError):
            raise error
        owner = registry().owner(self.metric)
        culprit = f"plugin {owner.name!r}" if owner else "it"
        self.failure = f"{culprit} raised {type(error).__name__}: {without_paths(str(error))}"
        self._numbers.fill(np.nan)
        self.method.fill(None)
        self.reason.fill(self.failure)

    def records(self, group: int = 0) -> Iterator[tuple[Key, dict[str, Any]]]:
        """Each key with its fields as plain values."""
        numbers, texts = (x[:, group].T.tolist() for x in (self._numbers, self._texts))
        for key, values, words in zip(self.keys, numbers, texts, strict=True):
            plain = [x if x == x else None for x in values]
            yield key, dict(zip(NUMBERS + TEXTS, plain + words, strict=True))


def as_estimate(record: dict[str, Any]) -> Estimate:
    fields = {name: record[name] for name in _ESTIMATE}
    if fields["invalid_draws"] is not None:
        fields["invalid_draws"] = int(fields["invalid_draws"])
    return Estimate(**fields)
