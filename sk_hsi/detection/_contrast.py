"""The spatial anomaly score: RX on the contrast of small patches with their surroundings."""

import numpy as np
from scipy.ndimage import gaussian_filter

from .._linalg._covariance import Covariance
from .._linalg._rx import mahalanobis, triangular_whitening
from .._utils._threads import parallel_map
from ..core._blocks import Array
from ._area import area_contrast

# The share of the farthest rows that is left out of a background, so that anomalies cannot hide
# by widening it, and how many rows a column needs before any can be spared.
TRIMMED, ROWS_PER_COLUMN = 0.25, 10
# The least contrast that a background has, in deviations of a component. A flat one has none.
LEAST_CONTRAST = 1e-3
# The weight of the distance over all bands, and of the score before its last top-hat.
MINOR = 0.15
# In pixels. The rim of an object is mixed with the background, and its score is raised by this.
BLUR = 0.5


def trimmed_background(X: Array, least: float = 0) -> tuple[Array, Array]:
    """Return the mean and whitening of the rows that lie nearest to them, in two rounds."""

    def measure(rows: Array) -> tuple[Array, Array]:
        statistics = Covariance(X.shape[1]).add(rows)
        floor = least**2 * np.eye(X.shape[1])
        return statistics.mean, triangular_whitening(statistics.matrix + floor)

    background = measure(X)
    for _ in range(2 if len(X) >= ROWS_PER_COLUMN * X.shape[1] else 0):
        distances = mahalanobis(X, *background)
        background = measure(X[distances <= np.quantile(distances, 1 - TRIMMED)])
    return background


def contrasts_of(features: Array, usable: Array, areas: Array) -> Array:
    """Return the contrast of each feature, as ``(areas, rows, cols, features)``.

    The last feature is a distance, in which only high patches count.
    """
    n_features = features.shape[2]
    out = np.empty((len(areas), *features.shape), features.dtype)

    def fill(k: int) -> None:
        out[..., k] = area_contrast(features[..., k], usable, areas, dark=k < n_features - 1)

    parallel_map(fill, range(n_features))
    return out


def _strengths(contrasts: Array, mean: Array, whitener: Array) -> Array:
    """Return the RX distance of the components' contrasts, and the contrast of the distance."""
    return np.array([np.sqrt(mahalanobis(contrasts[:, :-1], mean, whitener)), contrasts[:, -1]])


def fit_contrasts(contrasts: Array) -> tuple[Array, Array, Array]:
    """Return the mean, the whitening and the two usual strengths of one area's contrasts."""
    mean, whitener = trimmed_background(contrasts[:, :-1].copy(), LEAST_CONTRAST)
    usual = np.quantile(_strengths(contrasts, mean, whitener), 0.9, axis=1)
    return mean, whitener, np.maximum(usual, 0.1)


def spatial_scores(
    distances: Array,
    contrasts: Array,
    usable: Array,
    areas: Array,
    backgrounds: list[tuple[Array, Array, Array]],
) -> Array:
    """Return how odd each pixel of an image is, from 0 up.

    A pixel takes the area at which it stands out most. A last top-hat lowers long edges and rough
    ground, where many neighbours stand out. ``distances`` ranks what has no contrast.
    """
    strengths = [
        _strengths(contrast[usable], mean, whitener) / usual[:, None]
        for contrast, (mean, whitener, usual) in zip(contrasts, backgrounds, strict=True)
    ]
    of_components, of_distance = np.max(strengths, axis=0)
    plane = np.zeros(usable.shape)
    plane[usable] = of_components + MINOR * of_distance
    plane = gaussian_filter(plane, BLUR)
    plane[usable] /= gaussian_filter(usable.astype(float), BLUR)[usable]
    peaks = area_contrast(plane, usable, areas, dark=False).mean(axis=0)
    return np.log1p(peaks + MINOR * (plane + MINOR * distances))
