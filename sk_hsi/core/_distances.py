"""Euclidean distances by matrix products, exact where they are small."""

import numpy as np

from ._blocks import Array, read_only
from ._threads import kernel


@kernel
def _finish(products: Array, X: Array, others: Array, own: Array, theirs: Array) -> None:
    doubt, two = products.dtype.type(1e-3), products.dtype.type(2)
    for i in range(len(X)):
        row, doubtful = products[i], 0
        for j in range(len(others)):
            row[j] = own[i] + theirs[j] - two * row[j]
            doubtful += row[j] <= doubt * own[i]
        for j in range(len(others) if doubtful else 0):
            # Here the subtraction has cancelled, so the distance is taken the slow way.
            if row[j] <= doubt * own[i]:
                total = products.dtype.type(0)
                for band in range(X.shape[1]):
                    total += (X[i, band] - others[j, band]) ** 2
                row[j] = total
        for j in range(len(others)):
            row[j] = np.sqrt(row[j])


class Distances:
    """Measures distances to a fixed set of rows. Identical rows are exactly 0 apart."""

    def __init__(self, others: Array, dtype: np.dtype) -> None:
        self._origin = others.mean(axis=0, dtype=float).astype(dtype)
        self._others, self._lengths = self._centred(others)

    def _centred(self, X: Array) -> tuple[Array, Array]:
        centred = np.subtract(X, self._origin, dtype=self._origin.dtype, order="C")
        return read_only(centred), np.einsum("ij,ij->i", centred, centred)

    def __call__(self, X: Array) -> Array:
        """Return the distance from each row of ``X`` to each of the fixed rows."""
        centred, lengths = self._centred(X)
        products = centred @ self._others.T
        _finish(products, centred, self._others, lengths, self._lengths)
        return products
