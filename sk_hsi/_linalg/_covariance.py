"""Means and covariances, accumulated block by block in float64."""

from collections.abc import Callable
from contextlib import nullcontext

import numpy as np

from .._utils._threads import kernel, take_threads
from ..core._blocks import Array, as_float, rows_per_block, sum_blocks
from ._linear import fix_signs


@kernel
def _column_sums(X: Array) -> Array:
    sums = np.zeros(X.shape[1])
    for i in range(len(X)):
        for band in range(X.shape[1]):
            sums[band] += X[i, band]
    return sums


def mean_spectrum(X: Array) -> Array:
    """Return the mean of the rows."""
    total = sum_blocks(
        lambda rows: _column_sums(as_float(X[rows])), len(X), rows_per_block(X.shape[1])
    )
    return total / len(X)


@kernel
def _shifted(X: Array, origin: Array) -> Array:
    """Subtract the origin in float64, and append a column of ones."""
    out = np.empty((len(X), X.shape[1] + 1))
    for i in range(len(X)):
        for band in range(X.shape[1]):
            out[i, band] = X[i, band] - origin[band]
        out[i, -1] = 1
    return out


@kernel
def _differences(X: Array, first: Array, second: Array) -> Array:
    """Subtract pairs of rows, and append a column of ones."""
    out = np.empty((len(first), X.shape[1] + 1), X.dtype)
    for i in range(len(first)):
        one, other = X[first[i]], X[second[i]]
        for band in range(X.shape[1]):
            out[i, band] = one[band] - other[band]
        out[i, -1] = 1
    return out


class Covariance:
    """The mean and covariance of all the rows passed to ``add``.

    Products are taken in float64: the eigenvalues of a spectral covariance span more orders of
    magnitude than float32 holds, and the smallest ones decide MNF and RX.
    """

    def __init__(self, n_bands: int) -> None:
        self._origin = np.zeros(n_bands)
        # The last row and column hold the sums and the count.
        self._products = np.zeros((n_bands + 1, n_bands + 1))

    def add(self, X: Array) -> "Covariance":
        """Take in the rows of ``X``."""
        if len(X) and not self.count:
            # Measuring from a point inside the data keeps a large offset from cancelling.
            self._origin = as_float(X[:1])[0].astype(float)
        if len(X):
            origin = self._origin
            self._accumulate(lambda rows: _shifted(as_float(X[rows]), origin), len(X))
        return self

    def add_differences(self, X: Array, first: Array, second: Array) -> None:
        """Take in ``X[first] - X[second]``, for a finite float ``X``, without building it.

        Differences of neighbours span a far smaller range than spectra, so float32 stays float32
        within a block.
        """
        self._accumulate(lambda rows: _differences(X, first[rows], second[rows]), len(first))

    def _accumulate(self, block_of: Callable[[slice], Array], n_rows: int) -> None:
        def products(rows: slice) -> Array:
            block = block_of(rows)
            return (block.T @ block).astype(float, copy=False)

        block_rows = max(rows_per_block(len(self.mean)), 1024)
        # On one small block, BLAS's threads gain nothing, and they stall if the cores are busy.
        with take_threads() if n_rows <= block_rows else nullcontext():
            self._products += sum_blocks(products, n_rows, block_rows)

    @property
    def count(self) -> int:
        """The number of rows seen."""
        return int(self._products[-1, -1])

    @property
    def mean(self) -> Array:
        """The mean of the rows."""
        return self._origin + self._products[-1, :-1] / max(self.count, 1)

    @property
    def matrix(self) -> Array:
        """The unbiased covariance; zero for a single row."""
        sums = self._products[-1, :-1]
        scatter = self._products[:-1, :-1] - np.outer(sums, sums) / max(self.count, 1)
        return scatter / max(self.count - 1, 1)


def scaled_eigh(covariance: Array) -> tuple[Array, Array, Array]:
    """Return each band's deviation, and the eigenvalues and vectors of the correlation matrix.

    Scaling first makes "too small to matter" mean the same for dark and bright bands.
    """
    scale = np.sqrt(np.maximum(np.diag(covariance), 0))
    scale[scale == 0] = scale.max() or 1
    with take_threads():
        values, vectors = np.linalg.eigh(covariance / np.outer(scale, scale))
    return scale, values, vectors


def whitening(covariance: Array) -> Array:
    """Return ``W`` such that ``X @ W`` has unit covariance, leaving out the empty directions."""
    scale, values, vectors = scaled_eigh(covariance)
    keep = values > 1e-11 * max(values[-1], 1)
    return vectors[:, keep] / np.sqrt(values[keep]) / scale[:, None]


def principal_axes(covariance: Array, n: int) -> tuple[Array, Array]:
    """Return the ``n`` largest variances, and their directions as rows."""
    with take_threads():
        variances, vectors = np.linalg.eigh(covariance)
    axes = vectors.T[::-1][:n]
    return variances[::-1][:n].clip(0), axes * fix_signs(axes)
