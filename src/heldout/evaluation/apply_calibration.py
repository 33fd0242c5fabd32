"""Apply a frozen calibration to new predictions, which need no truth."""

import os
from typing import Any

import attrs
import numpy as np
import pandas as pd
import pyarrow as pa

from heldout.evaluation.job import gather, read_options
from heldout.evaluation.result import Evaluation
from heldout.kernel.linking import read_design, with_identities
from heldout.kernel.registry import registry
from heldout.measure.source import InMemory, Piece
from heldout.support.errors import InputError
from heldout.support.paths import user_path
from heldout.tables.inline import with_arrays
from heldout.tables.table import to_arrow
from heldout.transforms.document import Calibration, read_calibration
from heldout.transforms.fitting import fit_transforms, with_frozen_options


def apply_calibration(table: Any, calibration: Any, **options: Any) -> pd.DataFrame:
    """Calibrate new predictions, which need no truth.

    Parameters:
        table: As for `evaluate`.
        calibration: A calibration.json or its bundle, or a result that was made with `calibrate`.
        options: Those of `evaluate` that name the predictions' columns.

    Returns:
        The id, if one is named, and the task's per-row results. `attrs["findings"]` has findings.

    >>> table = {"y": [0, 1, 1, 0] * 2, "p": [0.1, 0.8, 0.4, 0.3] * 2, "fold": [1] * 4 + [2] * 4}
    >>> options = {"truth": "y", "probabilities": "p", "fold": "fold", "calibrate": "temperature"}
    >>> result = heldout.evaluate(table, "classification", **options)
    >>> heldout.apply_calibration({"p": [0.5]}, result, probabilities="p")["calibrated_1"].tolist()
    [0.5]
    """
    frozen = _document(calibration)
    rows = with_arrays(table, options, registry().get("task", frozen.task).options)
    job = gather(rows, *read_options(frozen.task, options))
    task, chosen = job.task, with_frozen_options(job.options, frozen)
    calibrator = frozen.calibrator and registry().get("calibrator", frozen.calibrator, task)
    items = with_identities(task.reshape(job.whole, chosen), chosen)
    design = read_design(items, chosen)
    with np.errstate(all="ignore"):
        if calibrator and calibrator.bind and calibrator.task == task.name and frozen.targets:
            bound = calibrator.bind(items, chosen, frozen.targets[0].facts)
        elif (other := _binder(task)) and frozen.targets:
            bound = other(items, chosen, frozen.targets[0].facts)
        else:
            bound = task.bind(items, chosen, design)
        done = fit_transforms(
            task, InMemory(design, Piece(items, design, bound, True)), chosen, frozen
        )
        if done is None:
            raise InputError("This calibration holds nothing that these options ask for.")
        columns = {chosen.id: design.ids} if chosen.id else {}
        for target in done.apply(bound, design):
            for completed in task.complete(target, done.options):
                columns |= task.columns(completed, done.options)
    frame: pd.DataFrame = pa.table({name: to_arrow(x) for name, x in columns.items()}).to_pandas()
    if isinstance(table, pd.DataFrame) and len(table) == len(frame):
        frame.index = table.index
    frame.attrs["findings"] = [attrs.asdict(finding) for finding in done.findings]
    return frame


def _binder(task: Any) -> Any:
    """Without a calibrator, the task's others still know how to read rows that have no truth."""
    own = (x for x in registry().all("calibrator", task) if x.task == task.name)
    return next((calibrator.bind for calibrator in own if calibrator.bind), None)


def _document(given: Any) -> Calibration:
    if isinstance(given, Evaluation):
        given = given.documents.get("calibration")
    elif isinstance(given, str | os.PathLike):
        path = user_path(given)
        given = read_calibration(str(path / "calibration.json" if path.is_dir() else path))
    if not isinstance(given, Calibration):
        raise InputError("Give a calibration.json, or a result that was made with calibrate.")
    return given
