"""The spectral task's figures: reconstruction's, on named axes."""

from collections.abc import Mapping

from matplotlib.figure import Figure

from heldout.drawing import label
from heldout.plugin import Evaluation
from heldout_reconstruction import NATIVE, Reconstruction

_AXES = {"um": "Wavelength (µm)", "angstrom": "Wavelength (Å)", "cm-1": "Wavenumber (cm⁻¹)"}


def figures(evaluation: Evaluation) -> Mapping[str, Figure]:
    details = evaluation.summary.details
    unit, space = details["wavelength_unit"], details["space"]
    # Transformed spectra are no longer in their radiometric unit.
    values = details["radiometric_unit"] if space.casefold() == NATIVE else space
    across = _AXES.get(unit, f"Wavelength ({label(unit)})")
    return Reconstruction().figures(
        evaluation, feature="band", rows="spectra", across=across, values=label(values, 22)
    )
