"""Scatter correction: remove each spectrum's own gain and offset."""

from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._linalg._covariance import mean_spectrum
from .._utils._threads import kernel
from ..core._base import PixelwiseStep
from ..core._blocks import Array, map_rows
from ..core._pixels import Table
from ..core._sklearn import Interval


@kernel
def _snv(X: Array, out: Array) -> None:
    n_bands, real = X.shape[1], out.dtype.type
    for i in range(len(X)):
        # Sums start from the first band, so an offset cannot swamp them and flat is exactly flat.
        first, total, squares = X[i, 0], 0.0, 0.0
        for band in range(n_bands):
            value = np.float64(X[i, band] - first)
            total += value
            squares += value * value
        mean = total / n_bands
        variance = squares / n_bands - mean * mean
        scale = 1 / np.sqrt(variance) if variance > 0 else 0.0
        gain, shift = real(scale), real(mean * scale)
        for band in range(n_bands):
            out[i, band] = (X[i, band] - first) * gain - shift


def snv(X: Array) -> Array:
    """Give each row a mean of 0 and a standard deviation of 1."""
    return map_rows(_snv, X)


@kernel
def _msc(X: Array, weights: Array, level: float, out: Array) -> None:
    n_bands, real = X.shape[1], out.dtype.type
    for i in range(len(X)):
        first, total, slope, size = X[i, 0], 0.0, 0.0, 0.0
        for band in range(n_bands):
            value = np.float64(X[i, band] - first)
            total += value
            slope += value * weights[band]
            size += abs(value * weights[band])
        scale = 1 / slope if abs(slope) > 1e-7 * size else 1.0
        gain, shift = real(scale), real(level - total / n_bands * scale)
        for band in range(n_bands):
            out[i, band] = (X[i, band] - first) * gain + shift


def msc(X: Array, reference: Array) -> Array:
    """Fit ``row = a + b * reference`` to each row, and return ``(row - a) / b``."""
    level = reference.mean()
    centred = reference - level
    weights = centred / (centred @ centred) if np.ptp(reference) else np.zeros_like(centred)
    return map_rows(lambda block, out: _msc(block, weights, level, out), X)


@kernel
def _emsc(X: Array, baselines: Array, weights: Array, level: Array, out: Array) -> None:
    n_bands = X.shape[1]
    rest = np.empty(n_bands)
    for i in range(len(X)):
        first, slope, size = X[i, 0], 0.0, 0.0
        for band in range(n_bands):
            rest[band] = X[i, band] - first
            slope += rest[band] * weights[band]
            size += abs(rest[band] * weights[band])
        for k in range(len(baselines)):
            amount = 0.0
            for band in range(n_bands):
                amount += rest[band] * baselines[k, band]
            for band in range(n_bands):
                rest[band] -= amount * baselines[k, band]
        scale = 1 / slope if abs(slope) > 1e-7 * size else 1.0
        for band in range(n_bands):
            out[i, band] = rest[band] * scale + level[band]


def emsc_terms(reference: Array, baselines: Array) -> tuple[Array, Array]:
    """Return the weights that measure a spectrum's gain, and the reference's own baseline."""
    level = reference @ baselines.T @ baselines
    rest = reference - level
    is_baseline = rest @ rest <= 1e-24 * (reference @ reference)
    return np.zeros_like(rest) if is_baseline else rest / (rest @ rest), level


def _reference_spectrum(reference: Any, X: Table) -> Array:
    """Return the given reference, or else the mean of the rows."""
    if reference is None:
        return mean_spectrum(np.asarray(X))
    reference = np.array(reference, float)
    if reference.shape != X.shape[1:] or not np.isfinite(reference).all():
        raise ValueError(f"reference must be a finite spectrum of {X.shape[1]} bands, as X is.")
    return reference


