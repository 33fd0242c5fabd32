"""Turn the merged totals into estimates."""

from collections.abc import Sequence

import attrs
import numpy as np
import pandas as pd

from heldout.evaluation.pipeline import nothing_measured
from heldout.evaluation.prepare import Prepared
from heldout.kernel.metric import Metric
from heldout.kernel.target import Target
from heldout.measure.engine import Measured, measure_ledgers
from heldout.measure.estimates import Estimates, Plan
from heldout.partitions import sketches
from heldout.partitions.book import Book
from heldout.partitions.pieces import FOLDS, OVERALL, Totals, Work, bits_for
from heldout.partitions.tallies import BookLedger, grouping_of
from heldout.partitions.units import Population
from heldout.review.measures import Measures
from heldout.support.arrays import Array
from heldout.tables.labels import natural_key
from heldout.tables.read import read_table


class Measuring:
    def __init__(self, work: Work, ready: Prepared, totals: Totals, population: Population) -> None:
        self._work, self._books, self._population = work, totals.books, population
        options = work.options
        self._plan = Plan(options.level, options.interval, options.draws, options.seed)
        self._table = ready.table
        self._columns = [column for column, _ in ready.design.slices]
        self._open: dict[tuple[int, int, int], tuple[Estimates, list[str], Array]] = {}
        self.lookups: dict[tuple[int, int, int], sketches.Lookup] = {}
        """What the second pass needs, by target, grouping and ranking metric."""
        self.targets = [self._measure(number) for number in range(len(work.shared))]

    def _measure(self, number: int) -> Measures:
        sample = self._work.shared[number]
        target = attrs.evolve(sample, facts={**sample.facts, "in_parts": sample})
        metrics = [metric for metric in self._work.metrics if metric.applies_to(sample)]
        if ("tally", number, OVERALL) not in self._books:
            overall = nothing_measured(target, metrics)
            return Measures(target=target, overall=overall, estimates=overall.estimates())
        keys = [
            key
            for key in range(OVERALL, len(self._columns))
            if ("tally", number, key) in self._books
        ]
        (_, overall), *slices = self._groupings(number, keys, target, metrics)
        folds = None
        if ("tally", number, FOLDS) in self._books:
            folds = self._groupings(number, [FOLDS], target, metrics)[0][1]
        return Measures(
            target=target,
            overall=overall,
            estimates={},
            slices=[
                (self._columns[key], *pair) for key, pair in zip(keys[1:], slices, strict=True)
            ],
            folds=folds,
        )

    def _groupings(
        self, number: int, keys: Sequence[int], target: Target, metrics: Sequence[Metric]
    ) -> list[tuple[list[str], Measured]]:
        """The names of each grouping's groups, and what was measured."""
        books = [self._books["tally", number, key] for key in keys]
        plan = Plan(interval="none") if keys[0] == FOLDS else self._plan
        independent = self._population.unit_of is None
        names = [self._names(book, key) for book, key in zip(books, keys, strict=True)]
        books = [self._numbered(book, own) for book, own in zip(books, names, strict=True)]
        unit = None
        if not independent:
            every = pd.Index(np.unique(books[0].members))
            books = [
                attrs.evolve(book, members=every.get_indexer(pd.Index(book.members)))
                for book in books
            ]
            unit = np.arange(len(every))
        tallied, facts = self._work.tally_metrics(number), attrs.evolve(target, unit=unit)
        ledgers = [
            BookLedger(facts, grouping_of(book, independent=independent), book, tallied)
            for book in books
        ]
        results = []
        for key, own, measured in zip(
            keys, names, measure_ledgers(facts, ledgers, tallied, plan), strict=True
        ):
            found = {one.metric: one for one in measured.found}
            present = [own[code] for code in measured.groups]
            for metric in metrics:
                if metric not in found:
                    found[metric] = Estimates(metric, metric.keys(target), len(present))
                    self._rank(found[metric], number, key, present, measured.units)
            results.append(
                (own, attrs.evolve(measured, found=[found[metric] for metric in metrics]))
            )
        return results

    def _names(self, book: Book, key: int) -> list[str]:
        if key == FOLDS:
            return self._population.folds
        names = sorted(set(book.groups), key=natural_key)
        if key != OVERALL and (column := self._columns[key]) in self._table:
            # The two spellings may never have met in one part.
            read_table({column: names}).refuse_case_twins(column)
        return names

    def _numbered(self, book: Book, names: list[str]) -> Book:
        """With groups as codes, and units linked."""
        linked = None if self._population.unit_of is None else self._population.linked(book.members)
        return book.merged(pd.Index(names).get_indexer(pd.Index(book.groups)), linked)

    def _rank(
        self, found: Estimates, number: int, key: int, names: list[str], units: Array
    ) -> None:
        if found.metric.in_parts is None:
            found.reason.fill("it needs all rows at once, and the table was evaluated in parts")
            return
        metrics, book = self._work.sketch_metrics(number), self._books["sketch", number, key]
        with found.guarded():
            sample = self._work.shared[number]
            lookup = sketches.read_sketch(found, metrics, book, names, sample, bits_for(key))
            if key != FOLDS and found.metric.interval and self._plan.interval != "none":
                place = number, key, metrics.index(found.metric)
                self.lookups[place], self._open[place] = lookup, (found, names, units)

    def finish(self, influences: Totals | None) -> list[Measures]:
        """Add the rankings' intervals, from the second pass."""
        books: dict[tuple[int, int], Book] = {}
        independent = self._population.unit_of is None
        for (number, key, place), (found, names, units) in self._open.items():
            assert influences is not None
            if (number, key) not in books:
                books[number, key] = self._numbered(
                    influences.books["influence", number, key], names
                )
            with found.guarded():
                book = books[number, key]
                sketches.add_intervals(
                    found, book, place, units, self._plan, independent=independent
                )
        return [attrs.evolve(one, estimates=one.overall.estimates()) for one in self.targets]
