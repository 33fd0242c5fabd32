"""Write fitted models, each with its contract and the identities that it must not be taught."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import pyarrow as pa
from pyarrow import parquet

from heldout.bundle.folder import new_folder, refuse_existing
from heldout.kernel.documents import to_json
from heldout.support.errors import InputError, import_extra
from heldout.support.paths import user_path
from heldout.training.documents import Contract, FittedCalibrator, Identity
from heldout.training.fit import CONTRACT, HELD_OUT, MODEL
from heldout.training.model import blamed_on
from heldout.training.nested import AllRows, Trained, libraries
from heldout.training.preparation import Setup
from heldout.training.protection import held_out_of, identity_of
from heldout.training.workers import has_pieces


def check_saving(setup: Setup) -> None:
    """Refuse before training what could not be saved after it."""
    if not setup.settings.save_fit:
        if setup.settings.save_fold_fits:
            raise InputError("save_fold_fits needs a folder. Name one with save_fit.")
        return
    # A run that was stopped before its bundle was written may have saved this very fit.
    if not (
        (user_path(setup.settings.save_fit) / CONTRACT).is_file()
        and has_pieces(setup.settings.resume)
    ):
        refuse_existing(user_path(setup.settings.save_fit))
    skops = import_extra("skops.io", "train")
    with blamed_on("This model cannot be saved without pickle. Leave save_fit out; skops"):
        dumped = skops.dumps(setup.study.candidates[0].steps)
        skops.loads(dumped, trusted=skops.get_untrusted_types(data=dumped))


def save_fits(setup: Setup, trained: Sequence[Trained]) -> None:
    """The last fit goes in the folder itself, and any others in fold_1, fold_2..."""
    assert setup.settings.save_fit
    saved = user_path(setup.settings.save_fit) / MODEL
    if saved.is_file() and saved.read_bytes() == trained[-1].model:
        return
    with new_folder(saved.parent) as scratch:
        _write(setup, trained[-1], scratch)
        for number, model in enumerate(trained[:-1], 1):
            if model.model is not None:
                (folder := scratch / f"fold_{number}").mkdir()
                _write(setup, model, folder)


def _write(setup: Setup, fitted: Trained, folder: Path) -> None:
    study, model = setup.study, fitted.model
    assert model is not None
    identity = identity_of(setup.split, setup.job.options.id)
    held_out = _held_out(setup, fitted, identity)
    calibrator = None
    if study.calibrator is not None:
        calibrator = FittedCalibrator(study.calibrator.name, tuple(fitted.about["calibrator"]))
    contract = Contract(
        task=setup.job.task.name,
        fitted_on=fitted.fold.label
        if isinstance(fitted.fold, AllRows)
        else f"training rows of {fitted.fold.label}",
        inputs=study.inputs,
        output_space=fitted.about["space"] if study.learning.rebuilds else None,
        facts=dict(study.scorer.facts),
        calibrator=calibrator,
        identity=identity,
        chosen=dict(study.candidates[fitted.chosen].settings),
        libraries=libraries(setup),
        model_sha256=hashlib.sha256(model).hexdigest(),
        held_out_sha256=hashlib.sha256(held_out).hexdigest(),
    )
    (folder / MODEL).write_bytes(model)
    (folder / HELD_OUT).write_bytes(held_out)
    (folder / CONTRACT).write_bytes(to_json(contract).encode())


def _held_out(setup: Setup, fitted: Trained, identity: Identity) -> bytes:
    """The identities of every row that was scored, or kept from this fit by an embargo."""
    folds = setup.split.folds if isinstance(fitted.fold, AllRows) else [fitted.fold]
    sink = pa.BufferOutputStream()
    parquet.write_table(held_out_of(setup.split, fitted.fold.train, folds, identity), sink)
    return bytes(sink.getvalue())
