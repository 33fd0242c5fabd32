"""The spectral task's options."""

from typing import Any, Literal

import attrs
from attrs import validators as check

from heldout.plugin import option
from heldout_reconstruction import ReconstructionOptions


@attrs.frozen(kw_only=True)
class SpectralOptions(ReconstructionOptions):
    """What `heldout evaluate spectral --help` lists.

    >>> SpectralOptions(radiometric_unit="reflectance").wavelength_unit
    'nm'
    """

    radiometric_unit: str | None = option(
        "What the spectra measure, such as reflectance or 'W/(m2 sr nm)'. Required.", None
    )
    prediction_radiometric_unit: str | None = option(
        "The unit that the model declares, to be checked against radiometric_unit.", None
    )
    truth_calibration: str | None = option("The id of the truth's calibration.", None)
    prediction_calibration: str | None = option("The prediction's, which may differ.", None)
    wavelengths: tuple[float, ...] = option(
        "The centre of each band. By default, the number that a pattern's * stands for.",
        (),
        validator=check.deep_iterable(check.gt(0)),
    )
    wavelength_range: str | None = option(
        "In place of wavelengths, the first and last of evenly spaced bands, as 400:1000.", None
    )
    wavelength_unit: Literal["nm", "um", "angstrom", "cm-1"] = option("The axis's unit.", "nm")
    protocol: Any = option("A benchmark protocol to admit, as a .json file.", None, file=True)
    compare_protocol: Any = option("Another study's protocol, which must match.", None, file=True)
