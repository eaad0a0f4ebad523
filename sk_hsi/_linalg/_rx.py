"""The mathematics of the RX detector: squared Mahalanobis distances from one background."""

import numpy as np

from .._utils._threads import take_threads
from ..core._blocks import Array, float_dtype, map_rows
from ._covariance import whitening
from ._linear import BandedMatrix


def triangular_whitening(covariance: Array) -> Array:
    """Return a whitening for `mahalanobis`."""
    # Any rotation whitens as well, and a triangular one halves the work of scoring.
    with take_threads():
        return np.transpose(np.linalg.qr(whitening(covariance).T, mode="r"))


def mahalanobis(X: Array, mean: Array, whitener: Array) -> Array:
    """Return the squared length of each row of ``(X - mean) @ whitener``."""
    dtype = float_dtype(X.dtype)
    # Skipping the triangle's zeros halves the work, but finding them takes a while.
    tile = 32 if len(X) > 128 else max(whitener.shape[1], 1)
    matrix, centre = BandedMatrix(whitener, dtype, tile), mean.astype(dtype)
    remainder = (mean - centre).astype(dtype)

    def fill(block: Array, out: Array) -> None:
        centred = block - centre
        centred -= remainder
        white = matrix.apply(centred)
        np.einsum("ij,ij->i", white, white, out=out)

    return map_rows(fill, X, shape=())
