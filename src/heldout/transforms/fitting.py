"""Fit a chain of transforms, such as a calibrator, so that no prediction fits its own."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import attrs
import numpy as np

from heldout.design.fits import Fit, Role, Subset
from heldout.kernel.options import Options
from heldout.kernel.registry import registry
from heldout.kernel.results import Finding
from heldout.kernel.target import Target
from heldout.kernel.task import Task
from heldout.kernel.transform import State, Transform
from heldout.measure.merging import Collected
from heldout.measure.selection import Selection
from heldout.measure.source import Piece, Source, TargetRows
from heldout.support.errors import InputError, LeakageError, listing
from heldout.support.structuring import structure, unstructure
from heldout.support.threads import in_threads
from heldout.transforms.applying import Chain, Chains, apply_all, apply_chain
from heldout.transforms.document import Calibration, States, TargetCalibration
from heldout.transforms.fitted_rows import prediction_hashes, recognise, remember
from heldout.transforms.splits import fits_to_transform, leak_into_calibration


@attrs.frozen(eq=False)
class Fitted:
    calibrator: Transform | None
    chains: Mapping[int, Chains]
    """By the number of the target."""
    options: Options
    """With any that a frozen calibration fixes."""
    document: Calibration
    """Stored as calibration.json."""
    findings: Sequence[Finding]

    @property
    def apply(self) -> Any:
        """(targets, design) -> targets. It holds no more than a worker needs."""
        return partial(apply_all, self.calibrator, self.chains)


def fit_transforms(
    task: Task[Any], source: Source, options: Options, frozen: Calibration | None
) -> Fitted | None:
    """The calibrator that the options name, and then the task's own transforms."""
    if frozen is not None and frozen.task != task.name:
        raise InputError(f"The calibration is for {frozen.task}, not {task.name}. Name another.")
    name = frozen.calibrator if frozen else options.calibrate
    named = name and name.casefold() != "none"
    calibrator: Transform | None = registry().get("calibrator", str(name), task) if named else None
    if not (steps := [*filter(None, [calibrator]), *task.transforms(options)]):
        return None
    targets = dict(enumerate(source.sample.targets))
    if not (chosen := {at: own for at, own in targets.items() if steps[0].array in own}):
        raise InputError(
            f"{steps[0].name} acts on {steps[0].array}, which these options do "
            f"not give. Add that, or leave {'calibrate' if calibrator else steps[0].name} out."
        )
    if frozen is not None:
        return _frozen(frozen, calibrator, steps, chosen, source, options)
    design, findings = source.design, list[Finding]()
    fits = fits_to_transform(design)
    if leak := leak_into_calibration(design):
        findings.append(
            _leak(
                f"The calibrator would be fitted on {leak}.",
                "Keep each unit on one side, and calibrate on the past",
                options,
            )
        )
    if len(fits) < np.count_nonzero(design.fits.rows_per_model(Role.TEST)):
        message = "With this many folds, blocks of them were calibrated from the other blocks."
        findings.append(Finding("CALIBRATION_IN_BLOCKS", "note", message))
    # One of several targets may lack labels, and should not cost the others their calibration.
    fitted = {at: _fit(calibrator, steps, at, source, fits, len(chosen) > 1) for at in chosen}
    carried = {name: getattr(options, name) for step in steps for name in step.options}
    document = Calibration(
        task=task.name,
        calibrator=calibrator.name if calibrator else None,
        scheme="calibration_rows" if design.fits.lists_calibration else "cross_fitted",
        options={
            name: value for name, value in unstructure(carried).items() if value not in (None, [])
        },
        targets=tuple(record for _, record in fitted.values()),
    )
    for record in document.targets:
        for own in list[TargetCalibration | States]([record, *record.transforms.values()]):
            findings += _warnings(record.name, own.folds or {"": own.parameters})
    return Fitted(calibrator, {at: x for at, (x, _) in fitted.items()}, options, document, findings)


def with_frozen_options(options: Options, frozen: Calibration | None) -> Options:
    """Those that it carries, such as the coverage of its sets, apply unless others are given."""
    fields = attrs.fields_dict(type(options))
    carried = frozen.options.items() if frozen else ()
    unset = {k: x for k, x in carried if k in fields and getattr(options, k) == fields[k].default}
    if not unset:
        return options
    fixed = structure({**unstructure(options), **unset}, type(options), "the calibration's options")
    return attrs.evolve(options, **{key: getattr(fixed, key) for key in unset})


