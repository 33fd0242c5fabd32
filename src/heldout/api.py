"""The main entry points: evaluate a table, run a config, compare and save results."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import attrs

from heldout.bundle.folder import refuse_existing
from heldout.bundle.load import load
from heldout.bundle.write import write_bundle
from heldout.evaluation.call import read_call
from heldout.evaluation.compare import CompareOptions, Model, compare_evaluations, name_models
from heldout.evaluation.config_file import ConfigFile, read_config
from heldout.evaluation.driver import assess
from heldout.evaluation.job import gather, read_options, with_calibration
from heldout.evaluation.parts.runner import steady
from heldout.evaluation.result import Evaluation
from heldout.kernel.options import Options
from heldout.report.markdown import to_markdown
from heldout.review.comparison import Comparison
from heldout.support.errors import InputError
from heldout.support.option import listing_options
from heldout.support.paths import user_path
from heldout.tables.parts import find_parts
from heldout.tables.read import refuse_other_indexes


@listing_options(Options)
def evaluate(
    table: Any = None,
    task: str | None = None,
    *_: Any,
    model: Any = None,
    scheduler: Any = None,
    **options: Any,
) -> Evaluation:
    """Score a table of predictions, with intervals, baselines, a leakage audit and a review.

    Parameters:
        table: A row per prediction: a file's path, a pandas, polars or Arrow table, or a mapping
            of arrays. A folder of Parquet files or a Dask DataFrame is read part by part.
            It may be left out where the options hold the values themselves, as in truth=y.
        task: The kind of prediction. Each is listed below with the options that name its columns.
        model: A fitted model or a function, whose predictions for `features` are to be scored.
        scheduler: A Dask address, cluster or client on which to read the parts.
        options: Those of the task, and those that all tasks share. One that may be repeated, such
            as unit, by, metric or require, takes a list.

    Tasks (`heldout evaluate TASK --help` lists all of a task's options):
        classification: truth, and prediction, probabilities, logits or score. A pattern such as
            "p_*" names a column for each class; one column belongs to the class `positive`.
        regression: truth, prediction, and perhaps uncertainty. Patterns name several targets.
        survival: time, event, and risk, predicted_time or survival (a pattern over horizons).
        reconstruction, spectral: truth and prediction, each a pattern or a column of vectors.
        tta: As classification, with a row for each id and view.

    Shared options:
        {options}

    Returns:
        An Evaluation. `metrics` has each Estimate by key, `findings` what limits trust in them,
        and `passed` whether every gate was met.

    Raises:
        InputError: The table or an option cannot be used. The message gives the remedy.
        LeakageError: A unit lies on both sides of a fold or split.

    >>> table = {"y": [0, 1, 0, 1, 1, 0], "p": [0.2, 0.9, 0.6, 0.7, 0.8, 0.1]}
    >>> result = heldout.evaluate(table, "classification", truth="y", probabilities="p")
    >>> print(result.metrics["accuracy"])
    0.8333 (0.3588 to 0.9958)
    """
    features = options.pop("features", None) if model is not None else None
    refuse_other_indexes(
        {"the table": table, "features": features, **options} if model is not None else {}
    )
    table, task, given = read_call("evaluate", (table, task, *_), options)
    chosen = read_options(task, options)
    if model is not None:
        from heldout.training.fitted import predicted_by

        return assess(
            attrs.evolve(predicted_by(model, features, gather(table, *chosen)), given=given)
        )
    if (parts := find_parts(table, always=scheduler is not None)) is not None:
        parts = list(steady(parts, scheduler))
        return assess(
            attrs.evolve(with_calibration(*chosen), parts=parts, scheduler=scheduler, given=given)
        )
    if scheduler is not None:
        raise InputError(
            "A scheduler works on Parquet files or a Dask DataFrame. Give one of those."
        )
    return assess(attrs.evolve(gather(table, *chosen), given=given))


@listing_options(CompareOptions)
def compare(
    *models: Model | Sequence[Model] | Mapping[str, Model],
    names: Sequence[str] | None = None,
    **options: Any,
) -> Comparison:
    """Test the differences between models on the same rows: each minus every later one.

    Parameters:
        models: Two or more, each an Evaluation or a bundle's folder; or one list or dict of them.
        names: What to call them. By default, a bundle is named by its folder.
        options: As listed below.

    Options:
        {options}

    Returns:
        A Comparison. `differences` has the first model minus the second, by key.

    >>> table = {"y": [1, 2, 4, 8], "a": [1, 2, 4, 7], "b": [2, 3, 2, 4]}
    >>> one, other = (heldout.evaluate(table, "regression", truth="y", prediction=x) for x in "ab")
    >>> heldout.compare(one, other, names=["a", "b"]).differences["mae"].value
    -1.75
    """
    named = name_models(models, names).items()
    loaded = {name: x if isinstance(x, Evaluation) else load(x) for name, x in named}
    return compare_evaluations(loaded, options)


def save(evaluation: Evaluation, folder: str | Path) -> Path:
    """Write a bundle: the result, with all that is needed to compute it again.

    Parameters:
        evaluation: What `evaluate` or `train` gave.
        folder: A new one. Nothing is ever overwritten.

    >>> table = {"y": [1.0, 2.0, 4.0], "mu": [1.5, 2.0, 3.0]}
    >>> result = heldout.evaluate(table, "regression", truth="y", prediction="mu", report=False)
    >>> heldout.save(result, "bundle").name
    'bundle'
    """
    if not isinstance(evaluation, Evaluation):
        raise InputError(
            'Call it as heldout.save(result, "folder"), with what evaluate or train gave.'
        )
    folder = user_path(folder)
    refuse_existing(folder)
    pages = {"review.md": to_markdown(evaluation.summary, evaluation.review).encode()}
    if evaluation.config.options.get("report", True):
        from heldout.report.page import render

        pages["report.html"] = render(evaluation).encode()
    write_bundle(evaluation, folder, pages)
    return folder


def run(config: str | Path | ConfigFile, out: str | Path | None = None) -> Evaluation:
    """Run a TOML config: evaluate predictions, or train and evaluate.

    Parameters:
        config: Its path. The paths in it are relative to its own folder.
        out: A new folder for the bundle, in place of the config's `out`.

    >>> from pathlib import Path
    >>> _ = Path("table.csv").write_text("y,mu\\n1,1.5\\n2,2.5")
    >>> keys = {"task": "regression", "table": "table.csv", "truth": "y", "prediction": "mu"}
    >>> _ = Path("run.toml").write_text("\\n".join(f"{k} = {x!r}" for k, x in keys.items()))
    >>> heldout.run("run.toml").metrics["mae"].value
    0.5
    """
    config = config if isinstance(config, ConfigFile) else read_config(config)
    out = out or config.keys.out
    if out:
        refuse_existing(user_path(out))
    if config.keys.training is not None:
        from heldout.training.api import run_config

        return run_config(config, user_path(out) if out else None, save)
    config.options()  # so that a fault is reported under the config's name
    keys = config.keys
    evaluation = evaluate(keys.table, keys.task, scheduler=keys.scheduler, **config.given)
    if out:
        save(evaluation, out)
    return evaluation
