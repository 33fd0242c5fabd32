"""The recipe steps that no library has in this form. steps.py names them.

A training run fills in a step's `wavelengths`, and reads `wavelengths_` from one that changes them.
"""

from typing import Any, Self

import numpy as np
from chemotools.scatter import StandardNormalVariate
from scipy.interpolate import make_interp_spline
from scipy.signal import savgol_filter
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import validate_data

from heldout.plugin import Array

_ROWS_AT_ONCE = 4096


class Snv(StandardNormalVariate):  # type: ignore[misc]
    """Each spectrum's z-scores, with the sample standard deviation (n − 1) that defines SNV."""

    def transform(self, X: Any, y: Any = None) -> Array:
        if (np.ptp(np.asarray(X), axis=1) == 0).any():
            raise ValueError("snv cannot scale a constant spectrum. Remove it from the table")
        scores: Array = super().transform(X)
        scores *= np.sqrt(1 - 1 / scores.shape[1])
        return scores


class _Step(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """A step that learns nothing from the rows."""

    def fit(self, X: Any, y: Any = None) -> Self:
        self._prepare(validate_data(self, X, dtype=np.float64).shape[1])
        return self

    def transform(self, X: Any) -> Array:
        return self._apply(validate_data(self, X, dtype=np.float64, reset=False))

    def _prepare(self, bands: int) -> None:
        raise NotImplementedError

    def _apply(self, spectra: Array) -> Array:
        raise NotImplementedError


class _OnAxis(_Step):
    def __init__(self, wavelengths: Any = None) -> None:
        self.wavelengths = wavelengths

    def _prepare(self, bands: int) -> None:
        if self.wavelengths is None:
            raise ValueError(
                "this step needs wavelengths. Name the features with a pattern whose * is the "
                "wavelength, or give wavelengths, and put the step before any that mixes bands"
            )
        self.axis_ = np.asarray(self.wavelengths, float)
        if bands < 2 or self.axis_.shape != (bands,) or not (np.diff(self.axis_) > 0).all():
            raise ValueError(f"give one wavelength for each of {bands} bands, strictly increasing")


class Reflectance(_Step):
    """(x − dark) / (white − dark), unclipped. Each reference is a number, or one per band."""

    def __init__(self, dark: Any = 0.0, white: Any = None) -> None:
        self.dark, self.white = dark, white

    def _prepare(self, bands: int) -> None:
        dark, white = np.asarray(self.dark, float), np.asarray(self.white, float)
        if not {dark.shape, white.shape} <= {(), (bands,)}:
            raise ValueError(f"give dark and white as one number, or one for each of {bands} bands")
        if not (white > dark).all():
            raise ValueError("give a white reference that is above dark in every band")
        self.dark_, self.span_ = np.atleast_1d(dark, white - dark)

    def _apply(self, spectra: Array) -> Array:
        return np.asarray((spectra - self.dark_) / self.span_)


class Derivative(_OnAxis):
    """Δx/Δλ between neighbouring bands, placed at their midpoints."""

    def _prepare(self, bands: int) -> None:
        super()._prepare(bands)
        self.wavelengths_ = (self.axis_[1:] + self.axis_[:-1]) / 2

    def _apply(self, spectra: Array) -> Array:
        return np.asarray(np.diff(spectra, axis=1) / np.diff(self.axis_))

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        return np.array([f"{position:.12g}" for position in self.wavelengths_], object)


class Resample(_OnAxis):
    """Linear interpolation at the wavelengths `to`, without extrapolation."""

    def __init__(self, to: Any = None, wavelengths: Any = None) -> None:
        self.to, self.wavelengths = to, wavelengths

    def _prepare(self, bands: int) -> None:
        super()._prepare(bands)
        grid, first, last = np.atleast_1d(np.asarray(self.to, float)), *self.axis_[[0, -1]]
        if not (grid.size and (np.diff(grid) > 0).all() and first <= grid[0] <= grid[-1] <= last):
            raise ValueError(f"give `to` as increasing wavelengths from {first:g} to {last:g}")
        self.wavelengths_ = grid

    def _apply(self, spectra: Array) -> Array:
        return np.asarray(make_interp_spline(self.axis_, spectra, k=1, axis=1)(self.wavelengths_))

    get_feature_names_out = Derivative.get_feature_names_out


class SavitzkyGolay(_OnAxis):
    """Local polynomial smoothing. Derivatives are per unit of wavelength, or per band without."""

    def __init__(
        self, window_length: int = 11, polyorder: int = 2, deriv: int = 0, wavelengths: Any = None
    ) -> None:
        self.window_length, self.polyorder = window_length, polyorder
        self.deriv, self.wavelengths = deriv, wavelengths

    def _prepare(self, bands: int) -> None:
        self.spacing_ = 1.0
        if self.wavelengths is not None:
            super()._prepare(bands)
            gaps = np.diff(self.axis_)
            self.spacing_ = float(gaps.mean())
            if self.deriv and not np.allclose(gaps, self.spacing_, rtol=0.01):
                raise ValueError("a savgol derivative needs evenly spaced bands. Resample first")

    def _apply(self, spectra: Array) -> Array:
        shape = self.window_length, self.polyorder, self.deriv, self.spacing_
        return np.asarray(savgol_filter(spectra, *shape, axis=1))


class Continuum(_OnAxis):
    """Divide each spectrum by its upper concave hull."""

    def _apply(self, spectra: Array) -> Array:
        starts = range(0, len(spectra), _ROWS_AT_ONCE)
        hull = np.vstack([_upper_hull(self.axis_, spectra[i : i + _ROWS_AT_ONCE]) for i in starts])
        if not (hull > 0).all():
            raise ValueError("continuum needs a positive hull. Put it before any centring step")
        return np.asarray(spectra / hull)


def _upper_hull(axis: Array, spectra: Array) -> Array:
    """Andrew's monotone chain, run for all spectra at once."""
    rows, bands = np.arange(len(spectra)), np.arange(len(axis))
    before = np.tile(bands - 1, (len(spectra), 1))  # each vertex's predecessor on the hull
    vertex = np.ones(spectra.shape, bool)
    for band in bands[2:]:
        open_ = rows
        while len(open_):
            middle = before[open_, band]
            left = before[open_, middle]
            base = spectra[open_, left]
            to_middle = (spectra[open_, middle] - base) * (axis[band] - axis[left])
            sags = to_middle <= (spectra[open_, band] - base) * (axis[middle] - axis[left])
            open_, left = open_[sags], left[sags]
            vertex[open_, middle[sags]] = False
            before[open_, band] = left
            open_ = open_[left > 0]
    low = np.maximum.accumulate(np.where(vertex, bands, 0), axis=1)
    high = np.minimum.accumulate(np.where(vertex, bands, bands[-1])[:, ::-1], axis=1)[:, ::-1]
    share = (axis - axis[low]) / np.where(vertex, 1, axis[high] - axis[low])
    start, end = (np.take_along_axis(spectra, ends, axis=1) for ends in (low, high))
    return np.asarray(start + share * (end - start))