def _fit(
    calibrator: Transform | None,
    steps: Sequence[Transform],
    number: int,
    source: Source,
    fits: Sequence[Fit],
    lenient: bool,
) -> tuple[Chains, TargetCalibration]:
    target, design = source.sample.targets[number], source.design
    everything = Subset(Role.CALIBRATION if design.fits.lists_calibration else Role.TEST)

    def fit_chain(fit: Fit) -> Chain:
        chain: list[tuple[Transform, State]] = []
        for step in steps:
            through = partial(apply_chain, calibrator, tuple(chain)) if chain else None
            rows = source.view(TargetRows(number, fit.calibration, through=through), gathering=True)
            if rows.rows:
                chain.append((step, dict(step.fit(rows))))
            elif lenient and step.unfitted is not None:
                chain.append((step, dict(step.unfitted)))
            else:
                where = (
                    f" for {'fold' if design.folds else 'repeat'} {fit.name!r}" if fit.name else ""
                )
                raise InputError(
                    f"No calibration row{where} has both truth and a prediction"
                    f"{target.name and f' of {target.name}'}. Add some, or leave calibrate out."
                )
        return chain

    hashed = source.add_up(partial(_hashes, TargetRows(number, everything), steps[0].array))
    # With several models, one more fit on all the rows gives the calibration for new predictions.
    final = [Fit("", everything, None, everything)] if design.fits.models else []
    possible = [fit for fit in fits if fit.calibration]
    chains = list(in_threads(fit_chain, [*possible, *final], design.rows * source.in_memory))
    each = list(zip(possible, chains, strict=False))
    states = {
        step: States(
            parameters=dict(chains[-1][at][1]),
            folds={fit.name: dict(chain[at][1]) for fit, chain in each if fit.name},
        )
        for at, step in enumerate(steps)
    }
    first = states.pop(calibrator) if calibrator else States(parameters={}, folds={})
    predictions, entries = map(np.concatenate, zip(*hashed().items, strict=True))
    record = TargetCalibration(
        name=target.name,
        facts=_facts(steps, target),
        parameters=first.parameters,
        folds=first.folds,
        fitted_on=remember(predictions, source.design, entries),
        transforms={step.name: fitted for step, fitted in states.items()},
    )
    unfitted = [
        code
        for fit in fits
        if not fit.calibration and fit.models is not None
        for code in fit.models
    ]
    errors_cancel = not (design.fits.lists_calibration or design.fits.is_forward_in_time)
    rows = 0 if errors_cancel else record.fitted_on.rows
    return Chains([(fit.models, chain) for fit, chain in each], unfitted, rows), record


def _hashes(select: Any, array: str, piece: Piece) -> Collected:
    selection: Selection = select(piece)
    rows, entries = selection.target, piece.entries_of(selection)
    hashes = prediction_hashes(rows, array) if rows.rows else np.empty(0, np.uint64)
    return Collected([(hashes, entries)])


def _predicted(number: int, piece: Piece) -> Selection:
    """The scored rows that have a prediction, with or without truth."""
    target, design = piece.targets[number], piece.design
    known = True if target.has_prediction is None else target.has_prediction
    return Selection.of(target, design, design.having(design.scored) & known)


def _frozen(
    frozen: Calibration,
    calibrator: Transform | None,
    steps: Sequence[Transform],
    targets: Mapping[int, Target],
    source: Source,
    options: Options,
) -> Fitted:
    records = {record.name: record for record in frozen.targets}
    chains, findings = dict[int, Chains](), list[Finding]()
    for number, target in targets.items():
        record = _matching(records, steps, target)
        hashed = source.add_up(partial(_hashes, partial(_predicted, number), steps[0].array))
        predictions, entries = map(np.concatenate, zip(*hashed().items, strict=True))
        for same, shared in recognise(record.fitted_on, predictions, source.design, entries):
            problem = f"The calibration was fitted on {shared}, which are here again."
            if same:
                findings.append(_leak(problem, "Apply it to new units only", options))
            else:
                advice = "Their predictions differ. Check that they are other rows."
                findings.append(Finding("CALIBRATION_IDS_RECUR", "warning", problem, advice))
        try:
            stored = [record if x is calibrator else record.transforms[x.name] for x in steps]
            chain = [(step, fitted.parameters) for step, fitted in zip(steps, stored, strict=True)]
            apply_chain(calibrator, chain, target.take(slice(1)))
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(
                f"The calibration's parameters do not suit {listing(x.name for x in steps)} "
                f"({str(error).rstrip('.')}). Use the file as it was written."
            ) from None
        chains[number] = Chains([(None, chain)], rows=record.fitted_on.rows)
        findings += (x for _, state in chain for x in _warnings(record.name, {"": state}))
    fields = attrs.fields_dict(type(options))
    for name in dict.fromkeys(name for step in steps for name in step.options):
        value = frozen.options.get(name, unstructure(fields[name].default))
        if value is None and calibrator and name in calibrator.options:
            continue  # such as a threshold, which can be added afterwards
        if (own := unstructure(getattr(options, name))) != value:
            message = f"{name} is {own} here, and was frozen as {value}."
            if any(name in step.options for step in steps if step is not calibrator):
                raise InputError(
                    f"{message} It was fitted for that: leave {name} out, or fit again."
                )
            advice = "A setting chosen on the scored rows flatters the result."
            findings.append(Finding("CALIBRATION_OVERRIDDEN", "warning", message, advice))
    return Fitted(calibrator, chains, options, frozen, findings)


def _matching(
    records: Mapping[str, TargetCalibration], steps: Sequence[Transform], target: Target
) -> TargetCalibration:
    if (record := records.get(target.name)) is None:
        raise InputError(
            f"The calibration is for the targets {listing(records)}, not {target.name!r}. "
            "Name the calibration of this model."
        )
    for name, fact in _facts(steps, target).items():
        if record.facts.get(name) != fact:
            raise InputError(
                f"The calibration is for the {name} {record.facts.get(name)!s:.200}, and these "
                f"predictions have {fact!s:.200}. Give the same {name}, in that order."
            )
    return record


def _facts(steps: Sequence[Transform], target: Target) -> dict[str, Any]:
    names = (name for step in steps for name in step.facts)
    return {name: unstructure(target[name]) for name in names if name in target}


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
