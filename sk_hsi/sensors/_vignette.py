"""The fall of brightness from the centre of an image, measured on a flat frame."""

import numpy as np
from numpy.polynomial.legendre import legvander2d

from ..core._blocks import Array
from ._gain import reflectance_gain

MAX_DEGREE = 8


def fit_surface(flat: Array, degree: int) -> Array:
    """Fit a polynomial in row and column to each band of a cube, ignoring pixels with NaN."""
    rows, cols, n_bands = flat.shape
    y, x = np.meshgrid(np.linspace(-1, 1, rows), np.linspace(-1, 1, cols), indexing="ij")
    orders = np.add.outer(np.arange(degree + 1), np.arange(degree + 1)).ravel()
    terms = legvander2d(y.ravel(), x.ravel(), [degree, degree])[:, orders <= degree]
    values = flat.reshape(-1, n_bands)
    known = np.isfinite(values).all(axis=1)
    if known.sum() < terms.shape[1]:
        raise ValueError(
            f"flat has {known.sum()} usable cells, too few to fit flat_degree={degree}."
        )
    return (terms @ np.linalg.lstsq(terms[known], values[known])[0]).reshape(flat.shape)


def vignette_gain(flat: Array, dark: Array, degree: int | None) -> Array:
    """Return what makes each band of a flat cube as bright everywhere as at its centre.

    The gain is NaN where the flat cube is NaN or dark, unless a polynomial of this ``degree``
    bridges the gap.
    """
    brightness = 1 / reflectance_gain(flat, dark)
    if degree is not None:
        brightness = fit_surface(brightness, degree)
        brightness[brightness <= 0] = np.nan
    # The middle tenth of each side averages out noise, and is still close to flat.
    middle = tuple(slice(n * 9 // 20, n - n * 9 // 20) for n in flat.shape[:2])
    if np.isnan(brightness[middle]).all(axis=(0, 1)).any():
        raise ValueError("flat is saturated or dark at the centre of the frame.")
    return np.nanmean(brightness[middle], axis=(0, 1)) / brightness
