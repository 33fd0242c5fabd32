"""Can the sample bear the claim? Rows, units and classes, against the model's columns."""

from collections.abc import Iterator

import attrs
import numpy as np

from heldout.kernel.options import Options
from heldout.kernel.results import Finding
from heldout.measure.results import Results
from heldout.review.case import Census, Fitting
from heldout.review.document import ClassCount, Sample
from heldout.review.phrases import of_target, size
from heldout.support.arrays import Array
from heldout.support.errors import listing
from heldout.support.wording import counted

FEWEST_UNITS = 10
FEW_UNITS = 30


def describe(results: Results, census: Census, options: Options, fitting: Fitting | None) -> Sample:
    sample = Sample(
        target=results.target.name,
        rows=results.rows,
        units=results.units,
        folds=len(results.folds.groups) if results.folds and results.resampled else None,
        predictors=fitting.predictors if fitting else options.predictors,
        learner_columns=max(fitting.learner_columns, default=None)
        if fitting
        else options.predictors,
    )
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
