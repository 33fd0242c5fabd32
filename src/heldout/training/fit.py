"""A saved fit: open it without running anything that is not trusted, and apply it to new rows."""

import hashlib
from collections.abc import Iterable, Sequence
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import attrs
import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import parquet

from heldout.design.names import without_extension
from heldout.kernel.documents import from_json
from heldout.kernel.estimator import Axis, Learning, Outputs
from heldout.kernel.linking import without_augmentation
from heldout.kernel.registry import registry
from heldout.kernel.task import Task
from heldout.support.arrays import Array
from heldout.support.errors import BundleError, InputError, import_extra, listing
from heldout.support.paths import user_path
from heldout.tables.labels import Labels
from heldout.tables.read import read_table
from heldout.tables.table import Table, to_arrow
from heldout.training import model
from heldout.training.documents import Contract, Identity
from heldout.training.features import (
    as_given,
    axis_of,
    pointing_at_gaps,
    read_features,
    refuse_mismatch,
)
from heldout.training.packing import unpack

CONTRACT, MODEL, HELD_OUT = "fit.json", "model.skops", "held_out.parquet"


@attrs.frozen(eq=False)
class Fit:
    contract: Contract
    members: Sequence[model.Member] = attrs.field(repr=False)
    """The fitted steps by name: of one model, or of each in an ensemble."""
    held_out: pa.Table = attrs.field(repr=False)
    """The level and value of each identity that the run held out."""
    task: Task[Any] = attrs.field(repr=False)

    @property
    def learning(self) -> Learning:
        assert self.task.training is not None
        return self.task.training

    def predict(
        self,
        table: Any,
        *,
        input_unit: str | None = None,
        wavelengths: Iterable[float] | None = None,
    ) -> pd.DataFrame:
        """One row of calibrated predictions for each of the table's, with its id if it has one."""
        table, contract = read_table(table), self.contract
        features = self.features(table, input_unit, wavelengths)
        with pointing_at_gaps(features, contract.inputs):
            outputs = self.outputs(features)
        columns = {}
        if (key := contract.identity.id) and key in table:
            columns[key] = table.text(key)
        columns |= self.learning.tabulate(outputs, contract.facts, self._axis(features))[0]
        columns |= self.learning.decide(outputs, contract.facts)
        if contract.output_space:
            columns["space"] = Labels(np.zeros(table.rows, int), pa.array([contract.output_space]))
        frame: pd.DataFrame = pa.table({k: to_arrow(x) for k, x in columns.items()}).to_pandas()
        return frame

    def features(
        self, table: Table, unit: str | None, wavelengths: Iterable[float] | None
    ) -> Array:
        """The table's features, if they are what the contract demands."""
        refuse_mismatch(attrs.evolve(table, used={}), self.contract.inputs, unit, wavelengths)
        return read_features(table, self.contract.inputs)

    def outputs(self, features: Array) -> Outputs:
        contract = self.contract
        given = as_given(features.copy(), contract.inputs)
        with model.blamed_on("Prediction failed"):
            outputs = dict(model.predict(self.members, given, self.learning, contract.facts))
        if contract.calibrator is not None:
            calibrator = registry().get("calibrator", contract.calibrator.name, self.task)
            raw, fitted = outputs[calibrator.array], contract.calibrator.parameters
            pairs = zip(fitted, [raw] if len(fitted) == 1 else raw.T, strict=True)
            with model.blamed_on("Calibration failed"):
                parts = [calibrator.apply(*pair) for pair in pairs]
            outputs[calibrator.array] = parts[0] if len(parts) == 1 else np.column_stack(parts)
        return outputs

    def _axis(self, features: Array) -> Axis:
        inputs = self.contract.inputs
        axis, row = axis_of(inputs), as_given(features[:1].copy(), inputs)
        for name, step in self.members[0][:-1] if self.learning.rebuilds else ():
            row = model.transform(name, step, row)
            axis = model.axis_after(name, step, axis, row.shape[1])
        return axis


def load_fit(path: str | Path, *, trust: Iterable[str] = ()) -> Fit:
    """Open a saved fit, without running anything that is not trusted.

    Parameters:
        path: The folder that `save_fit` named.
        trust: Types to allow, beyond those that skops and the installed plugins vouch for.

    >>> table = {"x": np.arange(20.0), "y": ["low"] * 10 + ["high"] * 10}
    >>> settings = {"truth": "y", "features": "x", "model": "logistic", "save_fit": "fit"}
    >>> result = heldout.train(table, "classification", **settings)
    >>> heldout.load_fit("fit").predict({"x": [1.0]})["predicted_class"].tolist()
    ['low']
    """
    folder = user_path(path)
    if not (folder / CONTRACT).is_file():
        raise InputError(
            f"{folder} holds no {CONTRACT}, the contract that says what a fit takes. "
            "Name a folder that save_fit wrote, or train again with save_fit."
        )
    contract = from_json(_read(folder / CONTRACT), str(folder / CONTRACT))
    if not isinstance(contract, Contract):
        raise BundleError(f"{folder / CONTRACT} is another kind of document. Train again.")
    task: Task[Any] = registry().get("task", contract.task)
    if task.training is None:
        raise BundleError(f"{folder / CONTRACT} names the task {task.name}, which has no fits.")
    data = _read(folder / MODEL, contract.model_sha256)
    identities_ = _read(folder / HELD_OUT, contract.held_out_sha256)
    skops = import_extra("skops.io", "train")
    allowed = {trust} if isinstance(trust, str) else set(trust)
    with model.blamed_on(str(folder)):
        unusual = skops.get_untrusted_types(data=data)
        if refused := [n for n in unusual if n not in allowed and not _registered(n, task)]:
            raise InputError(
                f"the model holds {listing(refused, 20)}, which skops does not vouch for: a forged "
                "file could misuse them. If you made this fit or trust its maker, name each with "
                "trust (--trust)."
            )
        members = skops.loads(data, trusted=unusual)
        for member in members:
            unpack(member)
        return Fit(contract, members, parquet.read_table(pa.BufferReader(identities_)), task)


def _read(path: Path, sha256: str | None = None) -> bytes:
    try:
        data = path.read_bytes()
    except OSError as error:
        raise BundleError(f"{path} cannot be read: {error.strerror}. Restore it.") from None
    if sha256 is not None and hashlib.sha256(data).hexdigest() != sha256:
        raise BundleError(f"{path} has changed since it was written. Restore it, or train again.")
    return data


def _registered(name: str, task: Task[Any]) -> bool:
    """Only paths that an installed plugin lists are imported, never one from the file."""
    for entry in registry().all("estimator", task):
        for path in entry.trusted:
            same_package = path.replace(":", ".").partition(".")[0] == name.partition(".")[0]
            if same_package and path.endswith(f":{name.rpartition('.')[2]}"):
                resolved = resolve_name(path)
                if name == f"{resolved.__module__}.{resolved.__name__}":
                    return True
    return False


def identities(table: Table, identity: Identity) -> dict[str, Labels]:
    """Each level at which two rows can be the same. The table has its derived columns."""
    levels = {f"unit {key}": table.ids(key) for key in identity.unit}
    if identity.id:
        ids = table.ids(identity.id)  # an augmented copy is its original
        levels["id"] = ids.merged(without_augmentation(without_extension(ids.values)))
    return levels
