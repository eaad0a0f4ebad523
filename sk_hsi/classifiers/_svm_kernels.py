"""The kernels of a support vector machine, as matrix products."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from .._utils._threads import kernel
from ..core._blocks import Array, read_only

ROUNDING = 2.0**-24


class Kernel(NamedTuple):
    """A kernel, in the words of `~sklearn.svm.SVC`."""

    kernel: Any
    gamma: float
    degree: int
    coef0: float


@kernel
def _extend(X: Array, origin: Array, scale: float, left: bool, out: Array) -> None:
    """Centre and scale rows, and append ``1`` and minus half their squared length.

    The product of a left row and a right row is then minus half their squared distance.
    """
    n_bands = X.shape[1]
    for i in range(len(X)):
        length = 0.0
        for band in range(n_bands):
            value = (X[i, band] - origin[band]) * scale
            out[i, band] = value
            length += value * value
        out[i, n_bands + left], out[i, n_bands + 1 - left] = 1, -length / 2


class Gaussian:
    """The RBF kernel between fixed vectors and any rows: one product, then one exponential."""

    def __init__(self, vectors: Array, gamma: float, dtype: DTypeLike) -> None:
        # Centring keeps a large offset from cancelling.
        self._origin = vectors.mean(axis=0) if len(vectors) else np.zeros(vectors.shape[1])
        self._scale, self._dtype = np.sqrt(2 * gamma), dtype
        self.vectors = self._extended(vectors, left=True)
        self._radius = np.sqrt(-self.vectors[:, -2].min(initial=0))

    def _extended(self, X: Array, left: bool) -> Array:
        out = np.empty((len(X), X.shape[1] + 2), self._dtype)
        _extend(read_only(np.ascontiguousarray(X)), self._origin, self._scale, left, out)
        return out

    def with_error(self, X: Array) -> tuple[Array, Array]:
        """Return the kernel, and for each row its relative error in units of rounding.

        A sum of n terms errs by less than sqrt(n) roundings of the sum of their sizes (Higham and
        Mary, SIAM J. Sci. Comput. 41, 2019), and an error in the exponent is a relative error.
        """
        rows = self._extended(X, left=False)
        values = self.vectors @ rows.T
        sizes = (np.sqrt(-rows[:, -1]) + self._radius) ** 2
        return np.exp(values, out=values), (rows.shape[1] ** 0.5 + 2) * sizes + 4

    def __call__(self, X: Array) -> Array:
        return self.with_error(X)[0]


def _power(values: Array, degree: int) -> Array:
    """Raise to a whole power by squaring, which is many times faster than ``pow``."""
    if degree < 2:
        return values if degree else np.ones_like(values)
    result = _power(values * values, degree // 2)
    return np.multiply(result, values, out=result) if degree % 2 else result


class Polynomial:
    """The polynomial kernel in float32, with the sizes that bound its rounding.

    A row is scaled and given one more column for ``coef0``, so the kernel is a power of a product
    of two rows. The same power of their lengths bounds it (Cauchy-Schwarz), and so its error.
    """

    def __init__(self, vectors: Array, settings: Kernel) -> None:
        self._settings = settings
        self._vectors, self.sizes = self._extended(vectors, np.sign(settings.coef0))
        self.error = settings.degree * (self._vectors.shape[1] ** 0.5 + 7)

    def _extended(self, X: Array, sign: float) -> tuple[Array, Array]:
        _, gamma, degree, coef0 = self._settings
        out = np.empty((len(X), X.shape[1] + 1), np.float32)
        np.multiply(X, np.sqrt(gamma), out=out[:, :-1], casting="unsafe")
        out[:, -1] = sign * np.sqrt(abs(coef0))
        # The floor covers what is too small for float32.
        return out, (np.einsum("ij,ij->i", out, out) + np.float64(1e-30)) ** (degree / 2)

    def with_sizes(self, X: Array) -> tuple[Array, Array]:
        """Return the kernel, and each row's size. A value is at most that times its vector's."""
        rows, sizes = self._extended(X, 1)
        return _power(self._vectors @ rows.T, self._settings.degree), sizes


def from_products(values: Array, settings: Kernel) -> Array:
    """Turn products of rows into the linear, polynomial or sigmoid kernel, overwriting them."""
    name, gamma, degree, coef0 = settings
    if name == "linear":
        return values
    values *= gamma
    values += coef0
    return _power(values, degree) if name == "poly" else np.tanh(values, out=values)


def kernel_against(vectors: Array, settings: Kernel) -> Callable[[Array], Array]:
    """Return a function that takes rows to their float64 kernel, with one line for each vector."""
    name = settings.kernel
    if name == "rbf":
        return Gaussian(vectors, settings.gamma, np.float64)

    def evaluate(X: Array) -> Array:
        X = X.astype(np.float64, copy=False)
        if callable(name):
            return np.asarray(name(X, vectors), np.float64).T
        return from_products(vectors @ X.T, settings)

    return evaluate
