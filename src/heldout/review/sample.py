"""Can the sample bear the claim? Rows, units and classes, against the model's columns."""

from collections.abc import Iterator
from typing import Any

import attrs
import numpy as np

from heldout.audit.design import repeat_of_folds
from heldout.kernel.options import Options
from heldout.kernel.results import Finding
from heldout.kernel.task import Task
from heldout.measure.scored import Scored, usable
from heldout.review.case import Fitting
from heldout.review.document import ClassCount, Sample
from heldout.review.measures import Measures
from heldout.review.phrases import of_target, size
from heldout.support import limits
from heldout.support.arrays import Array
from heldout.support.errors import listing
from heldout.support.wording import counted
from heldout.tables.design import Design, Role

FEWEST_UNITS = 10
FEW_UNITS = 30


@attrs.frozen(eq=False)
class Census:
    """Rows counted by fold (one, without folds) and by class."""

    classes: list[str]
    """Empty for a task without classes."""
    test: Array
    """Folds × classes, with a last column for the rows of no class."""
    training: Array | None
    """Likewise; None where no training rows are known."""


def take_census(task: Task[Any], scored: Scored) -> Census:
    design, labels = scored.test.design, task.classes(scored.whole)
    folds = len(design.folds) if design.folds else 1
    if labels is not None and folds * len(labels) > limits.RESULTS:
        labels = None
    names = [] if labels is None else labels.names
    if labels is None:
        cell = np.zeros(design.rows, np.intp)
    else:
        cell = labels.codes if labels.first_missing is None else labels.codes % (len(names) + 1)
    if design.folds:
        cell = design.folds.codes * (len(names) + 1) + cell

    def count(rows: Array | None) -> Array:
        counts = np.bincount(
            cell if rows is None else cell[rows], minlength=folds * (len(names) + 1)
        )
        return counts.reshape(folds, -1)

    test, training = count(scored.test.rows), None
    if design.roles is not None and (declared := design.having(Role.TRAIN)).any():
        rows = np.flatnonzero(declared & usable(scored.whole, design, predicted=False))
        training = count(_distinct(rows, design))
    elif folds > 1:
        training = _other_folds(test, design)
    tested = test.any(axis=1)
    if training is None or not training[tested].any(axis=1).all():
        return Census(names, test[tested], None)
    return Census(names, test[tested], training[tested])


def _distinct(rows: Array, design: Design) -> Array:
    """A case drawn twice into one training set counts once."""
    if design.ids is None or len(design.ids) == design.rows:
        return rows
    cases = design.ids.codes[rows]
    if design.folds:
        cases = cases + design.folds.codes[rows] * len(design.ids)
    return np.asarray(rows[np.unique(cases, return_index=True)[1]])


def _other_folds(test: Array, design: Design) -> Array:
    if (repeat := repeat_of_folds(design)) is None:
        repeat = np.zeros(len(test), np.intp)
    totals = np.zeros((repeat.max() + 1, test.shape[1]), np.intp)
    np.add.at(totals, repeat, test)
    return np.asarray(totals[repeat] - test)


def describe(
    measures: Measures, census: Census | None, options: Options, fitting: Fitting | None
) -> Sample:
    sample = Sample(
        target=measures.target.name,
        rows=measures.rows,
        units=measures.units,
        folds=len(measures.folds.groups) if measures.folds and measures.resampled else None,
        predictors=fitting.predictors if fitting else options.predictors,
        learner_columns=max(fitting.learner_columns, default=None)
        if fitting
        else options.predictors,
    )
    if census is None:
        return sample
    training, tested = census.training, census.test.sum(axis=0).tolist()
    fewest = [None] * len(tested) if training is None else training.min(axis=0).tolist()
    classes = tuple(
        ClassCount(name=name, test=test, training=least)
        for name, test, least in zip(census.classes, tested, fewest, strict=False)
    )
    if training is None:
        return attrs.evolve(sample, classes=classes)
    ratio = None
    if (columns := _columns(census, sample, fitting)) is not None:
        seen = training[:, :-1][:, training[:, :-1].any(axis=0)]
        ratio = float(((seen.min(axis=1) if seen.size else training.sum(axis=1)) / columns).min())
    return attrs.evolve(
        sample,
        classes=classes,
        training_rows=int(training.sum(axis=1).min()),
        cases_per_predictor=ratio,
    )


def _columns(census: Census, sample: Sample, fitting: Fitting | None) -> Array | None:
    """The learner's columns in each fold."""
    if not sample.learner_columns:
        return None
    if fitting and len(fitting.learner_columns) == len(census.test):
        return np.maximum(fitting.learner_columns, 1)
    return np.full(len(census.test), sample.learner_columns)


def unit_findings(sample: Sample) -> Iterator[Finding]:
    if sample.units < FEWEST_UNITS or sample.units < min(FEW_UNITS, sample.rows):
        yield Finding(
            "TOO_FEW_UNITS",
            "warning" if sample.units < FEWEST_UNITS else "note",
            f"The result{of_target(sample.target)} rests on only "
            f"{counted(sample.units, 'independent unit')} ({counted(sample.rows, 'row')}). With so "
            "few, intervals are wide and can cover less often than they state.",
            "Add independent units. More rows from the same units add little.",
        )


def class_findings(sample: Sample, census: Census) -> Iterator[Finding]:
    absent = census.test[:, :-1] == 0
    if absent.any():
        names = listing(census.classes[k] for k in np.flatnonzero(absent.any(axis=0)))
        where = f"the test set ({size(sample.rows, sample.units)})"
        if sample.folds:
            where = f"{int(absent.any(axis=1).sum()):,} of the {sample.folds:,} folds"
        yield Finding(
            "ABSENT_TEST_CLASSES",
            "note",
            f"No test row has {names} in {where}, so metrics that need every class are "
            "undefined there.",
            "Stratify the split, or use fewer folds.",
        )


def dimension_findings(
    sample: Sample, census: Census, options: Options, fitting: Fitting | None
) -> Iterator[Finding]:
    columns, ratio = _columns(census, sample, fitting), sample.cases_per_predictor
    if census.training is None or columns is None or ratio is None:
        return
    cases, target = census.training.sum(axis=1), of_target(sample.target)
    fold = int((cases / columns).argmin())
    if columns[fold] > cases[fold]:
        unfit = fitting is not None and not fitting.suits_wide_data
        yield Finding(
            "DIM_P_GT_N",
            "warning" if unfit else "note",
            f"The learner had {columns[fold]:,} columns and only {cases[fold]:,} training "
            f"cases{target}." + (" This algorithm is not suited to that." if unfit else ""),
            "Use a regularised learner, or reduce the columns inside each training set.",
        )
    elif ratio < options.min_cases_per_predictor:
        rarest = " of the rarest class" if len(census.classes) > 1 else ""
        kind = f"{census.classes[0]} cases" if len(census.classes) == 1 else "cases"
        yield Finding(
            "FEW_CASES_PER_PREDICTOR",
            "note",
            f"There were {ratio:.3g} training {kind}{rarest} per column{target}, under the rule of "
            f"thumb of {options.min_cases_per_predictor:g}.",
            "Prefer a simpler or regularised model, and confirm the result on new data.",
        )
    else:
        return
    yield Finding(
        "PRESELECTION_RISK",
        "note",
        "With so few cases per column, choosing or filtering predictors on all the data would "
        "inflate the test result greatly, and the predictions cannot show whether that was done.",
        "Make every such choice inside each training set.",
    )
