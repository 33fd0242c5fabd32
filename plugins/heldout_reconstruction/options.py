"""Reconstruction's options."""

import attrs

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
