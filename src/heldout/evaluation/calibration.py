"""Calibrate predictions, so that none is calibrated by itself."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import attrs
import numpy as np

from heldout.evaluation.calibration_document import Calibration, TargetCalibration
from heldout.evaluation.calibration_plan import CalibrationPlan, Turn, plan_calibration, straddling
from heldout.evaluation.fitted_rows import recognise, remember
from heldout.kernel.calibrator import Calibrator
from heldout.kernel.documents import from_json
from heldout.kernel.options import Options
from heldout.kernel.registry import registry
from heldout.kernel.results import Finding
from heldout.kernel.target import Target
from heldout.kernel.task import Task
from heldout.measure.scored import usable
from heldout.support.arrays import Array
from heldout.support.errors import InputError, LeakageError, listing
from heldout.support.structuring import structure, unstructure
from heldout.support.threads import in_threads
from heldout.tables.design import Design, Role
from heldout.tables.labels import renumber
from heldout.tables.read import read_bytes


@attrs.frozen(eq=False)
class Calibrated:
    targets: Sequence[Target]
    """In the order given. Those that were calibrated have the fact "calibrated"."""
    options: Options
    """The options, with any that a frozen calibration fixes."""
    calibrator: Calibrator
    document: Calibration
    """Stored as calibration.json."""
    findings: Sequence[Finding] = ()


def _names_file(option: str | None) -> bool:
    return str(option).casefold().endswith(".json")


def read_calibration(option: str | None) -> Calibration | None:
    """The frozen calibration that the `calibrate` option names, if it names a file."""
    if option is None or not _names_file(option):
        return None
    document = from_json(read_bytes(option), option)
    if not isinstance(document, Calibration):
        raise InputError(f"{option} is not a calibration. Name a bundle's calibration.json.")
    return document


def frozen_in(documents: dict[str, Any], options: Options) -> Calibration | None:
    """The frozen calibration that a stored result was made with, if any."""
    return documents.get("calibration") if _names_file(options.calibrate) else None


def calibrate(
    task: Task[Any],
    targets: Sequence[Target],
    design: Design,
    options: Options,
    frozen: Calibration | None,
) -> Calibrated:
    if frozen is not None and frozen.task != task.name:
        raise InputError(f"The calibration is for {frozen.task}, not {task.name}. Name another.")
    name = frozen.calibrator if frozen else str(options.calibrate)
    calibrator: Calibrator = registry().get("calibrator", name, task)
    chosen = [target for target in targets if calibrator.array in target]
    if not chosen:
        raise InputError(
            f"The calibrator {calibrator.name} acts on {calibrator.array}, which these options do "
            "not give. Add that, or leave calibrate out."
        )
    if frozen is None:
        made = _fit_and_apply(task, calibrator, chosen, design, options)
    else:
        made = _apply_frozen(frozen, calibrator, chosen, design, options)
    changed = dict(zip(chosen, made.targets, strict=True))
    return attrs.evolve(made, targets=[changed.get(target, target) for target in targets])


def _fit_and_apply(
    task: Task[Any],
    calibrator: Calibrator,
    targets: Sequence[Target],
    design: Design,
    options: Options,
) -> Calibrated:
    plan, findings = plan_calibration(design), list[Finding]()
    if shared := straddling(design, plan.role):
        problem = f"The calibrator would be fitted on {shared}, and then score them."
        findings.append(_leak(problem, "Keep each unit on one side", options))
    if plan.in_blocks:
        message = "With this many folds, blocks of them were calibrated from the other blocks."
        findings.append(Finding("CALIBRATION_IN_BLOCKS", "note", message))
    # One of several targets may lack labels, and should not cost the others their calibration.
    unfitted = calibrator.unfitted if len(targets) > 1 else None
    results = [_fit_target(calibrator, target, design, plan, unfitted) for target in targets]
    carried = {name: getattr(options, name) for name in calibrator.options}
    document = Calibration(
        task=task.name,
        calibrator=calibrator.name,
        scheme="cross_fitted" if plan.role == Role.TEST else "calibration_rows",
        options={name: value for name, value in unstructure(carried).items() if value is not None},
        targets=tuple(record for _, record in results),
    )
    for record in document.targets:
        findings += _warnings(record.name, record.folds or {"": record.parameters})
    return Calibrated([target for target, _ in results], options, calibrator, document, findings)


def _fit_target(
    calibrator: Calibrator,
    target: Target,
    design: Design,
    plan: CalibrationPlan,
    unfitted: Mapping[str, Any] | None,
) -> tuple[Target, TargetCalibration]:
    known, values = usable(target, design), np.array(target[calibrator.array], float)
    everything = np.flatnonzero(known & design.having(plan.role))

    def learn(turn: Turn) -> Mapping[str, Any]:
        rows = (rows := turn.fitted)[known[rows]]
        if not len(rows):
            if unfitted is not None:
                return unfitted
            where = f" for fold {turn.name!r}" if turn.name else ""
            raise InputError(
                f"No calibration row{where} has both truth and a prediction"
                f"{f' of {target.name}' if target.name else ''}. Add some, or leave calibrate out."
            )
        fitting = attrs.evolve(
            target.take(rows),
            weight=None if design.weight is None else design.weight[rows],
            unit=None if design.units is None else renumber(design.units.codes[rows])[0],
        )
        return calibrator.fit(fitting)

    def fit(turn: Turn) -> dict[str, Any]:
        parameters = dict(learn(turn))
        if len(turn.applied):
            raw = target.take(turn.applied)[calibrator.array]
            values[turn.applied] = calibrator.apply(parameters, raw)
        return parameters

    # With folds, one more fit on all the rows gives the calibration for new predictions.
    final = [] if design.folds is None else [Turn(None, everything, everything[:0])]
    fitted = list(in_threads(fit, [*plan.turns, *final], len(plan.turns[0].pool)))
    record = TargetCalibration(
        name=target.name,
        facts=_facts(calibrator, target),
        parameters=fitted[-1],
        folds={x.name: own for x, own in zip(plan.turns, fitted, strict=False) if x.name},
        fitted_on=remember(target, calibrator.array, design, everything),
    )
    return _replaced(target, calibrator, values), record


def _apply_frozen(
    frozen: Calibration,
    calibrator: Calibrator,
    targets: Sequence[Target],
    design: Design,
    options: Options,
) -> Calibrated:
    records = {record.name: record for record in frozen.targets}
    results, findings = list[Target](), list[Finding]()
    for target in targets:
        record = _matching(records, calibrator, target)
        known = True if target.has_prediction is None else target.has_prediction
        rows = np.flatnonzero(design.having(design.scored) & known)
        for same, shared in recognise(record.fitted_on, target, calibrator.array, design, rows):
            problem = f"The calibration was fitted on {shared}, which are here again."
            if same:
                findings.append(_leak(problem, "Apply it to new units only", options))
            else:
                advice = "Their predictions differ. Check that they are other rows."
                findings.append(Finding("CALIBRATION_IDS_RECUR", "warning", problem, advice))
        try:
            values = calibrator.apply(record.parameters, target[calibrator.array])
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(
                f"The calibration's parameters do not suit {calibrator.name} "
                f"({str(error).rstrip('.')}). Use the file as it was written."
            ) from None
        results.append(_replaced(target, calibrator, values))
        findings += _warnings(record.name, {"": record.parameters})
    carried = {name: frozen.options[name] for name in calibrator.options if name in frozen.options}
    fixed = structure(carried, type(options), "the calibration's options") if carried else options
    for name, value in carried.items():
        if getattr(options, name) is None:
            options = attrs.evolve(options, **{name: getattr(fixed, name)})
        elif getattr(options, name) != value:
            message = f"{name} is {getattr(options, name)} here, and was frozen as {value}."
            advice = "A setting chosen on the scored rows flatters the result."
            findings.append(Finding("CALIBRATION_OVERRIDDEN", "warning", message, advice))
    return Calibrated(results, options, calibrator, frozen, findings)


def _matching(
    records: Mapping[str, TargetCalibration], calibrator: Calibrator, target: Target
) -> TargetCalibration:
    if (record := records.get(target.name)) is None:
        raise InputError(
            f"The calibration is for the targets {listing(records)}, not {target.name!r}. "
            "Name the calibration of this model."
        )
    for name, fact in _facts(calibrator, target).items():
        if record.facts.get(name) != fact:
            raise InputError(
                f"The calibration is for the {name} {record.facts.get(name)!s:.200}, and these "
                f"predictions have {fact!s:.200}. Give the same {name}, in that order."
            )
    return record


def _facts(calibrator: Calibrator, target: Target) -> dict[str, Any]:
    return {name: unstructure(target[name]) for name in calibrator.facts if name in target}


def _replaced(target: Target, calibrator: Calibrator, values: Array) -> Target:
    kept = {name: x for name, x in target.arrays.items() if name not in calibrator.supersedes}
    return attrs.evolve(
        target,
        arrays={**kept, calibrator.array: values},
        facts={**target.facts, "calibrated": True},
    )


def _leak(problem: str, remedy: str, options: Options) -> Finding:
    if not options.allow_leakage:
        raise LeakageError(f"{problem} {remedy}, or record this and go on with allow_leakage.")
    return Finding(
        "CALIBRATION_LEAKAGE", "warning", problem, "The calibrated scores are flattered."
    )


def _warnings(target: str, fits: Mapping[str, Mapping[str, Any]]) -> Iterator[Finding]:
    folds: dict[str, list[str]] = {}
    for fold, parameters in fits.items():
        if "warning" in parameters:
            folds.setdefault(str(parameters["warning"]), []).append(fold)
    for warning, names in folds.items():
        where = [target, f"fold {listing(names)}" if any(names) else ""]
        place = ", ".join(filter(None, where))
        yield Finding("CALIBRATION_FIT", "warning", f"{warning} ({place})" if place else warning)
