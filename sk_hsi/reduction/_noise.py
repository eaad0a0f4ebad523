"""The covariance of noise, from neighbouring pixels or from neighbouring bands."""

import numpy as np

from .._linalg._covariance import Covariance, whitening
from ..core._blocks import Array, read_only
from ..core._pixels import Pixels


def add_neighbour_differences(differences: Covariance, X: Pixels) -> None:
    """Take in each row's difference from its lower right neighbour, where that is usable.

    In an image of one line or one column, the next pixel is the neighbour.
    """
    for image, _, rows in X.by_strip():
        n_rows, n_cols = image.shape
        down, right = int(n_rows > 1), int(n_cols > 1)
        row, col = X.row[rows], X.col[rows]
        start = int(row.min())
        strip = image.read(start, int(row.max()) + 1 + down)
        inside = (row + down < n_rows) & (col + right < n_cols)
        first = ((row - start) * n_cols + col)[inside]
        second = first + down * n_cols + right
        usable = strip.usable.reshape(-1)[second] & (first != second)
        differences.add_differences(read_only(strip.table), first[usable], second[usable])


def neighbour_noise(differences: Covariance) -> Array:
    """Return half the covariance of the differences."""
    noise = differences.matrix / 2
    # Too few pairs would leave directions that seem free of noise; the diagonal has none.
    shrinkage = max(1 - differences.count / (2 * len(noise)), 0)
    return (1 - shrinkage) * noise + shrinkage * np.diag(np.diag(noise))


def regression_noise(data: Covariance) -> Array:
    """Return, as a diagonal matrix, what is left of each band after regression on the others."""
    whitener = whitening(data.matrix)
    precision = np.einsum("ij,ij->i", whitener, whitener)
    residual = np.divide(1, precision, np.zeros_like(precision), where=precision > 0)
    residual = np.minimum(residual, np.diag(data.matrix))
    spare_rows = data.count - whitener.shape[1]
    return np.diag(residual * ((data.count - 1) / spare_rows if spare_rows > 1 else 1))
