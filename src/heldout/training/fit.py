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

from heldout.kernel.documents import from_json
from heldout.kernel.estimator import Axis, Learning, Outputs
from heldout.kernel.registry import registry
from heldout.kernel.task import Task
from heldout.support.arrays import Array
from heldout.support.errors import BundleError, InputError, import_extra, listing
from heldout.support.paths import user_path
from heldout.tables.labels import Labels
from heldout.tables.read import read_table
from heldout.tables.table import Table, to_arrow
from heldout.training import model
from heldout.training.documents import Contract
from heldout.training.features import (
    as_given,
    axis_of,
    pointing_at_gaps,
    read_features,
    refuse_mismatch,
)
from heldout.training.images import decoded, folder_of, is_collection, read_images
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
        images: str | Path | None = None,
    ) -> pd.DataFrame:
        """One row of calibrated predictions for each of the table's, with its id if it has one.

        For a fit of images, `table` may be their folder or tar. Or `images` is: the one that holds
        the files which the table names.
        """
        contract = self.contract
        table, features = self.rows(table, input_unit, wavelengths, images)
        with pointing_at_gaps(features, contract.inputs):
            outputs = self.outputs(features)
        columns = {}
        if (key := self._key) and key in table:
            columns[key] = table.text(key)
        columns |= self.learning.tabulate(outputs, contract.facts, self._axis(features))[0]
        columns |= self.learning.decide(outputs, contract.facts)
        if contract.output_space:
            columns["space"] = Labels(np.zeros(table.rows, int), pa.array([contract.output_space]))
        frame: pd.DataFrame = pa.table({k: to_arrow(x) for k, x in columns.items()}).to_pandas()
        return frame

    @property
    def decoding(self) -> str:
        """The policy under which its images were decoded, and under which new ones are."""
        if self.contract.inputs.images is None:
            raise InputError("This fit takes features, and no images. Train one with images.")
        return self.contract.inputs.images.decoding

    @property
    def _key(self) -> str | None:
        about = self.contract.inputs.images
        return self.contract.identity.id or ((about.column or "path") if about else None)

    def rows(
        self, source: Any, unit: str | None, wavelengths: Iterable[float] | None, images: Any
    ) -> tuple[Table, Array]:
        """The table and its features, if they are what the contract demands."""
        if (about := self.contract.inputs.images) is None and not images:
            table = attrs.evolve(read_table(source), used={})
            refuse_mismatch(table, self.contract.inputs, unit, wavelengths)
            return table, read_features(table, self.contract.inputs)
        policy = self.decoding
        assert about is not None
        if is_collection(source):
            names, pixels = decoded(source, policy)
            return read_table({str(self._key): names}), self._flat(np.stack(pixels))
        table = attrs.evolve(read_table(source), used={})
        if not (about.column or images):
            raise InputError(
                "Give the folder or tar of the images: as images, or in the table's place."
            )
        packed = images and not user_path(images).is_dir()
        column, key = (None, about.column) if packed and about.column else (about.column, self._key)
        file = source.source if isinstance(source, Table) and source.digest else source
        return table, self._flat(
            read_images(table, column, images, key, folder_of(file, images), policy)
        )

    def _flat(self, pixels: Array) -> Array:
        about = self.contract.inputs.images
        assert about is not None
        if pixels.shape[1:] != about.shape or pixels.dtype != np.uint8:
            raise InputError(
                f"The fit takes uint8 images of the shape {about.shape}, and these are "
                f"{pixels.dtype} of {pixels.shape[1:]}. Crop or convert them."
            )
        return pixels.reshape(len(pixels), -1)

    def image_probabilities(self, pixels: Array) -> Array:
        """Images × classes, from decoded images. `heldout_tta.predict` calls this for each view."""
        if "probabilities" not in (outputs := self.outputs(self._flat(pixels))):
            raise InputError("This fit gives no probabilities to combine. Train one that does.")
        return outputs["probabilities"]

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
