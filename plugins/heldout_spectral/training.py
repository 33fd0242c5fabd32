"""How a spectral reconstruction is trained: as any other, with its bands and unit kept track of."""

from collections.abc import Mapping, Sequence
from typing import Any

from heldout.plugin import Axis, Facts, InputError, Outputs, Table, Target
from heldout_reconstruction import ReconstructionLearning
from heldout_spectral.bands import declared_unit, read_wavelengths


class SpectralLearning(ReconstructionLearning):
    def inputs(self, table: Table, options: Any, settings: Any) -> Mapping[str, Any]:
        defaults = {
            **super().inputs(table, options, settings),
            "input_unit": declared_unit(options),
        }
        if settings.input_unit not in (None, defaults["input_unit"]):
            raise InputError("input_unit differs from radiometric_unit. Keep only the latter.")
        keys = settings.features or defaults.get("features", ())
        if options.wavelengths or options.wavelength_range:
            sizes = (table.matrix(k).shape[1] if k in table else len(table.match(k)) for k in keys)
            bands = Target({}, {"features": range(sum(sizes)), "named": ()})
            defaults["wavelengths"] = read_wavelengths(bands, options)
        return defaults

    def tabulate(
        self, outputs: Outputs, facts: Facts, axis: Axis
    ) -> tuple[Mapping[str, Any], Mapping[str, Any]]:
        columns, pointers = super().tabulate(outputs, facts, axis)
        added = {
            "radiometric_unit": f"{axis.unit}, transformed" if axis.space else axis.unit,
            "prediction_radiometric_unit": None,
            "wavelengths": (),
            "wavelength_range": None,
        }
        return columns, {**pointers, **added}

    def feature_names(self, facts: Facts, axis: Axis) -> Sequence[str]:
        if axis.wavelengths is None:
            raise InputError(
                "The learner's columns have no wavelengths. Give wavelengths, or a pattern whose * "
                "is one. After a step that mixes bands, such as pca, use the reconstruction task."
            )
        return [f"{band:.12g}" for band in axis.wavelengths]
