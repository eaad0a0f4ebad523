"""Simulated spectra, as sums of bell-shaped absorption bands."""

import numpy as np
from numpy.typing import ArrayLike

from ..core._blocks import Array


def absorbance_of(wavelengths: Array, bands: ArrayLike) -> Array:
    """Add up absorption bands, each given as its centre, standard deviation and depth."""
    centre, width, depth = np.reshape(bands, (-1, 3)).T
    return np.exp(-0.5 * ((wavelengths[:, None] - centre) / width) ** 2) @ depth


def random_bands(rng: np.random.RandomState, depth: float, count: int = 12) -> Array:
    """Return bands of random depths from 900 to 1700 nm, which set one sample apart."""
    centres = np.linspace(900, 1700, count)
    return np.column_stack([centres, np.full(count, 45), rng.normal(0, depth, count)])
