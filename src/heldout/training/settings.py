"""The keys of a config's [training] section, which are also keywords of `train`."""

from typing import Any, Literal

import attrs
from attrs import validators as check

from heldout.support.option import option


def _not_zero(_: Any, field: Any, value: int | None) -> None:
    if value == 0:
        raise ValueError(f"{field.name!r} must be 1 or more, or -1 for all cores")


@attrs.frozen(kw_only=True)
class Settings:
    model: Any = option("A registered name, or a table of that name and the model's settings.")
    features: tuple[str, ...] = option(
        "A column or a pattern. '*' is every column that no other option names.", (), columns=True
    )
    images: str | None = option(
        "In place of features: a column of image files, or a folder or tar whose files id names.",
        None,
        file=True,
    )
    augment: str | None = option(
        "orientations adds the turned and mirrored copies of each training image.", None
    )
    exclude: tuple[str, ...] = option("A column or pattern to leave out of the features.", ())
    categorical: tuple[str, ...] = option("A feature that holds categories.", ())
    as_frame: bool = option("Give the recipe a pandas frame, with its categories as text.", False)
    wavelengths: tuple[float, ...] = option("The bands, where column names do not tell.", ())
    input_unit: str | None = option("The features' unit, such as reflectance.", None)
    recipe: tuple[Any, ...] = option("The steps before the model, each given as model is.", ())
    grid: tuple[Any, ...] = option("The values to try, by setting; or several such tables.", ())
    splitter: Any = option("A table of `heldout split` options, or a saved split.", None, file=True)
    tune_metric: str | None = option("The metric that picks the best candidate.", None)
    tune_on: Literal["inner", "test"] = option(
        "Choose on inner folds, or on the scored fold, which is optimistic.", "inner"
    )
    final: Literal["refit", "ensemble"] = option(
        "Refit the best candidate on outer training, or average its inner models.", "refit"
    )
    early_stopping: bool = option("Give the learner an inner fold to stop on.", False)
    weigh_fit: bool = option("Fit the learner with the weights, as well as scoring by them.", True)
    training_scores: bool | None = option("Also predict each fold's training rows.", None)
    refits: int = option(
        "Run all again on both halves of the units, this many times, so that intervals count the "
        "variation from training. 10 is enough.",
        0,
        validator=[check.ge(0), check.le(1000)],
    )
    jobs: int | None = option("Processes to fit in; -1 for all cores.", None, validator=_not_zero)
    resume: str | None = option("A folder in which to keep finished work.", None, file=True)
    save_fit: str | None = option("A new folder for the fitted model.", None, file=True)
    save_fold_fits: bool = option("Also save each fold's model in that folder.", False)
