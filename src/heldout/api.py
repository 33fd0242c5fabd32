"""The main entry points: evaluate a table, run a config, compare and save results."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import attrs

from heldout.bundle.folder import refuse_existing
from heldout.bundle.load import load
from heldout.bundle.write import write_bundle
from heldout.evaluation.compare import compare_evaluations, name_models
from heldout.evaluation.config_file import ConfigFile, read_config
from heldout.evaluation.driver import assess
from heldout.evaluation.job import gather, read_options, with_calibration
from heldout.evaluation.result import Evaluation
from heldout.report.markdown import to_markdown
from heldout.review.comparison import Comparison
from heldout.support.errors import InputError
from heldout.tables.parts import find_parts


def evaluate(table: Any, task: str, *, scheduler: Any = None, **options: Any) -> Evaluation:
    """Evaluate predictions. `heldout evaluate TASK --help` lists a task's options.

    `table` is a path, a pandas, polars or Arrow table, or a mapping of arrays. A folder of Parquet
    files or a Dask DataFrame is evaluated part by part, on `scheduler` if one is given.
    """
    chosen = read_options(task, options)
    if (parts := find_parts(table, always=scheduler is not None)) is not None:
        return assess(attrs.evolve(with_calibration(*chosen), parts=parts, scheduler=scheduler))
    if scheduler is not None:
        raise InputError(
            "A scheduler works on Parquet files or a Dask DataFrame. Give one of those."
        )
    return assess(gather(table, *chosen))


def compare(
    *models: Evaluation | str | Path, names: Sequence[str] | None = None, **options: Any
) -> Comparison:
    """Test the differences between models on the same rows: each minus every later one.

    A model is an Evaluation or a bundle's folder. `heldout compare --help` lists the options.
    """
    named = name_models(models, names).items()
    loaded = {name: x if isinstance(x, Evaluation) else load(x) for name, x in named}
    return compare_evaluations(loaded, options)


def save(evaluation: Evaluation, folder: str | Path) -> Path:
    """Write a bundle into a new folder."""
    folder = Path(folder)
    refuse_existing(folder)
    pages = {"review.md": to_markdown(evaluation.summary, evaluation.review).encode()}
    if evaluation.config.options.get("report", True):
        from heldout.report.page import render

        pages["report.html"] = render(evaluation).encode()
    write_bundle(evaluation, folder, pages)
    return folder


def run(config: str | Path | ConfigFile, out: str | Path | None = None) -> Evaluation:
    """Run a TOML config, and save the bundle where `out` or the config says."""
    config = config if isinstance(config, ConfigFile) else read_config(config)
    out = out or config.keys.out
    if out:
        refuse_existing(Path(out))
    if config.keys.training is not None:
        from heldout.training.api import run_config

        return run_config(config, Path(out) if out else None, save)
    config.options()  # so that a fault is reported under the config's name
    keys = config.keys
    evaluation = evaluate(keys.table, keys.task, scheduler=keys.scheduler, **config.given)
    if out:
        save(evaluation, out)
    return evaluation
