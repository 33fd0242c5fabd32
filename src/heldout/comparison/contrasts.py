"""Measure the models of a comparison: each pair's differences, and each model's own value."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import combinations
from typing import Any, NamedTuple

import attrs
import numpy as np

from heldout.comparison.comparable import Compared, Shared
from heldout.comparison.leaderboard import Names
from heldout.evaluation.paired import Paired, measure_paired
from heldout.evaluation.source import Source
from heldout.kernel.results import Difference, Estimate
from heldout.measure.contrasts import Pair
from heldout.measure.engine import Measured
from heldout.measure.estimates import Plan
from heldout.measure.intervals.training import with_refits
from heldout.measure.request import Request
from heldout.review.case import Refits
from heldout.support.progress import track


class Place(NamedTuple):
    """A slice, or with empty names all rows."""

    by: str
    group: str
    rows: int = 0
    units: int = 0


ALL = Place("", "")


@attrs.frozen(eq=False)
class Measurer:
    source: Source
    models: Sequence[str]
    values: Mapping[str, Compared]
    plan: Plan
    refits: Mapping[str, Refits]
    """Each model's, where all were refitted on the same halves."""

    def _by_target(self, texts: Sequence[str], *models: str) -> Iterator[tuple[Shared, list[Any]]]:
        metrics = defaultdict[Shared, dict[Any, None]](dict)
        for value in map(self.values.__getitem__, texts):
            if all(model in value.models for model in models):
                metrics[value.shared][value.metric] = None
        return ((shared, list(own)) for shared, own in metrics.items())

    def _places(self, column: int, measured: Measured) -> list[Place]:
        by, labels = self.source.design.slices[column]
        sizes = zip(
            measured.groups.tolist(), measured.rows.tolist(), measured.units.tolist(), strict=True
        )
        return [Place(by, labels.names[group], *size) for group, *size in sizes]

    def differences(
        self, wanted: Callable[[Names], Sequence[str]], sliced: Sequence[str]
    ) -> dict[Place, dict[Names, dict[str, Difference]]]:
        """Of the keys `wanted` for each pair. Those in `sliced` are measured by slice too."""
        asked = []
        for names in combinations(self.models, 2):
            plain = [text for text in wanted(names) if text not in sliced]
            for texts in (plain, sliced):
                for shared, metrics in self._by_target(texts, *names):
                    select, both = partial(shared.pair, *names), Pair.of(*map(shared.target, names))
                    later = measure_paired(
                        self.source, select, both, metrics, self.plan, by_slice=texts is sliced
                    )
                    asked.append((names, texts, later))
        gaps: dict[Place, dict[Names, dict[str, Difference]]] = defaultdict(
            lambda: defaultdict(dict)
        )
        for names, texts, later in track(asked, "Comparing", len(asked)):
            for place, by_key in self._each(later()):
                for text in (text for text in texts if self.values[text].key in by_key):
                    gap = by_key[self.values[text].key]
                    gaps[place][names][text] = (
                        self._refitted(gap, text, *names) if place == ALL else gap
                    )
        return gaps

    def _each(self, paired: Paired) -> Iterator[tuple[Place, Mapping[Any, Difference]]]:
        yield ALL, paired.gaps
        for column, (measured, groups) in enumerate(paired.slices):
            yield from zip(self._places(column, measured), groups, strict=True)

    def estimates(
        self, texts: Sequence[str], models: Sequence[str], level: float, by_slice: bool = False
    ) -> dict[Place, dict[str, dict[str, Estimate]]]:
        """Each model's own, by key and model."""
        plan = attrs.evolve(self.plan, level=level)
        asked = [
            (
                model,
                self.source.measure(
                    Request(
                        partial(shared.own, model), shared.target(model), metrics, plan, by_slice
                    )
                ),
            )
            for model in models
            for shared, metrics in self._by_target(texts, model)
        ]
        estimates: dict[Place, dict[str, dict[str, Estimate]]] = defaultdict(
            lambda: defaultdict(dict)
        )
        for model, later in asked:
            each = [(ALL, later().overall.estimates())]
            for column, measured in enumerate(later().slices):
                each += (
                    (place, measured.estimates(at))
                    for at, place in enumerate(self._places(column, measured))
                )
            for place, by_key in each:
                for text in (text for text in texts if self.values[text].key in by_key):
                    own = by_key[self.values[text].key]
                    estimates[place][text][model] = (
                        self._refitted(own, text, model, level=plan.level) if place == ALL else own
                    )
        return estimates

    def _refitted(self, record: Any, text: str, *models: str, level: float | None = None) -> Any:
        """One model's estimate, or two models' difference."""
        if not self.refits:
            return record
        key, metric = self.values[text][:2]
        each = [
            np.array(self.refits[model].gaps.get(key.explicit(), [None]), float) for model in models
        ]
        gaps = [None if np.isnan(x) else x for x in (each[0] - each[1] if each[1:] else each[0])]
        bounds = (-np.inf, np.inf) if each[1:] else metric.range
        return attrs.evolve(
            record, **with_refits(attrs.asdict(record), gaps, bounds, level or self.plan.level)
        )
