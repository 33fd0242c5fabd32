"""Calibrate predictions, so that none is calibrated by itself."""

from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np

from heldout.kernel.calibrator import Calibrator
from heldout.kernel.errors import InputError
from heldout.kernel.options import Options
from heldout.kernel.registry import registry
from heldout.kernel.results import Finding
from heldout.kernel.target import Target
from heldout.kernel.task import Task
from heldout.measure.scored import Selection, usable
from heldout.tables.design import Design, Role


@attrs.frozen(eq=False)
class Calibrated:
    targets: Sequence[Target]
    """In the order given, each with the fact "calibrated"."""
    options: Options
    """The options, with any that a frozen calibration fixes."""
    calibrator: Calibrator
    document: Any = None
    """Stored as calibration.json."""
    findings: Sequence[Finding] = ()


def read_calibration(option: str | None) -> Any:
    """The frozen calibration that the `calibrate` option names, if it names a file."""
    return None


def frozen_in(documents: dict[str, Any], options: Options) -> Any:
    """The frozen calibration that a stored result was made with, if any."""
    return None


def calibrate(
    task: Task[Any], targets: Sequence[Target], design: Design, options: Options, frozen: Any
) -> Calibrated:
    calibrator: Calibrator = registry().get("calibrator", str(options.calibrate), task)
    declared = design.having(Role.CALIBRATION)
    if design.folds is None and not declared.any():
        raise InputError("calibrate needs fold, or a split with calibration rows. Add one.")
    results = []
    for target in targets:
        values = np.array(target[calibrator.array])
        for others, test in design.splits():
            mask = declared.copy()
            if not declared.any():
                mask[others] = True
            fitted = calibrator.fit(
                Selection.of(target, design, mask & usable(target, design)).target
            )
            values[test] = calibrator.apply(fitted, values[test])
        changed = target.with_arrays(**{calibrator.array: values})
        results.append(attrs.evolve(changed, facts={**target.facts, "calibrated": True}))
    return Calibrated(results, options, calibrator)