class SNV(PixelwiseStep):
    """Standard normal variate: centre each spectrum and divide it by its standard deviation.

    A flat spectrum becomes zeros.

    References
    ----------
    Barnes, Dhanoa and Lister, "Standard normal variate transformation and de-trending of
    near-infrared diffuse reflectance spectra", Applied Spectroscopy, 1989. We divide by the number
    of bands, not by one less.

    Examples
    --------
    >>> from sk_hsi import SNV
    >>> SNV().fit_transform([[1.0, 3.0], [10.0, 30.0], [5.0, 5.0]])
    array([[-1.,  1.],
           [-1.,  1.],
           [ 0.,  0.]])
    """

    def _map(self, X: Array) -> Array:
        return snv(X)


class MSC(PixelwiseStep):
    """Multiplicative scatter correction: undo each spectrum's gain and offset from a reference.

    A spectrum with no share of the reference in it, such as a flat one, is only shifted.

    Parameters
    ----------
    reference : array-like of shape (n_bands,), optional
        By default the mean training spectrum.

    Attributes
    ----------
    reference_ : ndarray of shape (n_bands,)

    References
    ----------
    Geladi, MacDougall and Martens, "Linearization and scatter-correction for near-infrared
    reflectance spectra of meat", Applied Spectroscopy, 1985.

    Examples
    --------
    >>> from sk_hsi import MSC
    >>> MSC(reference=[1, 2, 4]).fit_transform([[12.0, 14.0, 18.0]])
    array([[1., 2., 4.]])
    """

    _parameter_constraints = {"reference": ["array-like", None]}

    def __init__(self, reference: Any = None) -> None:
        self.reference = reference

    def _fit(self, X: Table, y: ArrayLike | None) -> None:
        self.reference_ = _reference_spectrum(self.reference, X)

    def _map(self, X: Array) -> Array:
        return msc(X, self.reference_)


class EMSC(PixelwiseStep):
    """Extended multiplicative scatter correction: undo a gain and a polynomial baseline.

    It fits ``spectrum = baseline + gain * reference``, and returns ``(spectrum - baseline) /
    gain``. A spectrum with no share of the reference in it, such as a flat one, only has its
    baseline replaced by that of the reference.

    Parameters
    ----------
    order : int, default=2
        The degree of the baseline, which is a polynomial in the wavelength or, without
        wavelengths, in the band's number. 0 gives `MSC`.
    reference : array-like of shape (n_bands,), optional
        By default the mean training spectrum.

    Attributes
    ----------
    reference_ : ndarray of shape (n_bands,)
    baselines_ : ndarray of shape (order + 1, n_bands)
        Orthonormal polynomials, of which each baseline is a mixture.

    References
    ----------
    Martens and Stark, "Extended multiplicative signal correction and spectral interference
    subtraction", J. Pharmaceutical and Biomedical Analysis 9, 1991.

    Examples
    --------
    >>> from sk_hsi import EMSC
    >>> tilted = [[2 + 10.0, 8 + 11.0, 4 + 12.0, 6 + 13.0]]
    >>> EMSC(order=1, reference=[1, 4, 2, 3]).fit_transform(tilted).round(6)
    array([[1., 4., 2., 3.]])
    """

    _parameter_constraints = {
        "order": [Interval(Integral, 0, None, closed="left")],
        "reference": ["array-like", None],
    }

    def __init__(self, order: int = 2, *, reference: Any = None) -> None:
        self.order = order
        self.reference = reference

    def _fit(self, X: Table, y: ArrayLike | None) -> None:
        n_bands = X.shape[1]
        if n_bands < self.order + 2:
            raise ValueError(
                f"EMSC(order={self.order}) needs {self.order + 2} bands, but X has {n_bands} "
                "feature(s). Lower the order."
            )
        self.reference_ = _reference_spectrum(self.reference, X)
        places = np.arange(n_bands) if self.wavelengths_in_ is None else self.wavelengths_in_
        places = 2 * (places - places.min()) / (np.ptp(places) or 1) - 1
        polynomials = np.polynomial.legendre.legvander(places, self.order)
        self.baselines_ = np.linalg.qr(polynomials)[0].T.copy()

    def _map(self, X: Array) -> Array:
        weights, level = emsc_terms(self.reference_, self.baselines_)
        return map_rows(lambda block, out: _emsc(block, self.baselines_, weights, level, out), X)
