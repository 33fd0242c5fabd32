"""Reconstruction's options."""

import math
from typing import Literal

import attrs
from attrs import validators as check

from heldout.plugin import Options, option

NATIVE = "native"


@attrs.frozen(kw_only=True)
class ReconstructionOptions(Options):
    """What `heldout evaluate reconstruction --help` lists.

    >>> ReconstructionOptions(truth="x_*", prediction="hat_*").truth_space
    'native'
    """

    truth: str | None = option(
        "Pattern such as 'x_*', whose * is the feature; or a matrix column, .npy or .npz file.",
        None,
        file=True,
    )
    prediction: str | None = option("The reconstructions, given as truth is.", None, file=True)
    truth_space: str = option("The coordinates that the truth is in, such as 'snv'.", NATIVE)
    prediction_space: str = option("The coordinates that the prediction is in.", NATIVE)
    data_range: float | None = option(
        "The largest possible value minus the smallest, such as 255. It gives the PSNR.",
        None,
        validator=check.optional([check.gt(0), check.lt(math.inf)]),
    )
    abundances: bool = option("Unmixing: check that both sides hold abundances.", False)
    abundance_constraint: Literal["sum_to_one", "nonnegative"] = option(
        "Whether a row's abundances must sum to 1, or only not be negative.", "sum_to_one"
    )
