"""Linear maps of spectra."""

import numpy as np

from .._utils._threads import kernel
from ..core._blocks import Array, float_dtype, map_rows

# For up to this many outputs, centring each row as it is read beats a copy and a matrix product.
FEW_OUTPUTS = 6


@kernel
def _project_on_few(X: Array, centre: Array, axes: Array, remainder: Array, out: Array) -> None:
    for i in range(len(X)):
        for k in range(len(axes)):
            total = out.dtype.type(0)
            for band in range(len(centre)):
                total += (X[i, band] - centre[band]) * axes[k, band]
            out[i, k] = total - remainder[k]


def project(X: Array, matrix: Array, mean: Array) -> Array:
    """Return ``(X - mean) @ matrix`` in the float type of ``X``."""
    dtype = float_dtype(X.dtype)
    are_few = matrix.shape[1] <= FEW_OUTPUTS
    centre, weights = (
        mean.astype(dtype),
        np.array(matrix.T if are_few else matrix, dtype, order="C"),
    )
    # What rounding the mean to float32 lost, which matters under a large offset.
    remainder = ((mean - centre) @ matrix).astype(dtype)

    def fill(block: Array, out: Array) -> None:
        if are_few:
            _project_on_few(block, centre, weights, remainder, out)
        else:
            np.matmul(block - centre, weights, out=out)
            out -= remainder

    return map_rows(fill, X, matrix.shape[1:])


def fix_signs(components: Array) -> Array:
    """Return a column of signs that makes each row's largest entry positive, on any machine."""
    largest = np.take_along_axis(components, np.abs(components).argmax(axis=1)[:, None], axis=1)
    return np.where(largest < 0, -1, 1)


class BandedMatrix:
    """A matrix whose columns each touch a short run of rows, as filters and bins do.

    It multiplies tile by tile and skips the zeros, so the cost grows with the number of bands
    and not with its square, while BLAS still does the work.
    """

    def __init__(self, matrix: Array, dtype: np.dtype, tile: int = 16) -> None:
        self.n_outputs = matrix.shape[1]
        self._tiles = []
        for start in range(0, self.n_outputs, tile):
            outputs = slice(start, start + tile)
            used = np.flatnonzero(matrix[:, outputs].any(axis=1))
            inputs = slice(used[0], used[-1] + 1) if len(used) else slice(0, 1)
            self._tiles.append((inputs, outputs, matrix[inputs, outputs].astype(dtype, order="C")))

    def apply(self, X: Array, out: Array | None = None) -> Array:
        """Return ``X @ matrix``."""
        if out is None:
            out = np.empty((*X.shape[:-1], self.n_outputs), X.dtype)
        for inputs, outputs, tile in self._tiles:
            np.matmul(X[..., inputs], tile, out=out[..., outputs])
        return out

    def apply_down(self, X: Array) -> Array:
        """Return ``matrix.T @ X``: the same map along the last axis but one."""
        out = np.empty((*X.shape[:-2], self.n_outputs, X.shape[-1]), X.dtype)
        for inputs, outputs, tile in self._tiles:
            np.matmul(tile.T, X[..., inputs, :], out=out[..., outputs, :])
        return out
