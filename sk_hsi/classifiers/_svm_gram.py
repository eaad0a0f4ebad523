"""Blocks of the kernel among the training rows, which is known as their Gram matrix."""

from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from threading import Event
from typing import TypeVar

import numpy as np

from .._utils._threads import parallel_map, take_threads
from ..core._blocks import Array
from ._svm_kernels import Gaussian, Kernel, from_products

Item = TypeVar("Item")
Result = TypeVar("Result")

# Blocks are cut the same way for any number of threads, because BLAS rounds by a block's shape.
TILE_ROWS = 256
TILE_COLUMNS = 1024


def in_threads(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """Map as `parallel_map` does, but keep BLAS to one thread for a single item too."""
    if len(items) != 1:
        return parallel_map(function, items)
    with take_threads():
        return [function(items[0])]


def transposed(block: Array) -> Array:
    """Return a contiguous transpose, copied in stripes that fit in the processor's cache."""
    out = np.empty(block.shape[::-1], block.dtype)
    for start in range(0, len(block), TILE_ROWS):
        out[:, start : start + TILE_ROWS] = block[start : start + TILE_ROWS].T
    return out


class Gram:
    """The kernel among the rows ``order`` of ``X``, which are numbered from 0 in that order.

    Blocks are stored in float32, as LIBSVM stores them. They are computed in float64, except for
    the RBF kernel if ``rough``. For the linear kernel the mean of ``X`` is taken from each row,
    which changes only the intercepts and keeps a large offset from using up float32's digits.

    Attributes
    ----------
    cancelled : Event
        Once set, it ends the work of every thread.
    """

    def __init__(self, X: Array, order: Array, settings: Kernel, rough: bool) -> None:
        self._settings = settings
        self.cancelled = Event()
        self._X = X
        self._left = self._right = order
        if settings.kernel == "rbf":
            dtype = np.float32 if rough else np.float64
            self._left = Gaussian(X, settings.gamma, dtype).vectors[order]
            self._right = self._left.copy()
            self._right[:, -2:] = self._left[:, :-3:-1]
        elif settings.kernel != "precomputed":
            self._left = self._right = X[order]
            if settings.kernel == "linear":
                self._left -= X.mean(axis=0)

    def check_cancelled(self) -> None:
        """Raise if another thread has failed or been interrupted."""
        if self.cancelled.is_set():
            raise CancelledError

    def _tile(self, left: Array, right: Array, out: Array | None = None) -> Array:
        self.check_cancelled()
        name = self._settings.kernel
        if name == "rbf":
            values = left @ right.T
            return np.exp(values, out=values if out is None else out)
        if name == "precomputed":
            values = self._X[np.ix_(left, right)]
        elif callable(name):
            values = np.asarray(name(left, right), np.float64)
            if values.shape != (len(left), len(right)):
                raise ValueError("kernel(X, Y) must return an array of shape (len(X), len(Y)).")
        else:
            values = from_products(left @ right.T, self._settings)
        if not max(values.max(), -values.min()) < 1e37:
            raise ValueError("The kernel overflows on X. Scale the data.")
        if out is not None:
            out[:] = values
        return values

    def block(self, rows: Array | slice, columns: Array | slice | None = None) -> Array:
        """Return the kernel between two sets of rows, or within one."""
        left, right = self._left[rows], self._right[rows if columns is None else columns]
        out = np.empty((len(left), len(right)), np.float32)

        def fill(start: int) -> None:
            lines = slice(start, start + TILE_ROWS)
            # Within one set, what lies below the diagonal is a mirror image.
            for first in range(start if columns is None else 0, len(right), TILE_COLUMNS):
                part = slice(first, first + TILE_COLUMNS)
                with np.errstate(all="ignore"):
                    self._tile(left[lines], right[part], out[lines, part])
                if columns is None:
                    below = slice(max(first, lines.stop), part.stop)
                    out[below, lines] = out[lines, below].T

        in_threads(fill, range(0, len(left), TILE_ROWS))
        if columns is None and self._settings.kernel == "rbf":
            np.fill_diagonal(out, 1)
        return out

    def times(self, rows: Array, columns: Array, weights: Array) -> Array:
        """Return the kernel between two sets of rows times a vector, without storing the kernel."""
        right = self._right[columns]
        if self._settings.kernel == "linear":
            right, weights = np.einsum("i,ij->j", weights, right)[None], np.ones(1)

        def multiply(start: int) -> Array:
            left = self._left[rows[start : start + TILE_COLUMNS]]
            total = np.zeros(len(left))
            for first in range(0, len(right), TILE_ROWS):
                part = slice(first, first + TILE_ROWS)
                with np.errstate(all="ignore"):
                    values = self._tile(left, right[part])
                    total += values @ weights[part].astype(values.dtype)
            return total

        return np.concatenate(in_threads(multiply, range(0, len(rows), TILE_COLUMNS)))
