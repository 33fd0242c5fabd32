"""Spectral information divergence (Chang 2000): each spectrum is taken as a distribution."""

import numpy as np

from heldout.plugin import Array, Metric, Target
from heldout_reconstruction import in_pieces, mean_over_fit_rows

NAME = "spectral_information_divergence"


def divergences(target: Target) -> tuple[Array, Array]:
    """Per row: the divergence, NaN where a band is not positive; and whether a true one is not."""

    def work(truth: Array, prediction: Array, _: slice) -> tuple[Array, Array]:
        unfit = truth.min(axis=1) <= 0
        true, predicted = (side / np.einsum("ij->i", side)[:, None] for side in (truth, prediction))
        # The two Kullback–Leibler divergences add up to a sum whose terms are never negative.
        both = np.einsum("ij,ij->i", true - predicted, np.log(true / predicted))
        return np.where(unfit | (prediction.min(axis=1) <= 0), np.nan, both), unfit

    with np.errstate(all="ignore"):
        values, unfit = map(np.concatenate, zip(*in_pieces(target, work), strict=True))
    return values, unfit


METRICS = [
    mean_over_fit_rows(
        NAME,
        lambda target: target.cached(divergences)[0],
        lambda target: target.cached(divergences)[1],
        "a band that is zero or negative",
        task="spectral",
        better="lower",
        range=(0, np.inf),
        description="Mean symmetric Kullback–Leibler divergence between spectra, in nats.",
    ),
    Metric.from_totals(
        "non_positive_spectra",
        np.asarray,
        lambda target: np.isnan(target.cached(divergences)[0]),
        task="spectral",
        better="none",
        range=(0, np.inf),
        interval=False,
        description="Rows whose truth or prediction has a band that is zero or negative.",
    ),
]
