"""How unlike two spectra are."""

import numpy as np
from numpy.typing import ArrayLike

from ..core._blocks import Array, float_dtype


def _floats(a: ArrayLike, b: ArrayLike) -> tuple[Array, Array]:
    a, b = np.asarray(a), np.asarray(b)
    dtype = np.promote_types(float_dtype(a.dtype), float_dtype(b.dtype))
    return a.astype(dtype, copy=False), b.astype(dtype, copy=False)


def _dot(a: Array, b: Array) -> Array:
    return np.einsum("...i,...i->...", a, b)


def spectral_angle(a: ArrayLike, b: ArrayLike) -> Array:
    """Return the angle in radians between spectra, along the last axis.

    Parameters
    ----------
    a, b : array-like of shape (..., n_bands)
        Broadcast against each other. An all-zero spectrum is at a right angle to all others.

    Returns
    -------
    ndarray of shape (...)

    References
    ----------
    Kruse et al., "The spectral image processing system (SIPS)", Remote Sens. Environ., 1993.

    Examples
    --------
    >>> from sk_hsi import spectral_angle
    >>> spectral_angle([[1.0, 0.0], [2.0, 2.0]], [1.0, 1.0]).round(3)
    array([0.785, 0.   ])
    """
    a, b = _floats(a, b)
    first, second = np.sqrt(_dot(a, a)), np.sqrt(_dot(b, b))
    # The chord between unit vectors keeps its precision at small angles; their cosine does not.
    chord = a / np.where(first, first, 1)[..., None] - b / np.where(second, second, 1)[..., None]
    angle = 2 * np.arcsin(np.minimum(np.sqrt(_dot(chord, chord)) / 2, 1))
    return np.where((first == 0) | (second == 0), np.pi / 2, angle)[()]


def sid(a: ArrayLike, b: ArrayLike) -> Array:
    """Return the spectral information divergence, along the last axis.

    This is the symmetric Kullback-Leibler divergence of the spectra scaled to sum to 1.

    Parameters
    ----------
    a, b : array-like of shape (..., n_bands)
        Positive values, broadcast against each other.

    Returns
    -------
    ndarray of shape (...)

    References
    ----------
    Chang, "An information-theoretic approach to spectral variability, similarity, and
    discrimination for hyperspectral image analysis", IEEE Trans. Inf. Theory, 2000.

    Examples
    --------
    >>> from sk_hsi import sid
    >>> float(sid([1.0, 3.0], [3.0, 1.0]).round(4))
    1.0986
    """
    a, b = _floats(a, b)
    if not (a.min() > 0 and b.min() > 0):
        raise ValueError("The spectral information divergence needs positive values.")
    p, q = a / a.sum(axis=-1, keepdims=True), b / b.sum(axis=-1, keepdims=True)
    ratio = p / q
    return _dot(p - q, np.log(ratio, out=ratio))


def sid_sam(a: ArrayLike, b: ArrayLike) -> Array:
    """Return `sid` times the tangent of `spectral_angle`.

    Parameters
    ----------
    a, b : array-like of shape (..., n_bands)
        Positive values, broadcast against each other.

    Returns
    -------
    ndarray of shape (...)

    References
    ----------
    Du et al., "New hyperspectral discrimination measure for spectral characterization", Optical
    Engineering, 2004.

    Examples
    --------
    >>> from sk_hsi import sid_sam
    >>> float(sid_sam([1.0, 3.0], [3.0, 1.0]).round(4))
    1.4648
    """
    return sid(a, b) * np.tan(spectral_angle(a, b))
